"""Sort a call's arguments into live values, and the signature that picks a trace."""

import types
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..containers import is_container
from ..core import Array, Node, Primitive
from ..core.arrays import on_device, refuse_mask

_STATIC = (int, str, types.NoneType, types.FunctionType, Primitive, type, np.dtype)


class HasNode(Exception):
    """An argument is a node, so the caller is building a graph."""


def is_static(value: Any) -> bool:
    """Whether a value is part of the trace, so that another value needs another trace."""
    return isinstance(value, _STATIC)


def live_value(value: Any) -> Array | None:
    """A number, an array or a list of numbers, as NumPy sees it; None for anything else."""
    if isinstance(value, float | complex | np.generic):
        return np.asarray(value)[()]
    if on_device(value):
        return value
    if hasattr(value, "__array__") or (isinstance(value, list) and not is_container(value)):
        refuse_mask(value)
        return np.asarray(value)
    return None


def signature(tree: Any, values: list[Array]) -> Hashable:
    """Describe containers, shapes, types and static values. Live ones are added to `values`."""
    kind = type(tree)
    if kind is np.ndarray:
        values.append(tree)
        return tree.shape, tree.dtype
    if isinstance(tree, tuple) or (isinstance(tree, list) and is_container(tree)):
        return kind, *[signature(item, values) for item in tree]
    if isinstance(tree, dict):
        return dict, *[(type(key), key, signature(item, values)) for key, item in tree.items()]
    if is_static(tree):
        return kind, tree
    if isinstance(tree, Node):
        raise HasNode
    if (value := live_value(tree)) is None:
        raise TypeError(
            f"a compiled function cannot take a {kind.__name__}: pass arrays, numbers and "
            "strings, alone or in tuples, lists and dicts"
        )
    values.append(value)
    return kind, value.shape, value.dtype
