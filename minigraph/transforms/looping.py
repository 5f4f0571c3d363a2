"""Batch a primitive that has no batching rule, such as a user's, by a loop over the examples."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core import Array, Kind, Node, Primitive
from ..core.arrays import fit_to_input, read_only
from ..core.primitives import Variadic


def looped(node: Node, mapped: Sequence[bool]) -> Primitive:
    """A primitive that runs a node's op on each example. As one node, it compiles to one line."""
    op, params, shape, dtype = node.op, node.params, node.shape, node.dtype
    assert op is not None

    def forward(*values: Array) -> Array:
        results = _each(lambda *example: op.compute(example, params), values, mapped)
        if any((result.shape, result.dtype) != (shape, dtype) for result in results):
            raise ValueError(f"{op.name!r} gives the examples of a batch different shapes or types")
        return np.stack(results) if results else np.zeros((0, *shape), dtype)

    def rule(i: int, g: Array, out: Array, *values: Array) -> Array:
        def part(g: Array, out: Array, *example: Array) -> Array:
            return fit_to_input(op.apply_rule(i, g, out, example, params), example[i])

        parts = _each(part, (g, out, *values), (True, True, *mapped))
        if not parts:
            return np.zeros_like(values[i])
        return np.stack(parts) if mapped[i] else np.stack(parts).sum(axis=0)

    rules = Variadic(rule)
    own = tuple(rules[i] if op.rules[i] else None for i in range(len(mapped)))
    return Primitive(op.name, forward, own, Kind.OTHER)


def _each(
    function: Callable[..., Array], values: Sequence[Array], mapped: Sequence[bool]
) -> list[Array]:
    pairs = list(zip(values, mapped, strict=True))
    size = values[mapped.index(True)].shape[0]
    return [function(*(read_only(x[k]) if m else x for x, m in pairs)) for k in range(size)]
