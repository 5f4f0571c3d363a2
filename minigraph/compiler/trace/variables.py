"""A result that depends on a variable is a node, so that `backward()` reaches the variable.

The generated code gives its value. Its rule goes back through a copy of the recorded graph.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import Array, Kind, Node, Primitive, Sweep, as_node, graph, in_order
from ...core.arrays import private_copy, read_only
from ...core.checks import checked_sweep
from ...core.containers import leaves, mapped, matching_leaves, rebuild
from ...core.tracing import leads_to
from .recording import Recording


def depends_on_variable(node: Node) -> bool:
    """Whether a gradient leads from a node to a variable."""
    return leads_to(node, lambda source: source.is_variable)


def as_nodes(recording: Recording, name: str) -> Callable[[Any, list[Array]], Any] | None:
    """What makes nodes of the results that need it, given the arguments; None if none does."""
    closed_over = recording.closed_over()
    if not any(node.is_variable for node in closed_over):
        return None
    ops = {
        i: _as_primitive(name, [*closed_over, *recording.arguments], leaf)
        for i, leaf in enumerate(leaves(recording.result))
        if isinstance(leaf, Node) and depends_on_variable(leaf)
    }
    shape = mapped(recording.result, lambda leaf, path: ...)

    def with_nodes(result: Any, values: list[Array]) -> Any:
        inputs = (*closed_over, *(Node(private_copy(value)) for value in values))
        found = enumerate(matching_leaves(shape, result, "the result"))
        return rebuild(
            shape, (Node(read_only(x), ops[i], inputs) if i in ops else x for i, x in found)
        )

    return with_nodes if ops else None


def _computed(node: Node, inputs: list[Node]) -> Node:
    """Always anew: the recorded value is from before any variable was assigned."""
    values = [source.raw for source in inputs]
    return graph.like(node, inputs, node.op.compute(values, node.params)) if node.op else node


def _as_primitive(name: str, sources: list[Node], output: Node) -> Primitive:
    order = in_order([output])
    last: list[Any] = [None, (), []]  # one sweep serves the rules of all the inputs

    def replayed(inputs: Sequence[Array]) -> tuple[list[Node], Node]:
        starts = [x if isinstance(x, Node) else Node(x) for x in inputs]
        return starts, graph.rewrite(order, _computed, dict(zip(sources, starts, strict=True)))[
            output
        ]

    def rule(i: int, upstream: Array, out: Array, *inputs: Array) -> Array:
        seen_upstream, seen_out, parts = last
        if seen_upstream is not upstream or seen_out is not out:
            starts, end = replayed(inputs)
            variables = [leaf for leaf, x in zip(starts, sources, strict=True) if x.is_variable]
            sweep = Sweep(in_order([end]), variables, symbolic=isinstance(out, Node))
            seed = as_node(upstream) if sweep.symbolic else upstream
            found = checked_sweep(sweep, {end: seed})[0]
            parts = [found.get(leaf) for leaf in starts]
            last[:] = upstream, out, parts
        return np.zeros_like(inputs[i]) if parts[i] is None else parts[i]

    def forward(*inputs: Array) -> Array:
        return replayed(inputs)[1].raw

    rules = tuple(
        functools.partial(rule, i) if x.is_variable else None for i, x in enumerate(sources)
    )
    return Primitive(name, forward, rules, Kind.OTHER)
