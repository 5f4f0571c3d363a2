"""The gradients that a view shows. Every `.grad` stays as it is.

A leaf's `.grad` may be left from another graph, and no node keeps what a single edge added. So
the views sweep again, from the upstream that `backward()` left on the output, or else from 1.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...core import Array, Edge, Gradients, Node, Sweep, as_node, graph
from ...core.arrays import read_only
from ...core.checks import refuse_stale, seed_for
from ...nonfinite import checked_sweep
from .scene import Scene


class GateFunction:
    """One wire as a function of its gate's operands, cut loose from the rest of the graph."""

    def __init__(self, scene: Scene, wire: Node) -> None:
        gate = scene.gates[wire]
        sources, self.nodes = scene.behind(wire) if gate.box else ([], [wire])
        self.operands = sources if len(gate.outputs) > 1 else gate.inputs
        self.wire, self.is_box = wire, gate.box is not None

    def vjp(self, values: Sequence[Array], wanted: list[int], upstream: Array) -> dict[int, Array]:
        """What `upstream` gives the operands whose numbers are `wanted`, at some values."""
        leaves = [Node(value) for value in values]
        if self.is_box:
            out = graph.copy(self.nodes, dict(zip(self.operands, leaves, strict=True)))[self.wire]
        else:
            out = graph.like(self.wire, leaves)
        sweep = Sweep(graph.in_order([out]), [leaves[i] for i in wanted])
        found = checked_sweep(sweep, {out: read_only(upstream * np.ones_like(out.raw))})[0]
        return {i: found[leaves[i]] for i in wanted if leaves[i] in found}


class Backward:
    """The gradient of every node of a scene that depends on a variable."""

    def __init__(self, scene: Scene) -> None:
        output, upstream = scene.output, scene.forms.output.raw_grad
        refuse_stale(scene.forms.real_order)  # the scene's nodes may be copies, which cannot tell
        sweep = Sweep(scene.order, (node for node in scene.order if node.is_variable))
        self.on_path, self.seed = sweep.on_path, seed_for(output, upstream)
        edges: list[Edge] = []
        self.reached = checked_sweep(sweep, {output: self.seed}, True, edges)[0]
        self._edges: dict[Node, dict[int, Array]] = defaultdict(dict)
        for edge in edges:
            self._edges[edge.node][edge.index] = edge.contribution

    def of(self, node: Node) -> Array:
        """A node's gradient, which is 0 where no path leads."""
        return self.reached[node] if node in self.reached else np.zeros_like(node.raw)

    def contributions(self, gate: GateFunction) -> dict[int, Array]:
        """What a wire's gradient adds to those of its operands, by their numbers."""
        if not gate.is_box or gate.wire not in self._edges:
            return self._edges.get(gate.wire, {})
        wanted = [i for i, operand in enumerate(gate.operands) if operand in self.on_path]
        return gate.vjp([x.raw for x in gate.operands], wanted, self.reached[gate.wire])


def already_known(scene: Scene, gradients: Gradients) -> Gradients:
    """Those of some gradients that a picture gives away: all, once `backward()` has found them.

    Until then it has only each `.grad` that was set by hand, as when a class works backward
    from `loss.grad = 1`.
    """
    output = scene.forms.output
    last_sweep = max(getattr(node, "swept", 0) for node in scene.forms.real_order)
    if output.raw_grad is not None and last_sweep > output.changed:
        return gradients
    if output.raw_grad is None and last_sweep:  # what is there was left by another graph
        return {}
    own = {wire: scene.forms.original(wire).raw_grad for wire in gradients}
    return {wire: as_node(grad).raw for wire, grad in own.items() if grad is not None}
