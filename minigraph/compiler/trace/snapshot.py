"""Tell, on every call, whether anything that a traced function can read has changed."""

import itertools
import operator
import pickle
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...captured import IMMUTABLE, Captured, Place, items_of
from ..emit.runtime import CannotRun

SMALL = 1 << 15  # bytes that are quicker to copy than to view


class Snapshot:
    """The state that was captured, as it is now."""

    def __init__(self, captured: Captured) -> None:
        self._places: list[Place] = []
        self._reads: list[Any] = []
        self._values: list[Any] = []
        self.watch(captured.places.values())
        self._collections = [(each, items_of(each)) for each in captured.collections]
        arrays = (array for array in captured.arrays if not _is_frozen(array))
        try:
            self._arrays = [(array, [bytes(part) for part in _contents(array)]) for array in arrays]
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise CannotRun(f"the function reads data that cannot be compared: {error}") from None

    def watch(self, places: Iterable[Place]) -> None:
        """Add some places."""
        self._places += places
        self._reads = [place.read for place in self._places]
        self._values = [place.value for place in self._places]

    def holds(self) -> bool:
        """Whether all is as it was."""
        now = map(operator.call, self._reads)
        try:
            if not all(map(operator.is_, now, self._values)):
                return self._holds_by_value()
        except ValueError:  # a closure's variable was deleted
            return False
        return not (self._collections or self._arrays) or self._contents_hold()

    def _holds_by_value(self) -> bool:
        """A number that was computed anew is another object, and no change."""
        is_same = all(_same(place.read(), place.value) for place in self._places)
        return is_same and self._contents_hold()

    def _contents_hold(self) -> bool:
        if not all(itertools.starmap(_has_items, self._collections)):
            return False
        return all(itertools.starmap(_has_contents, self._arrays))

    def restore(self) -> None:
        """Undo what was changed."""
        for place in self._places:
            if not _same(place.read(), place.value) and place.owner is not sys.modules:
                place.restore()
        for collection, old in self._collections:
            if hasattr(collection, "clear") and not _has_items(collection, old):
                collection.clear()
                half = len(old) // 2
                items = (
                    zip(old[:half], old[half:], strict=True)
                    if isinstance(collection, dict)
                    else old
                )
                (getattr(collection, "extend", None) or collection.update)(items)
        for array, saved in self._arrays:
            if _is_plain(array) and not _has_contents(array, saved):
                rows = _by_rows(array)
                rows[...] = np.frombuffer(saved[0], array.dtype).reshape(rows.shape)


def _same(now: Any, old: Any) -> bool:
    if now is old or type(now) is not type(old):
        return now is old
    if type(now) is tuple:
        return len(now) == len(old) and all(map(_same, now, old))
    return isinstance(now, IMMUTABLE) and bool(now == old) and (now != 0 or str(now) == str(old))


def _has_items(collection: Any, old: list[Any]) -> bool:
    now = items_of(collection)
    return len(now) == len(old) and (all(map(operator.is_, now, old)) or all(map(_same, now, old)))


def _is_frozen(array: Any) -> bool:
    """Whether an array is read-only, and so is any array that it views."""
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        if not isinstance(array := array.base, np.ndarray):
            return True
    return False


def _is_plain(array: Any) -> bool:
    return type(array) in (np.ndarray, np.memmap) and array.dtype.kind in "fiub"


def _by_rows(array: Any) -> Any:
    return array.T if array.flags.f_contiguous else array


def _contents(array: Any) -> list[memoryview]:
    """An array's bytes, without a copy where that can be had. Pickling opens any library's."""
    if _is_plain(array):
        return [np.ascontiguousarray(_by_rows(array)).data]
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(
        array.tobytes() if type(array) is memoryview else array, 5, buffer_callback=buffers.append
    )
    return [memoryview(rest), *(buffer.raw() for buffer in buffers)]


def _has_contents(array: Any, saved: list[bytes]) -> bool:
    if type(array) is np.ndarray and array.nbytes < SMALL and array.dtype.kind in "fiub":
        return array.tobytes("A") == saved[0]
    parts = _contents(array)
    for part, old in zip(parts, saved, strict=False):
        if part.nbytes != len(old) or not old.startswith(part):  # `==` would go entry by entry
            return False
    return len(parts) == len(saved)
