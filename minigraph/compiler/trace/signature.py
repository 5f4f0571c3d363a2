"""Sort a call's arguments into live values, and the signature that picks a trace."""

import enum
import types
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import Array, Node
from ...core.arrays import is_sparse, on_device, refuse_mask
from ...core.containers import children, is_container
from ...core.foreign import labels_of

BY_VALUE = (int, str, bytes, range, frozenset, np.dtype, enum.Enum)
_METHODS = (types.MethodType, types.BuiltinMethodType)  # each look-up makes a new, equal one


@dataclass(slots=True)
class Call:
    """The arguments, as they were given and as `describe` sorted them."""

    args: tuple[Any, ...]
    keywords: dict[str, Any]
    values: list[Array]
    others: list[Any]


class HasNode(Exception):
    """An argument is a node, so the caller is building a graph."""


def live_value(value: Any) -> Array | None:
    """A number, an array or a list of numbers, as NumPy sees it; None for anything static."""
    if isinstance(value, BY_VALUE) or callable(value):
        return None
    if isinstance(value, float | complex | np.generic):
        return np.float64(value) if type(value) is float else np.asarray(value)[()]
    if on_device(value):
        return value
    if is_sparse(value):
        from scipy.sparse import csr_array

        return value if type(value) is csr_array else csr_array(value)
    if hasattr(type(value), "__array__") or isinstance(value, list):
        refuse_mask(value)
        return np.asarray(value)[()]
    return None


def describe(
    items: Iterable[Any], signature: list[Any], values: list[Array], others: list[Any]
) -> None:
    """Add containers, shapes, types and static values to `signature`, and live ones to `values`.

    `others` gets what holds more than those say: static objects, classes, and data with labels.
    This runs on every call, so the commonest cases come first.
    """
    for item in items:
        kind = type(item)
        if kind is np.ndarray and item.ndim:
            values.append(item)
            signature += item.shape, item.dtype
        elif kind is float:
            values.append(np.float64(item))
            signature.append(float)
        elif kind is tuple or (kind is list and is_container(item)):
            signature += kind, len(item)
            describe(item, signature, values, others)
        elif kind is dict:
            signature += dict, tuple(item)
            describe(item.values(), signature, values, others)
        elif item is None or isinstance(item, BY_VALUE):
            signature += kind, item
        elif isinstance(item, Node):
            raise HasNode
        elif is_container(item):
            held, extra = children(item), extra_attributes(item)
            signature += kind, tuple(held), *map(_identity, extra)
            others += kind, *extra
            describe(held.values(), signature, values, others)
        elif (value := live_value(item)) is None:
            signature += kind, _identity(item)
            others.append(item)
        else:
            values.append(value)
            signature += kind, (value.shape, value.dtype)
            if labels_of(item) is not None:
                others.append(item)


def extra_attributes(container: Any) -> list[Any]:
    """What a dataclass holds outside its fields, as `__post_init__` may leave."""
    fields = children(container)
    return [x for name, x in getattr(container, "__dict__", {}).items() if name not in fields]


def _identity(item: Any) -> Any:
    """An object stands for itself whatever it equals, since its own state is what is watched."""
    return item if isinstance(item, BY_VALUE + _METHODS) else id(item)
