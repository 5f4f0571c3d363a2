"""Put an array together from the entries of earlier nodes, which are found by their values.

That follows a number through an edit in place, such as `h[h < 0] = 0` or `out[i] = row`.
"""

import itertools
from typing import Any

import numpy as np

from ...core import Array, Node

MOST_ENTRIES = 1_000_000  # that can be looked up
MANY = 10_000  # more entries of one node are sorted, since a dict takes ten times the memory
HUGE = 1e8  # a larger number has hardly any decimals, so it is round if float32 can hold it


def unrounded(entries: Array) -> Array:
    """The positions of the entries with over 6 decimals. The others can be equal by chance."""
    rounded = np.where(abs(entries) < HUGE, entries.round(6), entries.astype(np.float32))
    return np.flatnonzero(entries != rounded)


class Entries:
    """For each value that is known, its node and its position in that."""

    def __init__(self) -> None:
        self._places: dict[float, tuple[Node, Any]] = {}
        self._sorted: list[tuple[Node, Array, Array]] = []  # a node, positions, and their values
        self._count = 0

    def add(self, node: Node, positions: Array) -> None:
        """Remember some entries of a node, unless there would be too many."""
        if self._count + positions.size >= MOST_ENTRIES:
            return
        self._count += positions.size
        values = np.take(node.raw, positions)
        if positions.size > MANY:
            order = np.argsort(values)
            self._sorted.append((node, positions[order], values[order]))
        else:
            places = zip(itertools.repeat(node), positions.tolist())
            self._places.update(zip(values.tolist(), places, strict=True))

    def node_of(self, array: Array) -> Any:
        """A node with the values of an array, or None if none of them is known."""
        found = self._found(array.ravel())
        sources = list({source: None for source, _ in filter(None, found)})
        if not sources:
            return None
        starts = dict(zip(sources, np.cumsum([0, *(x.size for x in sources)]), strict=False))
        positions = np.reshape([starts[x[0]] + x[1] if x else -1 for x in found], array.shape)
        return _put_together(sources, positions, array)

    def _found(self, wanted: Array) -> list[tuple[Node, Any] | None]:
        found = list(map(self._places.get, wanted))
        for node, positions, values in self._sorted:
            ranks = np.searchsorted(values, wanted).clip(max=values.size - 1)
            for k in np.flatnonzero(values[ranks] == wanted):
                found[k] = node, positions[ranks[k]]
        return found


def _put_together(sources: list[Any], positions: Array, array: Array) -> Any:
    """An array as the entries of some nodes. Where a position is -1, its own entry stays."""
    is_found, entries = positions >= 0, sources[0]
    if sources[1:]:
        are_numbers = not any(map(np.ndim, sources))
        entries = np.stack(sources) if are_numbers else np.concatenate(list(map(np.ravel, sources)))
    is_in_order = positions == np.arange(array.size).reshape(array.shape)
    if entries.size != array.size or not is_in_order[is_found].all():
        entries = np.atleast_1d(entries)
        entries = entries[np.unravel_index(positions * is_found, entries.shape)]
    elif entries.shape != array.shape:
        entries = entries.reshape(array.shape)
    if is_found.all():
        return entries
    others = np.unique(array[~is_found])  # after `h[h < 0] = 0`, there is only the 0
    return np.where(is_found, entries, others[0] if others.size == 1 else array)
