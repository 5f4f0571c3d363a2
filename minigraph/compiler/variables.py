"""A result that depends on a variable is a node, so that `backward()` reaches the variable.

The generated code gives its value. Its rule goes back through a copy of the recorded graph.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import graph
from ..containers import mapped
from ..core import Array, Kind, Node, Primitive, Sweep, as_node, in_order
from ..core.arrays import private_copy, sealed
from ..core.guards import checked_sweep
from ..core.tracing import leads_to
from .recording import Recording


def depends_on_variable(node: Node) -> bool:
    """Whether a gradient leads from a node to a variable."""
    return leads_to(node, lambda source: source.is_variable)


class AsNodes:
    """Makes nodes of the results of one recording that need it."""

    def __init__(self, recording: Recording, name: str) -> None:
        self._closed_over = recording.closed_over()
        sources = [*self._closed_over, *recording.arguments]
        self._ops: dict[Any, Primitive] = {}

        def note(leaf: Any, path: Any) -> None:
            if isinstance(leaf, Node) and depends_on_variable(leaf):
                self._ops[path] = _as_primitive(name, sources, leaf)

        mapped(recording.result, note)

    def __call__(self, result: Any, values: list[Array]) -> Any:
        """The generated code's result for these arguments, with nodes in it."""
        inputs = (*self._closed_over, *(Node(private_copy(value)) for value in values))
        return mapped(
            result,
            lambda x, path: Node(sealed(x), self._ops[path], inputs) if path in self._ops else x,
        )


def _computed(node: Node, inputs: list[Node]) -> Node:
    """Always anew: the recorded value is from before any variable was assigned."""
    values = [source.raw for source in inputs]
    return graph.like(node, inputs, node.op.compute(values, node.params)) if node.op else node


def _as_primitive(name: str, sources: list[Node], output: Node) -> Primitive:
    order = in_order([output])
    last: list[Any] = [None, (), []]  # one sweep serves the rules of all the inputs

    def replayed(inputs: Sequence[Array]) -> tuple[list[Node], Node]:
        leaves = [x if isinstance(x, Node) else Node(x) for x in inputs]
        return leaves, graph.rewrite(order, _computed, dict(zip(sources, leaves, strict=True)))[
            output
        ]

    def rule(i: int, upstream: Array, out: Array, *inputs: Array) -> Array:
        seen_upstream, seen_out, parts = last
        if seen_upstream is not upstream or seen_out is not out:
            leaves, end = replayed(inputs)
            floats = [leaf for leaf, x in zip(leaves, sources, strict=True) if x.is_variable]
            sweep = Sweep(in_order([end]), floats, symbolic=isinstance(out, Node))
            seed = as_node(upstream) if sweep.symbolic else upstream
            found = checked_sweep(sweep, {end: seed})[0]
            parts = [found.get(leaf) for leaf in leaves]
            last[:] = upstream, out, parts
        return np.zeros_like(inputs[i]) if parts[i] is None else parts[i]

    def forward(*inputs: Array) -> Array:
        return replayed(inputs)[1].raw

    rules = tuple(
        functools.partial(rule, i) if x.is_variable else None for i, x in enumerate(sources)
    )
    return Primitive(name, forward, rules, Kind.OTHER)
