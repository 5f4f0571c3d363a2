"""Where state is kept: an object's attributes, a closure's cells, a collection's items."""

import functools
import operator
from collections import deque
from collections.abc import Callable, Mapping, MappingView
from dataclasses import dataclass
from types import MappingProxyType, NoneType
from typing import Any

import numpy as np

MISSING = object()
IMMUTABLE = (NoneType, int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype)
COLLECTIONS = (list, dict, set, deque, MappingView, MappingProxyType)


@dataclass(frozen=True, eq=False)
class Place:
    """An attribute or an item of an object, and what it held when it was found."""

    owner: Any
    key: Any
    is_attribute: bool
    read: Callable[[], Any]
    value: Any

    @classmethod
    def of(cls, owner: Any, key: Any, is_attribute: bool = True) -> "Place":
        """The place as it is now. It may be empty."""
        get: Any = (getattr, owner) if is_attribute else (owner.get,)
        read = functools.partial(*get, key, MISSING)
        return cls(owner, key, is_attribute, read, read())

    def restore(self) -> None:
        """Put back what it held."""
        if self.value is MISSING:
            (delattr if self.is_attribute else operator.delitem)(self.owner, self.key)
        elif self.key is not None or not self.is_attribute:
            (setattr if self.is_attribute else operator.setitem)(self.owner, self.key, self.value)


def items_of(collection: Any) -> list[Any]:
    """All that a list, a set or a dict holds, keys included."""
    if isinstance(collection, np.ndarray):  # of objects
        return list(collection.flat)
    is_mapping = isinstance(collection, dict | MappingProxyType)
    return [*collection, *collection.values()] if is_mapping else list(collection)


def classes_of(value: Any) -> tuple[type, ...]:
    """Where an object's attributes come from, but for its own."""
    return (value if isinstance(value, type) else type(value)).__mro__[:-1]


def own_attributes(value: Any) -> Mapping[str, Any]:
    """`vars(value)`, or nothing. None of the user's code runs, as its `__getattr__` might."""
    kind: Any = type(value)
    try:
        return kind.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return MappingProxyType({})


def content_of(cell: Any) -> Any:
    """The value of a closure's variable, which may have none yet."""
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
