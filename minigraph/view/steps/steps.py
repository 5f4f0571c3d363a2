"""Write out the forward and the backward pass as lists of steps, for the table and the page."""

from dataclasses import dataclass, field

import numpy as np

from ...core import Array, Node
from ..scene.gradients import Backward, GateFunction
from ..scene.numerals import counted, number, summary
from ..scene.scene import Gate, Scene
from ..scene.symbols import INFIX, formula
from . import notation, reasons
from .quiz import EdgeFacts, Operand
from .rounding import MAX_DIGITS, digits_for


@dataclass
class ValueStep:
    """A forward step, in which a wire gets its value. That of a leaf has no formula."""

    wire: int
    gate: int
    name: str
    shape: tuple[int, ...]
    value: str
    formula: str = ""
    numbers: str = ""  # the formula with the values filled in, or the shapes
    setting: str = ""  # the opened composite that the gate stands in, and a guard's purpose
    meaning: str = ""  # what the gate does, if it is a folded composite
    note: str = ""
    edges: dict[str, int] = field(default_factory=dict)  # by an edge's ID, the wire at its start


@dataclass
class EdgeStep:
    """upstream × slope = contribution, going back from the wire `user`. Tensors show no slope."""

    id: str
    user: ValueStep
    upstream: str
    slope: str
    contribution: str
    before: str  # the sum of the earlier contributions, where paths meet
    facts: EdgeFacts


@dataclass
class GradientStep:
    """A backward step. An edge adds to the gradient of `target`, or that is just stated."""

    target: ValueStep
    rule: str  # the formula for a slope, the rule for a tensor, or the reason if there is no edge
    gradient: str  # the sum so far
    complete: bool = True
    edge: EdgeStep | None = None


class Steps:
    """The `forward` and the `backward` steps on the wires that are `shown`."""

    @np.errstate(all="ignore")
    def __init__(self, scene: Scene, shown: list[Node], grads: Backward) -> None:
        self._scene, self._grads, self._digits = scene, grads, scene.digits
        self._edges: dict[Node, list[EdgeFacts]] = {}  # for each wire, those into its gate
        self._values = {wire: self._value_step(wire) for wire in shown}
        # For each wire, its gradient so far and its last step.
        self._sums: dict[Node, tuple[Array, GradientStep]] = {}
        # The leaves come first. The sort keeps the order among them, and among the others.
        self.forward = sorted(self._values.values(), key=lambda step: bool(step.formula))
        self.backward: list[GradientStep] = []
        for wire in reversed(shown):
            if wire not in grads.on_path:
                continue
            self._finish(wire)
            for edge in self._edges.get(wire, []):
                if edge.gate.operands[edge.i] in self._values:
                    self._add(edge)

    def _value_step(self, wire: Node) -> ValueStep:
        """The forward step of a wire. It also finds the edges into the wire's gate."""
        scene = self._scene
        gate, value = scene.gates[wire], summary(wire.raw, self._digits)
        step = ValueStep(
            scene.ids[wire], scene.ids[gate.node], scene.names[wire], wire.shape, value
        )
        if not wire.op:
            return step
        for i, source in enumerate(gate.inputs):
            if source in scene.ids:
                step.edges[scene.edge_id(source, gate, i)] = scene.ids[source]
        function = GateFunction(scene, wire)
        operands = [self._operand(node) for node in function.operands]
        self._edges[wire] = edges = self._edges_into(function, operands)
        step.formula = formula(gate, [operand.name for operand in operands])
        step.setting, step.meaning = reasons.for_a_gate(gate), gate.meaning
        digits = max((edge.operand_digits for edge in edges), default=self._digits)
        if digits > max(MAX_DIGITS, self._digits):
            step.note, digits = reasons.ROUND_OFF, self._digits
        numbers = _filled_in(gate, [operand.value for operand in operands], digits)
        if numbers not in (step.formula, value):
            step.numbers = numbers
        step.note = step.note or reasons.for_a_value(wire, function.operands, numbers)
        return step

    def _operand(self, node: Node) -> Operand:
        return Operand(self._scene.names.get(node) or number(node.raw), node.raw)

    def _edges_into(self, gate: GateFunction, operands: list[Operand]) -> list[EdgeFacts]:
        """The facts on each edge that takes a gradient back from a gate."""
        parts, result = self._grads.contributions(gate), self._operand(gate.wire)
        scalars = [i for i in parts if not (operands[i].value.shape or gate.wire.shape)]
        slopes = gate.vjp([x.value for x in operands], scalars, 1) if scalars else {}
        edges = []
        for i, part in parts.items():
            rules = notation.rules(gate, i, self._scene.names, is_slope=i in slopes)
            upstream, slope = self._grads.of(gate.wire), slopes.get(i)
            facts = EdgeFacts(gate, operands, result, i, upstream, slope, part, rules, self._digits)
            edges.append(facts)
        return edges

    def _finish(self, wire: Node) -> None:
        """Mark the gradient of a wire as complete. If no shown edge gave it, add a step for it."""
        total = summary(self._grads.of(wire), self._digits)
        users, own = self._scene.users[wire], self._scene.gates[wire]
        if wire is not own.last:  # a box may compute its later outputs from this one
            users = [*users, own]
        hidden = [gate for gate in users if not all(out in self._values for out in gate.outputs)]
        if wire is self._scene.output:
            why = "the start" if total == "1" else "the upstream given"
        elif wire not in self._grads.reached:
            why = "no gradient gets here"
        elif hidden:
            why = f"with {counted(len(hidden), 'edge')} left out here"
        else:
            _, last_step = self._sums[wire]
            last_step.complete = True
            return
        self.backward.append(GradientStep(self._values[wire], why, total))

    def _add(self, facts: EdgeFacts) -> None:
        """Add a step in which one edge adds its contribution to the gradient of its source."""
        wire, source = facts.gate.wire, facts.gate.operands[facts.i]
        gate, part, digits = self._scene.gates[wire], facts.contribution, self._digits
        before, total = None, part
        if source in self._sums:  # paths meet here
            before, _ = self._sums[source]
            total = before + part
            if not source.shape:
                digits = _digits_for_sum(before, part, digits)
        numbers = facts.upstream, facts.slope, part, before
        upstream, slope, added, earlier = ("" if x is None else summary(x, digits) for x in numbers)
        name = self._scene.edge_id(source, gate, facts.i)
        edge = EdgeStep(name, self._values[wire], upstream, slope, added, earlier, facts)
        if facts.rules:
            rule = facts.rules[0]
        elif facts.slope is None:
            rule = f"upstream, back through {gate.name}"
        else:
            rule = f"slope of {gate.name}"
        step = GradientStep(self._values[source], rule, summary(total, self._digits), False, edge)
        self._sums[source] = total, step
        self.backward.append(step)


def _digits_for_sum(a: Array, b: Array, digits: int) -> int:
    """Two numbers that nearly cancel need more digits than their sum, unless that is too many."""
    needed = digits_for(max(abs(a), abs(b)), a + b, digits)
    return needed if needed <= MAX_DIGITS else digits


def _filled_in(gate: Gate, values: list[Array], digits: int) -> str:
    """A gate's formula with numbers in place of names. Two tensors show their shapes instead."""
    shapes = [str(value.shape) for value in values if value.shape]
    if not shapes:
        return formula(gate, [number(value, digits) for value in values])
    if len(shapes) == 2 and gate.op in INFIX:
        return formula(gate, shapes)
    return ""
