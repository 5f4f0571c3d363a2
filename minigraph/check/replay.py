"""Run a recorded graph again in float64, on values of our own. Its nodes are never touched."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..core import Array, Node, Sweep, in_order
from ..core.arrays import sealed
from ..core.guards import checked_sweep, seed_for


def widened(value: Array) -> Array:
    """Floats as float64, and anything else as it is."""
    return sealed(value.astype(np.float64, copy=False) if value.dtype.kind == "f" else value)


def wide_params(node: Node) -> dict[str, Any]:
    """A node's parameters, with a cast to a float type made into a cast to float64."""
    casts = node.op is not None and node.op.name == "astype" and node.dtype.kind == "f"
    return {"dtype": np.dtype(np.float64)} if casts else node.params


class Replay:
    """The part of a graph that lies between some of its leaves and its outputs."""

    def __init__(self, outputs: Sequence[Node], sources: Sequence[Node]) -> None:
        self.outputs, self.sources, self.order = outputs, sources, in_order(outputs)
        self.moving, self.steps = set(sources), list[Node]()
        for node in self.order:
            if not self.moving.isdisjoint(node.inputs):
                self.moving.add(node)
                self.steps.append(node)
        self.recorded = {node: widened(node.raw) for node in self.order}

    def values(self, arrays: Sequence[Array], frozen: Collection[Node] = ()) -> dict[Node, Array]:
        """Every node's value when the sources hold `arrays`. The `frozen` nodes keep theirs."""
        values = self.recorded | dict(zip(self.sources, map(sealed, arrays), strict=True))
        for node in self.steps:
            if node.op and node not in frozen:
                inputs = [values[source] for source in node.inputs]
                values[node] = node.op.compute(inputs, wide_params(node))
        return values

    def results(self, arrays: Sequence[Array], frozen: Collection[Node] = ()) -> list[Array]:
        """The values of the outputs alone."""
        values = self.values(arrays, frozen)
        return [values[output] for output in self.outputs]

    def copies(self, arrays: Sequence[Array]) -> dict[Node, Node]:
        """A new node for each recorded one, with the value that it has at `arrays`."""
        copies: dict[Node, Node] = {}
        for node, value in self.values(arrays).items():
            inputs = tuple(copies[source] for source in node.inputs)
            copy = copies[node] = Node(value, node.op, inputs, wide_params(node))
            copy.name, copy.group, copy.is_variable = node.name, node.group, node.is_variable
        return copies


def pull(
    outputs: Sequence[Node], sources: Sequence[Node], upstreams: Sequence[Array]
) -> tuple[list[Array], str | None]:
    """The gradients that `backward()` would give the sources, and what it would warn about."""
    seeds: dict[Node, Array] = {}
    for output, upstream in zip(outputs, upstreams, strict=True):
        seeds[output] = seeds.get(output, 0) + seed_for(output, upstream)
    found, finding = checked_sweep(Sweep(in_order(outputs), sources), seeds)
    warning = str(finding) if finding else None
    return [found[x] if x in found else np.zeros(x.shape) for x in sources], warning
