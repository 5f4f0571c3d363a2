"""Every array that a right backward pass could hold, and a quick way to find one by its numbers."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, Edge, Gradients, Kind, Node, Sweep, in_order
from ..problem import joined
from ..values import on_host

CHAIN = 8  # how many elementwise ops back a local slope may reach
TOLERANCE = 1e-5
SKETCHED = 200_000  # about so many entries stand for a larger array

Found = tuple[str, Node, Array]  # the kind of a `Truth`, its node, and its array


class Truth(NamedTuple):
    """A true array of one node, or a multiple of one.

    It is the node's "gradient", or the "share" of that which comes through one use of the node. Or
    it is a "part" of a formula: the node's value, or the slope in it of a later node.
    """

    kind: str
    node: Node
    factor: float = 1.0


class Truths:
    """What is true of a forward pass, given a gradient for each of its outputs.

    Attributes:
        gradient: That of all the weights, as one vector.
    """

    def __init__(self, seeds: Gradients, weights: Sequence[Node]) -> None:
        self.seeds, self.weights = seeds, weights
        order, edges = in_order(seeds), list[Edge]()
        gradients = Sweep(order, weights).run(seeds, keep_all=True, edges=edges)
        self.gradient = joined([gradients.get(each, 0 * each.raw) for each in weights])
        self._by_size, sketches = defaultdict(list), defaultdict(list)
        for kind, node, array in _true_arrays(order, gradients, edges):
            # Nobody keeps the gradient of the -z in exp(-z), and it would excuse a wrong sign.
            if node.label != "negative":
                self._by_size[array.size].append(Truth(kind, node))
                sketches[array.size].append(sketch(array))  # the arrays would take much memory
        self._sketches = {size: np.array(rows) for size, rows in sketches.items()}
        self.conventions = [1.0]  # the factors with which a gradient counts as exact

    def matching(self, thing: Any) -> list[Truth]:
        """The true arrays that some numbers are a multiple of. Or only those that they equal."""
        array = on_host(thing)
        if array.size not in self._by_size:
            return []
        own, sketches = sketch(array), self._sketches[array.size]
        factors = sketches @ own / np.sum(sketches**2, axis=1)
        is_close = (
            np.abs(own - np.c_[factors] * sketches).sum(axis=1) < TOLERANCE * np.abs(own).sum()
        )
        if array.size == 1:
            is_close &= _is_round(factors)
        truths = self._by_size[array.size]
        found = [truths[k]._replace(factor=factors[k]) for k in np.flatnonzero(is_close)[:40]]
        return [truth._replace(factor=1) for truth in found if self._is_exact(truth)] or found

    def _is_exact(self, truth: Truth) -> bool:
        allowed = [1] if truth.kind == "part" else self.conventions
        return any(math.isclose(truth.factor, each, rel_tol=TOLERANCE) for each in allowed)


def sketch(array: Array) -> Array:
    """A few random sums of the entries. Two arrays with the same sums are the same."""
    entries = array.ravel()[:: array.size // SKETCHED + 1]
    return _weights(entries.size) @ entries


@functools.lru_cache(maxsize=16)
def _weights(size: int) -> Array:
    return np.random.default_rng(0).normal(size=(3, size))


def _is_round(factors: Array) -> Array:
    """Whether each factor, without its sign, is N / 2 or 2 / N for a whole N below 100,000.

    Any single number is some multiple of any other, so such a match proves nothing. We accept it
    only if the factor is simple, such as 3, -1.5 or 1/32.
    """
    halves = 2 * np.maximum(np.abs(factors), 1 / np.abs(factors))
    return (np.abs(halves - halves.round()) < 1e-8) & (halves < 1e5)


def _true_arrays(order: list[Node], gradients: Gradients, edges: list[Edge]) -> Iterator[Found]:
    for edge in edges:
        yield "share", edge.node.inputs[edge.index], edge.contribution
    for node, gradient in gradients.items():
        yield "gradient", node, gradient
    for node in order:
        if node.op or node.ndim:
            yield "part", node, node.raw
    yield from _slopes(edges)


def _slopes(edges: list[Edge]) -> Iterator[Found]:
    """Each node's slope in its inputs, and in those before them, as long as all is elementwise."""
    slopes = defaultdict[Node, dict[Node, Array]](dict)
    for edge in reversed(edges):
        node, source = edge.node, edge.node.inputs[edge.index]
        if node.op.kind is Kind.ELEMENTWISE:
            inputs = [each.raw for each in node.inputs]
            local = node.op.apply_rule(
                edge.index, np.ones(node.shape), node.raw, inputs, node.params
            )
            for start, slope in [(source, 1), *slopes[source].items()][:CHAIN]:
                total = slopes[node][start] = slopes[node].get(start, 0) + local * slope
                yield "part", start, total
