"""The two passes as a list of steps in writing, for the page and the table to show."""

import operator
from dataclasses import dataclass, field, replace

import numpy as np

from ...core import Array, Node
from ..scene.gradients import Backward, Part
from ..scene.numerals import DIGITS, counted, number, summary
from ..scene.scene import Scene
from . import notation, reasons
from .quiz import EdgeFacts, Operand
from .rounding import GateFunction, digits_for


@dataclass(frozen=True)
class ValueStep:
    """A wire gets its value. A leaf has no formula."""

    wire: int
    gate: int
    name: str
    formula: str
    numbers: str  # the formula with the values filled in, or the shapes
    value: str
    setting: str = ""  # the opened composite that the gate stands in, and a guard's purpose
    note: str = ""
    precise: dict[int, str] = field(default_factory=dict)  # wires that `numbers` gives more digits


@dataclass(frozen=True)
class EdgeStep:
    """upstream × slope = contribution, from the wire `user`. Tensors have no slope to show."""

    id: str
    gate: int
    user: int
    user_name: str
    user_shape: tuple[int, ...]
    formula: str
    upstream: str
    slope: str
    contribution: str
    before: str  # the sum of the earlier contributions, where paths meet
    shape: tuple[int, ...]  # of the contribution
    setting: str
    question: EdgeFacts


@dataclass(frozen=True)
class GradientStep:
    """A wire's gradient grows by one edge's contribution, or is settled without an edge."""

    wire: int
    name: str
    rule: str  # the formula for a slope, the rule for a tensor, or the reason if there is no edge
    gradient: str  # the sum so far
    complete: bool = True
    edge: EdgeStep | None = None


@dataclass(frozen=True)
class Steps:
    """Forward through the values, then backward through the gradients."""

    forward: list[ValueStep]
    backward: list[GradientStep]


def narrate(scene: Scene, shown: list[Node], backward: Backward, digits: int = DIGITS) -> Steps:
    """The steps on the wires that are shown, with more than `digits` where a step needs them."""
    leaves_first = sorted(shown, key=lambda wire: wire.op is not None)
    forward = [_value_step(scene, wire, digits) for wire in leaves_first]
    return Steps(forward, _Narrator(scene, shown, backward, digits).steps())


def _operands(scene: Scene, wire: Node) -> list[Node]:
    gate = scene.gates[wire]
    return scene.behind(wire)[0] if len(gate.outputs) > 1 else gate.inputs


def _value_step(scene: Scene, wire: Node, digits: int) -> ValueStep:
    gate, value = scene.gates[wire], summary(wire.raw, digits)
    step = ValueStep(scene.ids[wire], scene.gate_id(gate), scene.names[wire], "", "", value)
    if not wire.op:
        return step
    operands = _operands(scene, wire)
    values = [operand.raw for operand in operands]
    formula = notation.formula(gate, notation.terms(scene, operands, scene.names.__getitem__))
    function = GateFunction(scene, wire, operands)
    if not (function.is_scalar and function.is_small):
        numbers = notation.filled_in(scene, gate, operands)
    else:
        enough = digits_for(wire.raw, function.value, values, digits)
        texts = [number(each, enough or digits) for each in values]
        numbers = notation.formula(gate, texts)
        precise = {scene.ids[x]: t for x, t in zip(operands, texts, strict=True) if x in scene.ids}
        note = reasons.for_a_value(wire.raw, values, numbers) if enough else reasons.ROUND_OFF
        step = replace(step, note=note, precise=precise if enough != digits else {})
    numbers = "" if numbers in (formula, value) else numbers
    return replace(step, formula=formula, numbers=numbers, setting=reasons.for_a_gate(gate))


class _Narrator:
    """Walks back from the output, and keeps the running sum on each wire."""

    def __init__(self, scene: Scene, shown: list[Node], backward: Backward, digits: int) -> None:
        self.scene, self.shown, self.backward, self.digits = scene, shown, backward, digits
        self.visible, self.rule = set(shown), notation.Rules(scene)
        self.cut = {g for g in set(scene.gates.values()) if not self.visible.issuperset(g.outputs)}
        self.sums: dict[Node, Array] = {}
        self.told: list[GradientStep] = []
        self.last: dict[Node, int] = {}  # where in `told` a wire last got a contribution

    def steps(self) -> list[GradientStep]:
        for wire in reversed(self.shown):
            if wire in self.backward.on_path:
                self._settle(wire)
                self._pass_back(wire)
        return self.told

    def _settle(self, wire: Node) -> None:
        """Every use of a wire has had its turn, so its gradient is final."""
        total = summary(self.backward.of(wire), self.digits)
        users, own = self.scene.users[wire], self.scene.gates[wire]
        if wire is not own.outputs[-1]:  # a box may compute its later outputs from this one
            users = [*users, own]
        if wire is self.scene.output:
            why = "the start" if total == "1" else "the upstream given"
        elif wire not in self.backward.reached:
            why = "no gradient gets here"
        elif hidden := sum(gate in self.cut for gate in users):
            why = f"with {counted(hidden, 'edge')} left out here"
        else:
            self.told[self.last[wire]] = replace(self.told[self.last[wire]], complete=True)
            return
        self.told.append(GradientStep(self.scene.ids[wire], self.scene.names[wire], why, total))

    def _pass_back(self, wire: Node) -> None:
        scene, gate = self.scene, self.scene.gates[wire]
        if not (parts := [p for p in self.backward.parts(wire) if p.source in self.visible]):
            return
        operands = _operands(scene, wire)
        named = notation.terms(scene, operands, scene.names.__getitem__)
        places = {operand: i for i, operand in enumerate(operands)}
        formula, function = notation.formula(gate, named), GateFunction(scene, wire, operands)
        given = [Operand(n, x.raw, scene.ids.get(x)) for n, x in zip(named, operands, strict=True)]
        result = Operand(scene.names[wire], wire.raw, scene.ids[wire])
        upstream = self.backward.of(wire)
        for part in parts:
            i = places[part.source] if part.operand is None else part.operand
            rule = self.rule(wire, operands, i, is_slope=part.slope is not None)
            product = upstream, part.slope, part.contribution
            facts = EdgeFacts(function, given, result, i, *product, rule, self.digits)
            self._add(wire, part, formula, facts)

    @np.errstate(all="ignore")
    def _add(self, wire: Node, part: Part, formula: str, facts: EdgeFacts) -> None:
        scene, source, before = self.scene, part.source, self.sums.get(part.source)
        total = part.contribution if before is None else before + part.contribution
        for_sum = for_product = self.digits
        if before is not None and not source.shape:
            terms = before, part.contribution
            for_sum = digits_for(total, operator.add, terms, self.digits) or self.digits
        if part.slope is not None:
            factors = facts.upstream, part.slope
            for_product = digits_for(part.contribution, operator.mul, factors, for_sum) or for_sum
        edge = EdgeStep(
            id=scene.edge_id(source, scene.gates[wire], part.operand),
            gate=scene.gate_id(scene.gates[wire]),
            user=scene.ids[wire],
            user_name=scene.names[wire],
            user_shape=wire.shape,
            formula=formula,
            upstream=summary(facts.upstream, for_product),
            slope="" if part.slope is None else number(part.slope, for_product),
            contribution=summary(part.contribution, for_sum),
            before="" if before is None else summary(before, for_sum),
            shape=source.shape,
            setting=reasons.for_a_gate(scene.gates[wire]),
            question=facts,
        )
        self.sums[source], self.last[source] = total, len(self.told)
        heading = scene.ids[source], scene.names[source], facts.rule
        self.told.append(GradientStep(*heading, summary(total, self.digits), False, edge))
