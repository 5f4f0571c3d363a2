"""Sort a call's arguments into live values, and the signature that picks a trace."""

import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..containers import is_container
from ..core import Array, Node
from ..core.arrays import on_device, refuse_mask

_STATIC = (int, str, types.NoneType, np.dtype)


class HasNode(Exception):
    """An argument is a node, so the caller is building a graph."""


def is_static(value: Any) -> bool:
    """Whether a value is part of the trace, so that another value needs another trace."""
    return isinstance(value, _STATIC) or callable(value)


def live_value(value: Any) -> Array | None:
    """A number, an array or a list of numbers, as NumPy sees it; None for anything else."""
    if isinstance(value, float | complex | np.generic):
        return np.float64(value) if type(value) is float else np.asarray(value)[()]
    if on_device(value):
        return value
    if hasattr(value, "__array__") or (isinstance(value, list) and not is_container(value)):
        refuse_mask(value)
        return np.asarray(value)[()]
    return None


def describe(items: Iterable[Any], signature: list[Any], values: list[Array]) -> None:
    """Add containers, shapes, types and static values to `signature`, and live ones to `values`.

    This runs on every call, so the commonest cases come first.
    """
    for item in items:
        kind = type(item)
        if kind is np.ndarray and item.ndim:
            values.append(item)
            signature += item.shape, item.dtype
        elif isinstance(item, tuple) or (isinstance(item, list) and is_container(item)):
            signature += kind, len(item)
            describe(item, signature, values)
        elif isinstance(item, dict):
            signature += dict, tuple(item)
            describe(item.values(), signature, values)
        elif is_static(item):
            signature += kind, item
        elif isinstance(item, Node):
            raise HasNode
        elif (value := live_value(item)) is not None:
            values.append(value)
            signature += kind, (value.shape, value.dtype)
        else:
            raise TypeError(
                f"a compiled function cannot take a {kind.__name__}: pass arrays, numbers and "
                "strings, alone or in tuples, lists and dicts"
            )
