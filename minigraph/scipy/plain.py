"""Give plain numbers for plain numbers, so that one likelihood serves both a fit and its plot."""

import functools
from collections.abc import Callable
from typing import Any

from ..core import Node, composite

Function = Callable[..., Any]


def _has_node(value: Any) -> bool:
    is_sequence = isinstance(value, list | tuple)
    return any(map(_has_node, value)) if is_sequence else isinstance(value, Node)


def _unwrapped(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_unwrapped, result))
    return result.raw.copy() if isinstance(result, Node) else result


def like_scipy(function: Function) -> Function:
    """Make a composite that gives nodes only if it is given one."""
    grouped = composite(function)

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        result = grouped(*args, **keywords)
        return result if _has_node([*args, *keywords.values()]) else _unwrapped(result)

    return call
