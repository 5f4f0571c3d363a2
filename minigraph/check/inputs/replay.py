"""Run a recorded graph again in float64, on values of our own. Its nodes are never touched."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...core import Array, Node, Sweep, in_order
from ...core.arrays import read_only
from ...core.checks import checked_sweep, seed_for
from ...core.graph import downstream, like, rewrite


def widened(value: Array) -> Array:
    """Floats as float64, and anything else as it is."""
    return read_only(value.astype(np.float64, copy=False) if value.dtype.kind == "f" else value)


def wide_params(node: Node) -> dict[str, Any]:
    """A node's parameters, with a cast to a float type made into a cast to float64."""
    casts = node.op is not None and node.op.name == "astype" and node.dtype.kind == "f"
    return {"dtype": np.dtype(np.float64)} if casts else node.params


def computed(node: Node, inputs: list[Array]) -> Array:
    """A node's value for other values of its inputs."""
    return node.op.compute(inputs, wide_params(node)) if node.op else widened(node.raw)


class Replay:
    """The part of a graph that lies between some of its leaves and its outputs."""

    def __init__(self, outputs: Sequence[Node], sources: Sequence[Node]) -> None:
        self.outputs, self.sources, self.order = outputs, sources, in_order(outputs)
        self.steps = downstream(self.order, sources)
        self.moving = {*sources, *self.steps}
        self.fixed = [node for node in self.order if node not in self.moving]
        self.recorded = {node: widened(node.raw) for node in self.order}

    def values(self, arrays: Sequence[Array], frozen: Collection[Node] = ()) -> dict[Node, Array]:
        """Every node's value when the sources hold `arrays`. The `frozen` nodes keep theirs."""
        known = {node: self.recorded[node] for node in (*self.fixed, *frozen)}
        known |= zip(self.sources, map(read_only, arrays), strict=True)
        return rewrite(self.steps, computed, known)

    def results(self, arrays: Sequence[Array], frozen: Collection[Node] = ()) -> list[Array]:
        """The values of the outputs alone."""
        values = self.values(arrays, frozen)
        return [values[output] for output in self.outputs]

    def copies(self, arrays: Sequence[Array]) -> dict[Node, Node]:
        """A new node for each recorded one, with the value that it has at `arrays`."""
        values = self.values(arrays)
        return rewrite(self.order, lambda n, inputs: like(n, inputs, values[n], **wide_params(n)))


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
