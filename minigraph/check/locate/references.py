"""Every array that a right backward pass could hold, and a quick way to find one by its numbers."""

import functools
import heapq
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from ...core import Array, Edge, Gradients, Kind, Node, Sweep, in_order, variable
from .graph import IDENTITY, nodes_of
from .values import Value, ancestors

CHAIN = 12  # how many elementwise ops back a slope may reach
NEAR = 80  # how many references count as close to a time


class Reference(NamedTuple):
    """A true quantity, or a multiple of one.

    Attributes:
        kind: A node's "value"; its "gradient"; a "share" of that, which comes through some of the
            node's uses; or the "slope" of a later node in it, entry by entry.
        node: The node, under its first name. None for a value that needs no gradient.
        array: The numbers, with the factor in them.
        time: When it arises in the forward pass.
        factor: A gradient may carry a minus or the batch size, and be rid of it later.
    """

    kind: Literal["value", "gradient", "share", "slope"]
    node: Any
    array: Array
    time: int = 0
    factor: float = 1.0

    @property
    def is_gradient(self) -> bool:
        """Whether it is a gradient, or a share of one."""
        return self.kind in ("gradient", "share")

    def times(self, factor: float) -> "Reference":
        """A multiple of it."""
        return self._replace(array=self.array * factor, factor=self.factor * factor)


class References:
    """What is true of the forward pass behind some outputs, given a gradient for each.

    Attributes:
        tolerance: The relative difference up to which two arrays are equal.
        forward: The values that the outputs were computed from.
        gradient: That of all the weights, as one vector.
        values: The values that each node stands for.
        uses: The edges by which each node gets its gradient.
        weights: The nodes that are weights.
        wholes: The gradient of each node.
    """

    def __init__(self, seeds: dict[Value, Array], weights: Array, tolerance: float) -> None:
        forward, edges, x = ancestors(seeds), list[Edge](), variable(weights)
        nodes, self.forward, self.tolerance = nodes_of(forward, x), set(forward), tolerance
        start = {nodes[y]: g.reshape(y.array.shape) for y, g in seeds.items() if y in nodes}
        gradients = Sweep(in_order(start), [x]).run(start, keep_all=True, edges=edges)
        self.values, self.uses = defaultdict[Any, list[Value]](list), defaultdict[Any, Any](list)
        for edge in (edge for edge in edges if edge.node.op is not IDENTITY):
            self.uses[_first(edge.node.inputs[edge.index])].append(edge)
        self.gradient, self.weights = gradients.pop(x), {use.node for use in self.uses[x]}
        found, time = list[Reference](), 0
        for value in forward:
            if value in nodes:
                self.values[_first(nodes[value])].append(value)
                time = max(time, nodes[value].born)
            else:
                found.append(Reference("value", None, value.array, time))
        found += self._of_nodes(gradients, _slopes(edges))
        self.wholes = {each.node: each for each in found if each.kind == "gradient"}
        self._table = functools.cache(functools.partial(_table, found))

    def _of_nodes(self, gradients: Gradients, slopes: Any) -> Iterator[Reference]:
        for name, gradient in gradients.items():
            if (node := _first(name)) is not name:
                yield Reference("share", node, gradient, name.born)
                continue
            yield Reference("value", node, node.raw, node.born)
            local = (each for each in slopes[node].values() if np.any(each.array != 1))
            yield from (each for each in local if self._is_kept(each.node))
            if self._is_kept(node):
                yield Reference("gradient", node, gradient, node.born)
                for share, time in ((use.contribution, use.node.born) for use in self.uses[node]):
                    yield from [Reference("share", node, share, time)] * (len(self.uses[node]) > 1)
                    # A mask or a one-hot code says where a gradient goes.
                    yield from [Reference("slope", node, share != 0, time)] * (not share.all())

    def _is_kept(self, node: Any) -> bool:
        """Nobody keeps the gradient of the -z in exp(-z), and it would excuse a wrong sign."""
        is_constant = node.label == "subtract" and not self.uses[_first(node.inputs[0])]
        is_negation = node.label == "negative" or is_constant
        return not is_negation or any(value.name for value in self.values[node])

    def matching(self, array: Array) -> list[Reference]:
        """The references that an array is equal to. A gradient may be off by a round factor."""
        sketch, (references, sketches, is_gradient) = _sketch(array), self._table(array.size)
        ratios = sketch @ sketches / np.sum(sketches**2, axis=0)
        factors = np.where(is_gradient, rounded(ratios, array.size, self.tolerance), 1)
        misses = np.abs(sketch[:, None] - factors * sketches).sum(axis=0)
        found = np.flatnonzero(misses <= self.tolerance * np.abs(sketch).sum())[:NEAR]
        return [references[k].times(factors[k]) for k in found]

    def near(self, time: int, size: int, kinds: Container[str]) -> list[Reference]:
        """The references with so many entries that arise closest to a time."""
        found = (each for each in self._table(size)[0] if each.kind in kinds)
        return heapq.nsmallest(NEAR, found, key=lambda each: abs(each.time - time))


def rounded(ratios: Array, size: int, tolerance: float) -> Array:
    """Each ratio that is N, N / 2 or their inverse, and 1 for any other.

    Among many single numbers, some ratio is always close to a large N, so they must be closer.
    """
    halves = 2 * np.maximum(np.abs(ratios), 1 / np.abs(ratios))
    slack = np.where((halves < 5) | (size > 1), tolerance * halves, 1e-11)
    whole = np.copysign(halves.round() / 2, ratios) ** np.where(np.abs(ratios) > 1, 1, -1)
    return np.where((np.abs(halves - halves.round()) <= slack) & (halves < 1e5), whole, 1)


def _first(node: Node) -> Node:
    return _first(node.inputs[0]) if node.op is IDENTITY else node


def _sketch(array: Array) -> Array:
    """A few random sums of the entries. Two arrays with the same sums are the same."""
    return _directions(array.size) @ np.ravel(array)


@functools.lru_cache(maxsize=16)
def _directions(size: int) -> Array:
    return np.random.default_rng(0).normal(size=(min(size, 3), size))


def _table(found: list[Reference], size: int) -> tuple[list[Reference], Array, Array]:
    """The references of one size, a sketch of each as a column, and which are gradients."""
    found = [each for each in found if each.array.size == size]
    sketches = np.reshape([_sketch(each.array) for each in found], (-1, min(size, 3)))
    return found, sketches.T.copy(), np.array([each.is_gradient for each in found], bool)


def _slopes(edges: list[Edge]) -> dict[Node, dict[Node, Reference]]:
    """Each node's slope in its inputs, and in those before them, as long as all is elementwise."""
    slopes = defaultdict[Node, dict[Node, Reference]](dict)
    for edge in (edge for edge in reversed(edges) if edge.node.op.kind is Kind.ELEMENTWISE):
        node, source = edge.node, _first(edge.node.inputs[edge.index])
        inputs, ones = [each.raw for each in node.inputs], np.ones(node.shape)
        local = node.op.apply_rule(edge.index, ones, node.raw, inputs, node.params)
        latest = heapq.nlargest(CHAIN, slopes[source], key=lambda each: each.born)
        for start, slope in [(source, 1), *((x, slopes[source][x].array) for x in latest)]:
            total = local * slope + (slopes[node][start].array if start in slopes[node] else 0)
            slopes[node][start] = Reference("slope", start, np.asarray(total), node.born)
    return slopes
