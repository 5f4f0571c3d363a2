"""What a view shows of a graph: gates, and the wires that carry their results.

A gate is a leaf, a primitive, or a folded composite. Every node becomes a wire, except those
inside a folded composite and the plain numbers that are written into their gates. An opened
composite shows its textbook formula, so the wires may be copies of the user's nodes.
"""

import inspect
import math
import operator
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...core import Node, in_order
from ...core.graph import downstream
from ...core.textbook import around
from ...core.tracing import Group, behind
from .forms import Forms
from .numerals import DIGITS, one_line

MAX_WRITTEN_IN = 3  # a gate with more inputs has no room for its plain numbers


@dataclass(eq=False)
class Gate:
    """A leaf, a primitive, or the folded composite `box`. It stands in the open `frame`."""

    box: Group | None
    frame: Group | None
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)
    takes_gradient: set[Node] = field(default_factory=set)  # the inputs that have a rule
    purpose: str = ""  # of a guard, in a few words

    @property
    def name(self) -> str:
        """The name of the composite or the primitive."""
        maker = self.box or self.outputs[0].op
        return one_line(maker.name) if maker else ""

    @property
    def meaning(self) -> str:
        """What a composite does, in the first line of its docstring."""
        lines = (self.box and inspect.getdoc(self.box.function)) or ""
        return lines and one_line(f"{self.name}: {lines.splitlines()[0].replace('`', '')}")


def is_anonymous(node: Node) -> bool:
    """Whether this is a constant without a name."""
    return node.op is None and not node.is_variable and not node.name


class Scene:
    """The graph of `output`, with composites open to `expand` levels, and around `marked`."""

    def __init__(
        self,
        output: Node,
        expand: bool | int,
        marked: Node | None = None,
        guards: bool = False,
        digits: int = DIGITS,
    ) -> None:
        if digits not in range(1, 18):
            raise ValueError(f"digits must be a whole number from 1 to 17, not {digits!r}")
        if not hasattr(expand, "__index__") or operator.index(expand) < 0:
            raise ValueError(f"expand must be True, False or a number of levels, not {expand!r}")
        self.digits, self._levels = int(digits), math.inf if expand is True else expand
        self._opened = set(around(marked.group)) if marked is not None and marked.op else set()
        self.forms = Forms(output, self._is_open, marked, guards, self.digits)
        self.output = self.forms.shown(output)
        self.marked = None if marked is None else self.forms.shown(marked)
        self.order = self.forms.real_order if self.output is output else in_order([self.output])
        self._boxes: dict[Group | None, Group | None] = {}
        self.gates: dict[Node, Gate] = {}  # for each wire, oldest first, the gate that feeds it
        self.users: dict[Node, list[Gate]] = defaultdict(list)  # once for each edge
        self._connect(self._wires())
        self.ids = {wire: i for i, wire in enumerate(self.gates)}
        self.names = self._names()

    def box_of(self, node: Node) -> Group | None:
        """The outermost folded composite around a node. Named leaves and variables stay out."""
        if node.group is None or (node.op is None and not is_anonymous(node)):
            return None
        if node.group not in self._boxes:
            calls = reversed(list(around(node.group)))
            folded = (call for call in calls if self.is_one_gate(call) or not self._is_open(call))
            self._boxes[node.group] = next(folded, None)
        return self._boxes[node.group]

    def _is_open(self, call: Group) -> bool:
        return call in self._opened or len(list(around(call))) <= self._levels

    def is_one_gate(self, call: Group) -> bool:
        """Whether a call is a single step of a textbook formula, as mean is of cross-entropy."""
        return call.textbook is None and self.forms.is_textbook(call.parent)

    def _wires(self) -> set[Node]:
        wires = {self.output} if self.marked is None else {self.output, self.marked}
        for node in self.order:
            box = self.box_of(node)
            has_room = box is None and len(node.inputs) <= MAX_WRITTEN_IN
            for source in node.inputs:
                inside = box is not None and self.box_of(source) is box
                if not (inside or (has_room and is_anonymous(source) and not source.shape)):
                    wires.add(source)
        return wires

    def _connect(self, wires: set[Node]) -> None:
        boxes: dict[Group, Gate] = {}
        for node in self.order:
            if node.op is None:
                if node in wires:  # only a composite's own constants stand in its frame
                    own = is_anonymous(node) and self.box_of(node) is None
                    self.gates[node] = Gate(None, node.group if own else None, outputs=[node])
                continue
            box = self.box_of(node)
            gate = boxes.setdefault(box, Gate(box, box.parent)) if box else Gate(None, node.group)
            for i, source in enumerate(node.inputs):
                if box is None or (source in wires and self.gates[source] is not gate):
                    self._plug(source, gate, node.passes_gradient_to(i))
            if node in wires:
                gate.outputs.append(node)
                gate.purpose = "" if box or node.group is None else self.forms.purpose(node)
                self.gates[node] = gate
        for gate in boxes.values():  # the order of the call is not recorded, but data comes last
            gate.inputs.sort(key=lambda source: source.op is None and not source.is_variable)

    def _plug(self, source: Node, gate: Gate, has_rule: bool) -> None:
        """A primitive has an edge for each operand, so x × x has two; a box has one per source."""
        if gate.box is None or self.users[source][-1:] != [gate]:
            gate.inputs.append(source)
            self.users[source].append(gate)
        if has_rule:
            gate.takes_gradient.add(source)

    def _names(self) -> dict[Node, str]:
        """A distinct name for each wire, for the steps to refer to."""
        given = {wire: given_name(wire) for wire in self.gates}
        taken, counts, names = set(given.values()), Counter[str](), {}
        for wire, name in given.items():
            if not name and wire is self.output and wire.op and "out" not in taken:
                name = "out"
            stem = f"{name}#" if name else "v" if wire.op else "p" if wire.is_variable else "c"
            counts[stem] += 1
            if not name or counts[stem] > 1:
                while (name := f"{stem}{counts[stem]}") in taken:
                    counts[stem] += 1
            names[wire] = name
        return names

    def sources(self, gate: Gate) -> list[Node]:
        """The wires that enter a gate."""
        return [source for source in gate.inputs if source in self.gates]

    def gate_id(self, gate: Gate) -> int:
        """A gate has the number of its first wire."""
        return self.ids[gate.outputs[0]]

    def edge_id(self, source: Node, gate: Gate, operand: int) -> str:
        """What the picture calls an edge. A primitive may use one source as several operands."""
        return f"edge{self.gate_id(gate)}_{f's{self.ids[source]}' if gate.box else operand}"

    def behind(self, wire: Node) -> tuple[list[Node], list[Node]]:
        """The wires that a box computes one of its outputs from, and the nodes in between."""
        found = behind(wire, True, lambda x: x is not wire and x in self.gates)
        *earlier, _ = nodes = sorted(found, key=operator.attrgetter("born"))
        wires = [x for x in earlier if x in self.gates]
        return wires, [x for x in nodes if x is wire or x not in self.gates]

    def wire_for(self, node: Node) -> Node:
        """The wire of one of the user's nodes, or else the first that is computed from it."""
        shown = self.forms.shown(node)
        later = (each for each in (shown, *downstream(self.order, [shown])) if each in self.gates)
        return next(later, self.output)


def given_name(node: Node) -> str:
    """The name that the user gave, or nothing."""
    return "" if node.name is None else one_line(node.name)


def require_nodes(output: object, verb: str, **others: object) -> None:
    """Refuse an `output` that is not a node, and any of `others` that it was not computed from."""
    given = {role: node for role, node in others.items() if node is not None}
    for role, node in {f"what is {verb}": output, **given}.items():
        if not isinstance(node, Node):
            raise TypeError(
                f"{role} must be a node, and is of type {type(node).__name__}: compute it from an "
                "mg.variable, and pass the node itself, not its .value or its name"
            )
        if isinstance(output, Node) and node is not output and node not in output.nodes():
            raise ValueError(f"{role} is {node.label}, which is not in the graph of {output.label}")
