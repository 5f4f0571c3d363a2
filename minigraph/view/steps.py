"""The two passes as a list of steps in writing, for the page and the table to show."""

from collections import Counter
from dataclasses import dataclass, field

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
    name: str
    formula: str
    numbers: str  # the formula with the values filled in, or the shapes
    value: str


@dataclass(frozen=True)
class GradientStep:
    """A wire's gradient grows by one edge's contribution, or is settled for the reason `rule`."""

    wire: int
    name: str
    rule: str
    gradient: str  # the sum so far
    complete: bool = True
    edge: "Edge | None" = None


@dataclass(frozen=True)
class Edge:
    """upstream × slope = contribution, from the wire `user`. Tensors have no slope to show."""

    id: str
    user: int
    user_name: str
    formula: str
    upstream: str
    slope: str
    contribution: str
    before: str  # the sum of the earlier contributions, where paths meet
    exact: str  # a scalar contribution in full, for the quiz
    shape: tuple[int, ...]


@dataclass
class Steps:
    """Forward through the values, then backward through the gradients."""

    forward: list[ValueStep] = field(default_factory=list)
    backward: list[GradientStep] = field(default_factory=list)


def edge_id(scene: Scene, source: Node, gate: Gate, operand: int | None) -> str:
    """What the picture calls an edge. A primitive may use one source as several operands."""
    which = f"s{scene.ids[source]}" if gate.box else operand
    return f"edge{scene.ids[gate.outputs[0]]}_{which}"


def narrate(scene: Scene, shown: list[Node], backward: Backward) -> Steps:
    """The steps on the wires that are shown."""
    leaves_first = sorted(shown, key=lambda wire: wire.op is not None)
    forward = [_value_step(scene, wire) for wire in leaves_first]
    return Steps(forward, _Narrator(scene, shown, backward).steps())


def _operands(scene: Scene, wire: Node) -> list[Node]:
    gate = scene.gates[wire]
    return scene.behind(wire)[0] if len(gate.outputs) > 1 else gate.inputs


def _named(scene: Scene, operands: list[Node]) -> list[str]:
    return notation.terms(scene, operands, scene.names.__getitem__)


def _value_step(scene: Scene, wire: Node) -> ValueStep:
    formula = numbers = ""
    if wire.op:
        gate, operands = scene.gates[wire], _operands(scene, wire)
        formula = notation.formula(gate, _named(scene, operands))
        filled = notation.terms(
            scene, operands, lambda node: str(node.shape or number(node._value))
        )
        numbers = notation.formula(gate, filled)
    return ValueStep(scene.ids[wire], scene.names[wire], formula, numbers, summary(wire._value))


class _Narrator:
    """Walks back from the output, and keeps the running sum on each wire."""

    def __init__(self, scene: Scene, shown: list[Node], backward: Backward) -> None:
        self.scene, self.shown, self.backward = scene, shown, backward
        self.visible = set(shown)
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
        total, gates = self.backward.of(wire), self.scene.users[wire]
        unseen = {gate: not self.visible.issuperset(gate.outputs) for gate in gates}
        if wire is self.scene.output:
            is_one = not wire.shape and total == 1
            why = "its slope with respect to itself" if is_one else "the upstream from backward()"
        elif wire not in self.backward.reached:
            why = "no path carries a gradient here"
        elif hidden := Counter(unseen[gate] for gate in gates)[True]:
            why = f"with {counted(hidden, 'edge')} from the part left out"
        elif wire in self.last:
            step = self.told[self.last[wire]]
            self.told[self.last[wire]] = GradientStep(**vars(step) | {"complete": True})
            self.sums.pop(wire)
            return
        else:
            why = "from the part left out"
        name = self.scene.names[wire]
        self.told.append(GradientStep(self.scene.ids[wire], name, why, summary(total)))

    def _pass_back(self, wire: Node) -> None:
        parts = [part for part in self.backward.parts(wire) if part.source in self.visible]
        operands = _operands(self.scene, wire) if parts else []
        named = _named(self.scene, operands)
        places = {operand: i for i, operand in enumerate(operands)}
        for part in parts:
            i = places[part.source] if part.operand is None else part.operand
            self._add(wire, part, self._rule(wire, part, i, named), named)

    def _rule(self, wire: Node, part: Part, i: int, named: list[str]) -> str:
        gate, out = self.scene.gates[wire], self.scene.names[wire]
        if len(gate.outputs) > 1:
            return f"upstream, back through {notation.op_name(gate)}"
        return notation.rule(gate, i, named, wire, out)

    @np.errstate(all="ignore")
    def _add(self, wire: Node, part: Part, rule: str, named: list[str]) -> None:
        scene, source, gate = self.scene, part.source, self.scene.gates[wire]
        before = self.sums.get(source)
        self.sums[source] = part.contribution if before is None else before + part.contribution
        edge = Edge(
            id=edge_id(scene, source, gate, part.operand),
            user=scene.ids[wire],
            user_name=scene.names[wire],
            formula=notation.formula(gate, named),
            upstream=summary(self.backward.of(wire)),
            slope="" if part.slope is None else number(part.slope),
            contribution=summary(part.contribution),
            before="" if before is None else summary(before),
            exact="" if source.shape else repr(float(part.contribution.item())),
            shape=source.shape,
        )
        self.last[source] = len(self.told)
        so_far = summary(self.sums[source])
        self.told.append(
            GradientStep(scene.ids[source], scene.names[source], rule, so_far, False, edge)
        )
