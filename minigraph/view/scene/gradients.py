"""The gradients that a view shows. Every `.grad` stays as it is.

A leaf's `.grad` may be left from another graph, and no node keeps what a single edge added. So
the views sweep again, from the upstream that `backward()` left on the output, or else from 1.
"""

from dataclasses import dataclass

import numpy as np

from ...core import Array, Edge, Node, Sweep, graph
from ...core.arrays import read_only
from ...core.checks import refuse_stale, seed_for, while_rules_run
from ...nonfinite import checked_sweep
from .scene import Scene


@dataclass(frozen=True, eq=False)
class Part:
    """What one edge adds to the gradient of `source`. Only scalars have a `slope`."""

    source: Node
    operand: int | None  # which input of a primitive this is
    contribution: Array
    slope: Array


class Backward:
    """The gradient of every node of a scene that depends on a variable."""

    def __init__(self, scene: Scene) -> None:
        self.scene, output = scene, scene.output
        refuse_stale(scene.forms.real_order)  # twins are all new, so they cannot tell
        self.sweep = Sweep(scene.order, (node for node in scene.order if node.is_variable))
        if output.raw_grad is None and output.size != 1:
            raise ValueError(
                f"the chain rule starts from a scalar, and this node has shape {output.shape}: "
                "reduce it with .sum() or .mean(), or call its backward(upstream) first"
            )
        self.on_path, self.seed = self.sweep.on_path, seed_for(output, output.raw_grad)
        edges: list[Edge] = []
        self.reached = checked_sweep(self.sweep, {output: self.seed}, True, edges)[0]
        self.edges: dict[Node, list[Edge]] = {}
        for edge in edges:
            self.edges.setdefault(edge.node, []).append(edge)

    def of(self, node: Node) -> Array:
        """A node's gradient: None for a constant, and 0 where no path leads."""
        if node in self.reached:
            return self.reached[node]
        return np.zeros_like(node.raw) if node in self.on_path else None

    def parts(self, wire: Node) -> list[Part]:
        """What a wire's gradient adds to those of the wires that it was computed from."""
        if wire not in self.edges:
            return []
        return self._through_box(wire) if self.scene.gates[wire].box else self._through_op(wire)

    @while_rules_run
    def _through_op(self, wire: Node) -> list[Part]:
        slopes = {} if wire.shape else dict(self.sweep.parts(wire, _one(wire)))
        return [
            _part(wire.inputs[edge.index], edge.index, edge.contribution, slopes.get(edge.index))
            for edge in self.edges[wire]
        ]

    def _through_box(self, wire: Node) -> list[Part]:
        """Sweep a copy of the composite alone, cut loose from the wires that enter it."""
        sources, inside = self.scene.behind(wire)
        copies = graph.copy(inside, {source: Node(source.raw) for source in sources})
        live = {copies[source]: source for source in sources if source in self.on_path}
        sweep, out = Sweep(list(copies.values()), live), copies[wire]
        parts = checked_sweep(sweep, {out: self.reached[wire]})[0]
        slopes = {} if wire.shape else checked_sweep(sweep, {out: _one(wire)})[0]
        return [_part(live[x], None, parts[x], slopes.get(x)) for x in live if x in parts]


def _part(source: Node, operand: int | None, contribution: Array, slope: Array) -> Part:
    is_number = slope is not None and not source.shape
    return Part(source, operand, contribution, read_only(slope) if is_number else None)


def _one(node: Node) -> Array:
    return read_only(np.ones_like(node.raw))
