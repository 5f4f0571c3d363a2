"""The views' own backward sweep. It leaves every `.grad` as it is.

A leaf's `.grad` may be left from another graph, and no node keeps what a single edge added. So
the views sweep again, from the upstream that `backward()` left on the output, or else from 1.
"""

from dataclasses import dataclass

import numpy as np

from ..core import Array, Edge, Gradients, Node, Sweep
from ..core.arrays import all_finite, fit_to_input, sealed
from ..core.guards import seed_for
from ..nonfinite import careful_sweep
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
        sweep = Sweep(scene.order, (node for node in scene.order if node.is_variable))
        if output.raw_grad is None and output.shape:
            raise ValueError(
                f"the chain rule starts from a scalar, and this node has shape {output.shape}: "
                "reduce it with .sum() or .mean(), or call its backward(upstream) first"
            )
        self.on_path = sweep.on_path
        self.seed = seed_for(output, output.raw_grad)
        self.reached, edges = _run(sweep, {output: self.seed})
        self.careful = {(edge.node, edge.index): edge.contribution for edge in edges}

    def of(self, node: Node) -> Array:
        """A node's gradient: None for a constant, and 0 where no path leads."""
        if node in self.reached:
            return self.reached[node]
        return np.zeros_like(node.raw) if node in self.on_path else None

    def parts(self, wire: Node) -> list[Part]:
        """What a wire's gradient adds to those of the wires that it was computed from."""
        if wire.op is None or wire not in self.reached:
            return []
        return self._through_box(wire) if self.scene.gates[wire].box else self._through_op(wire)

    @np.errstate(all="ignore")
    def _through_op(self, wire: Node) -> list[Part]:
        values = [source.raw for source in wire.inputs]

        def pull(i: int, upstream: Array) -> Array:
            assert wire.op is not None
            part = wire.op.apply_rule(i, upstream, wire.raw, values, wire.params)
            return fit_to_input(part, values[i])

        parts, upstream = [], self.reached[wire]
        for i, source in enumerate(wire.inputs):
            if source in self.on_path and wire.passes_gradient_to(i):
                part = self.careful[wire, i] if self.careful else pull(i, upstream)
                slope = None if wire.shape or source.shape else pull(i, _one(wire))
                parts.append(Part(source, i, part, slope))
        return parts

    def _through_box(self, wire: Node) -> list[Part]:
        """Sweep a copy of the composite alone, cut loose from the wires that enter it."""
        sources, inside = self.scene.behind(wire)
        copies = {source: _detached(source) for source in sources}
        for node in inside:
            inputs = tuple(copies[source] for source in node.inputs)
            copies[node] = Node(node.raw, node.op, inputs, node.params)
        live = [source for source in sources if source in self.on_path]
        sweep = Sweep(list(copies.values()), [copies[source] for source in live])
        parts = _run(sweep, {copies[wire]: self.reached[wire]})[0]
        slopes = {} if wire.shape else _run(sweep, {copies[wire]: _one(wire)})[0]
        return [
            Part(source, None, parts[copy], None if source.shape else slopes.get(copy))
            for source in live
            if (copy := copies[source]) in parts
        ]


def _run(sweep: Sweep, seeds: Gradients) -> tuple[Gradients, list[Edge]]:
    """The gradients and, if it took the careful sweep, each edge's contribution."""
    found = sweep.run(seeds, keep_all=True)
    # A branch not taken gets a 0, which an inf can turn into NaN. With no 0, every NaN is real.
    if all(map(all_finite, found.values())) or all(each.all() for each in found.values()):
        return found, []
    return careful_sweep(sweep, seeds)


def _detached(node: Node) -> Node:
    return Node(node.raw, None, (), {})


def _one(node: Node) -> Array:
    return sealed(np.ones_like(node.raw))
