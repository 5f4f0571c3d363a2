"""The two passes as a list of steps in writing, for the page and the table to show."""

from dataclasses import dataclass

import numpy as np

from ...core import Array, Node
from ..scene.gradients import Backward, GateFunction
from ..scene.numerals import counted, number, summary
from ..scene.scene import Scene
from . import notation, reasons
from .quiz import EdgeFacts, Operand
from .rounding import MAX_DIGITS, digits_for


@dataclass
class ValueStep:
    """A wire gets its value. A leaf has no formula."""

    wire: int
    gate: int
    name: str
    shape: tuple[int, ...]
    value: str
    formula: str = ""
    numbers: str = ""  # the formula with the values filled in, or the shapes
    setting: str = ""  # the opened composite that the gate stands in, and a guard's purpose
    meaning: str = ""  # of a folded composite
    note: str = ""


@dataclass
class EdgeStep:
    """upstream × slope = contribution, from the wire `user`. Tensors have no slope to show."""

    id: str
    user: ValueStep
    upstream: str
    slope: str
    contribution: str
    before: str  # the sum of the earlier contributions, where paths meet
    facts: EdgeFacts


@dataclass
class GradientStep:
    """The gradient of `target` grows by one edge's contribution, or is settled without an edge."""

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
        self._sums: dict[Node, tuple[Array, GradientStep]] = {}  # so far, and the step that said so
        self.forward = sorted(self._values.values(), key=lambda step: bool(step.formula))
        self.backward: list[GradientStep] = []
        for wire in filter(grads.on_path.__contains__, reversed(shown)):
            self._settle(wire)
            for edge in self._edges.get(wire, []):
                if edge.gate.operands[edge.i] in self._values:
                    self._add(edge)

    def _value_step(self, wire: Node) -> ValueStep:
        scene, gate, value = self._scene, self._scene.gates[wire], summary(wire.raw, self._digits)
        step = ValueStep(scene.ids[wire], scene.gate_id(gate), scene.names[wire], wire.shape, value)
        if not wire.op:
            return step
        function = GateFunction(scene, wire)
        operands = [self._operand(node) for node in function.operands]
        self._edges[wire] = edges = self._edges_into(function, operands)
        step.formula = notation.formula(gate, [operand.name for operand in operands])
        step.setting, step.meaning = reasons.for_a_gate(gate), gate.meaning
        digits = max((edge.operand_digits for edge in edges), default=self._digits)
        if digits > max(MAX_DIGITS, self._digits):
            step.note, digits = reasons.ROUND_OFF, self._digits
        numbers = notation.filled_in(gate, [operand.value for operand in operands], digits)
        step.numbers = "" if numbers in (step.formula, value) else numbers
        step.note = step.note or reasons.for_a_value(wire, function.operands, numbers)
        return step

    def _operand(self, node: Node) -> Operand:
        return Operand(self._scene.names.get(node) or number(node.raw), node.raw)

    def _edges_into(self, gate: GateFunction, operands: list[Operand]) -> list[EdgeFacts]:
        parts, result = self._grads.contributions(gate), self._operand(gate.wire)
        scalars = [i for i in parts if not (operands[i].value.shape or gate.wire.shape)]
        slopes = gate.vjp([x.value for x in operands], scalars, 1) if scalars else {}
        edges = []
        for i, part in parts.items():
            product = self._grads.of(gate.wire), slopes.get(i), part
            rules = notation.rules(gate, i, self._scene.names, is_slope=i in slopes)
            edges.append(EdgeFacts(gate, operands, result, i, *product, rules, self._digits))
        return edges

    def _settle(self, wire: Node) -> None:
        """Every use of a wire has had its turn, so its gradient is final."""
        total = summary(self._grads.of(wire), self._digits)
        users, own = self._scene.users[wire], self._scene.gates[wire]
        if wire is not own.outputs[-1]:  # a box may compute its later outputs from this one
            users = [*users, own]
        if wire is self._scene.output:
            why = "the start" if total == "1" else "the upstream given"
        elif wire not in self._grads.reached:
            why = "no gradient gets here"
        elif hidden := sum(any(out not in self._values for out in gate.outputs) for gate in users):
            why = f"with {counted(hidden, 'edge')} left out here"
        else:
            self._sums[wire][1].complete = True
            return
        self.backward.append(GradientStep(self._values[wire], why, total))

    def _add(self, facts: EdgeFacts) -> None:
        """One edge adds its contribution to the running sum on its source."""
        wire, source, digits = facts.gate.wire, facts.gate.operands[facts.i], self._digits
        gate, part = self._scene.gates[wire], facts.contribution
        before = self._sums[source][0] if source in self._sums else None
        total = part if before is None else before + part
        if before is not None and not source.shape:
            needed = digits_for(max(abs(before), abs(part)), total, digits)
            digits = needed if needed <= MAX_DIGITS else digits
        numbers = facts.upstream, facts.slope, part, before
        upstream, slope, added, earlier = ("" if x is None else summary(x, digits) for x in numbers)
        name = self._scene.edge_id(source, gate, facts.i)
        edge = EdgeStep(name, self._values[wire], upstream, slope, added, earlier, facts)
        unwritten = "upstream, back through" if facts.slope is None else "slope of"
        rule = facts.rules[0] if facts.rules else f"{unwritten} {gate.name}"
        step = GradientStep(self._values[source], rule, summary(total, self._digits), False, edge)
        self._sums[source] = total, step
        self.backward.append(step)
