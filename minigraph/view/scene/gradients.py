"""Find the gradients that a view shows. No `.grad` is changed.

A view cannot simply read `.grad`. That of a leaf may be left from another graph, and no node keeps
what a single edge added. So a view sweeps again. It starts from the upstream that `backward()` left
on the output, or else from 1.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import Array, Edge, Gradients, Node, Sweep, as_node, graph
from ...core.arrays import read_only
from ...core.checks import refuse_stale, seed_for
from ...nonfinite import checked_sweep
from .scene import Scene

ROUNDINGS = 1000  # a gradient of fewer rounding errors than this may really be 0
FACTORS = 0.731, 0.377  # any two will do, if a product with them is rounded


class GateFunction:
    """A wire as a function of its gate's operands, which can be run without the rest of the graph.

    Attributes:
        box: The folded composite, if the gate is one.
        operands: The nodes that the function takes.
        nodes: The nodes that it computes, with `wire` last. A primitive has only that one.
    """

    def __init__(self, scene: Scene, wire: Node) -> None:
        gate = scene.gates[wire]
        sources, self.nodes = scene.behind(wire) if gate.box else ([], [wire])
        self.operands = sources if len(gate.outputs) > 1 else gate.inputs
        self.wire, self.box, self.op = wire, gate.box, gate.op

    def vjp(self, values: Sequence[Array], wanted: list[int], upstream: Array) -> dict[int, Array]:
        """Run the gate on some values of its operands, and send `upstream` back through it.

        Return the gradient of each operand whose number is in `wanted`.
        """
        leaves = [Node(value) for value in values]
        if self.box:
            out = graph.copy(self.nodes, dict(zip(self.operands, leaves, strict=True)))[self.wire]
        else:
            out = graph.like(self.wire, leaves)
        sweep = Sweep(graph.in_order([out]), [leaves[i] for i in wanted])
        found, _ = checked_sweep(sweep, {out: read_only(upstream * np.ones_like(out.raw))})
        return {i: found[leaves[i]] for i in wanted if leaves[i] in found}


class Backward:
    """The gradient of every node of a scene that depends on a variable."""

    def __init__(self, scene: Scene) -> None:
        output, upstream = scene.output, scene.forms.output.raw_grad
        refuse_stale(scene.forms.real_order)  # a scene's copies never look out of date
        sweep = Sweep(scene.order, (node for node in scene.order if node.is_variable))
        self.on_path, self.seed = sweep.on_path, seed_for(output, upstream)

        def swept(factor: float) -> dict[Any, Array]:
            """The gradient of each node, and the contribution of each (node, input number)."""
            edges: list[Edge] = []
            reached, _ = checked_sweep(sweep, {output: self.seed * factor}, True, edges)
            return {**reached, **{(x.node, x.index): x.contribution for x in edges}}

        self.reached: Gradients = {}
        self._edges: dict[Node, dict[int, Array]] = defaultdict(dict)
        for key, gradient in _without_rounding(swept).items():
            if isinstance(key, Node):
                self.reached[key] = gradient
            else:
                node, i = key
                self._edges[node][i] = gradient

    def of(self, node: Node) -> Array:
        """The gradient of a node. It is 0 if no gradient reaches the node."""
        return self.reached[node] if node in self.reached else np.zeros_like(node.raw)

    def contributions(self, gate: GateFunction) -> dict[int, Array]:
        """What a gate adds to the gradient of each operand. The keys are the operands' numbers."""
        if gate.box is None or gate.wire not in self._edges:
            return self._edges.get(gate.wire, {})
        wanted = [i for i, operand in enumerate(gate.operands) if operand in self.on_path]
        return gate.vjp([x.raw for x in gate.operands], wanted, self.reached[gate.wire])


@np.errstate(all="ignore")
def _without_rounding(swept: Callable[[float], dict[Any, Array]]) -> dict[Any, Array]:
    """The gradients of a sweep, with 0 for what rounding has left of terms that cancel.

    A gradient is linear in the upstream, however small it is. A rest such as -1.39e-16 is not.
    """
    found = swept(1)
    again = functools.cache(swept)
    for key, gradient in found.items():
        is_tiny = (gradient != 0) & (abs(gradient) < ROUNDINGS * np.finfo(gradient.dtype).eps)
        for factor in FACTORS if is_tiny.any() else ():
            is_rest = abs(again(factor)[key] / factor - gradient) > abs(gradient) / 20
            found[key] = np.where(is_tiny & is_rest, 0, found[key])
    return found


def already_known(scene: Scene, gradients: Gradients) -> Gradients:
    """The gradients that a picture may show. After `backward()`, that is all of them.

    Before it, a picture shows only each `.grad` that was set by hand. So a class can start from
    `loss.grad = 1`, and fill in the picture step by step.
    """
    output = scene.forms.output
    last_sweep = max(getattr(node, "swept", 0) for node in scene.forms.real_order)
    if output.raw_grad is not None and last_sweep > output.changed:
        return gradients
    if output.raw_grad is None and last_sweep:  # any .grad was left by another graph
        return {}
    own = {wire: scene.forms.original(wire).raw_grad for wire in gradients}
    return {wire: as_node(grad).raw for wire, grad in own.items() if grad is not None}
