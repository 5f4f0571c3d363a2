"""The two passes as a list of steps in writing, for the page and the table to show."""

from dataclasses import dataclass, replace

import numpy as np

from ..core import Array, Node
from . import notation
from .gradients import Backward, Part
from .numerals import counted, number, summary
from .scene import Gate, Scene


@dataclass(frozen=True)
class ValueStep:
    """A wire gets its value. A leaf has no formula."""

    wire: int
    gate: int
    name: str
    formula: str
    numbers: str  # the formula with the values filled in, or the shapes
    value: str


@dataclass(frozen=True)
class Edge:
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
    exact: str  # a scalar contribution with all its digits, for the quiz


@dataclass(frozen=True)
class GradientStep:
    """A wire's gradient grows by one edge's contribution, or is settled without an edge."""

    wire: int
    name: str
    rule: str  # the formula for a slope, the rule for a tensor, or the reason if there is no edge
    gradient: str  # the sum so far
    complete: bool = True
    edge: Edge | None = None


@dataclass(frozen=True)
class Steps:
    """Forward through the values, then backward through the gradients."""

    forward: list[ValueStep]
    backward: list[GradientStep]


def narrate(scene: Scene, shown: list[Node], backward: Backward) -> Steps:
    """The steps on the wires that are shown."""
    leaves_first = sorted(shown, key=lambda wire: wire.op is not None)
    forward = [_value_step(scene, wire) for wire in leaves_first]
    return Steps(forward, _Narrator(scene, shown, backward).steps())


def _operands(scene: Scene, wire: Node) -> list[Node]:
    gate = scene.gates[wire]
    return scene.behind(wire)[0] if len(gate.outputs) > 1 else gate.inputs


def _value_step(scene: Scene, wire: Node) -> ValueStep:
    gate, value = scene.gates[wire], summary(wire.raw)
    formula = numbers = ""
    if wire.op:
        operands = _operands(scene, wire)
        formula = notation.formula(gate, notation.terms(scene, operands, scene.names.__getitem__))
        numbers = notation.filled_in(scene, gate, operands)
    numbers = "" if numbers in (formula, value) else numbers
    return ValueStep(
        scene.ids[wire], scene.gate_id(gate), scene.names[wire], formula, numbers, value
    )


class _Narrator:
    """Walks back from the output, and keeps the running sum on each wire."""

    def __init__(self, scene: Scene, shown: list[Node], backward: Backward) -> None:
        self.scene, self.shown, self.backward = scene, shown, backward
        self.visible = set(shown)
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
        total = summary(self.backward.of(wire))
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
        formula, upstream = notation.formula(gate, named), summary(self.backward.of(wire))
        for part in parts:
            i = places[part.source] if part.operand is None else part.operand
            self._add(wire, part, self._rule(gate, wire, part, i, named), formula, upstream)

    def _rule(self, gate: Gate, wire: Node, part: Part, i: int, named: list[str]) -> str:
        out = self.scene.names[wire]
        if part.slope is not None:
            return notation.slope(gate, i, named, out) or f"slope of {notation.op_name(gate)}"
        return notation.rule(gate, i, named, wire, out)

    @np.errstate(all="ignore")
    def _add(self, wire: Node, part: Part, rule: str, formula: str, upstream: str) -> None:
        scene, source = self.scene, part.source
        contribution = total = summary(part.contribution)
        if source in self.last:
            self.sums[source] = self.sums[source] + part.contribution
            total = summary(self.sums[source])
        else:
            self.sums[source] = part.contribution
        edge = Edge(
            id=scene.edge_id(source, scene.gates[wire], part.operand),
            gate=scene.gate_id(scene.gates[wire]),
            user=scene.ids[wire],
            user_name=scene.names[wire],
            user_shape=wire.shape,
            formula=formula,
            upstream=upstream,
            slope="" if part.slope is None else number(part.slope),
            contribution=contribution,
            before=self.told[self.last[source]].gradient if source in self.last else "",
            shape=source.shape,
            exact="" if source.shape else repr(float(part.contribution.item())),
        )
        self.last[source] = len(self.told)
        step = GradientStep(scene.ids[source], scene.names[source], rule, total, False, edge)
        self.told.append(step)
