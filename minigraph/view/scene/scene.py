"""What a view shows of a graph: gates, and the wires that carry their results.

A gate is a leaf, a primitive, or a box. A box is a folded composite, such as a sigmoid that is
drawn as one gate. An opened composite is a frame around several gates.

Every node becomes a wire, with two exceptions. The nodes inside a box are hidden, and a plain
number is written into its gate, as in "+1". A frame shows the composite's textbook formula, so the
wires may be copies of the user's nodes.
"""

import functools
import inspect
import math
import operator
from collections import defaultdict
from dataclasses import dataclass, field

from ...core import Kind, Node
from ...core.graph import downstream
from ...core.textbook import around
from ...core.tracing import Group, behind
from .forms import Forms
from .numerals import DIGITS, one_line

MAX_WRITTEN_IN = 3  # a gate with more inputs has no room for its plain numbers


@dataclass(eq=False)
class Gate:
    """A leaf, a primitive, or a folded composite.

    Attributes:
        box: The call of the composite, if the gate is a folded one.
        frame: The call of the opened composite in which the gate stands, if there is one.
        inputs: The operands, with the plain numbers that are written into the gate.
        outputs: The wires that leave the gate. Only a box can have more than one.
        takes_gradient: The inputs to which the gate passes a gradient.
        purpose: What the gate is for, if it is a guard against overflow.
    """

    box: Group | None
    frame: Group | None
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)
    takes_gradient: set[Node] = field(default_factory=set)
    purpose: str = ""

    @property
    def node(self) -> Node:
        """The first wire that leaves the gate."""
        return self.outputs[0]

    @property
    def last(self) -> Node:
        """The last wire that leaves the gate."""
        return self.outputs[-1]

    @property
    def name(self) -> str:
        """The name of the composite or the primitive. A leaf has none."""
        maker = self.box or self.node.op
        return one_line(maker.name) if maker else ""

    @property
    def op(self) -> str:
        """The name of the primitive, if the gate is one of the library's. It is empty otherwise."""
        return "" if self.box else op_name(self.node)

    @property
    def meaning(self) -> str:
        """What a box does, from the first line of the composite's docstring."""
        docstring = inspect.getdoc(self.box.function) if self.box else None
        if not docstring:
            return ""
        first_line, *_ = docstring.replace("`", "").splitlines()
        return one_line(f"{self.name}: {first_line}")


class Scene:
    """The gates and wires of the graph of `output`.

    Composites are opened to `expand` levels. Those around the `marked` node are always opened.
    A scene that `is_symbolic` shows no numbers, so it does not matter if a formula would overflow.

    Attributes:
        order: All the nodes, oldest first, with those that are hidden.
        gates: For each wire, the gate that it leaves. The oldest wire is first.
        users: For each wire, the gates that it enters. A gate is listed once for each edge.
        ids: The number of each wire.
        names: A name for each wire. No two are the same. `derive.wires` fills them in.
    """

    def __init__(
        self,
        output: Node,
        expand: bool | int,
        marked: Node | None = None,
        guards: bool = False,
        digits: int = DIGITS,
        is_symbolic: bool = False,
    ) -> None:
        if digits not in range(1, 18):
            raise ValueError(f"digits must be a whole number from 1 to 17, not {digits!r}")
        if not hasattr(expand, "__index__") or operator.index(expand) < 0:
            raise ValueError(f"expand must be True, False or a number of levels, not {expand!r}")
        self.digits = int(digits)
        self._levels = math.inf if expand is True else expand
        self._opened = set(around(marked.group)) if marked is not None and marked.op else set()
        self._box_around = functools.cache(self._outermost_folded)
        self.forms = Forms(output, self._is_open, marked, guards, self.digits, is_symbolic)
        self.output = self.forms.shown(output)
        self.marked = None if marked is None else self.forms.shown(marked)
        self.order = self.output.history()
        self.gates: dict[Node, Gate] = {}
        self.users: dict[Node, list[Gate]] = defaultdict(list)
        self._connect(self._wires())
        self.ids = {wire: i for i, wire in enumerate(self.gates)}
        self.names: dict[Node, str] = {}

    def box_of(self, node: Node) -> Group | None:
        """The outermost folded composite around a node. A variable or a named leaf is in no box."""
        if node.group is None or (node.op is None and not _is_anonymous(node)):
            return None
        return self._box_around(node.group)

    def _outermost_folded(self, group: Group) -> Group | None:
        folded = None
        for call in around(group):  # from the inside out
            if self.is_one_gate(call) or not self._is_open(call):
                folded = call
        return folded

    def _is_open(self, call: Group) -> bool:
        return call in self._opened or depth_of(call) <= self._levels

    def is_one_gate(self, call: Group) -> bool:
        """Whether a call is a single step of a textbook formula, as mean is in a cross-entropy."""
        return call.textbook is None and self.forms.is_textbook(call.parent)

    def is_in_formula(self, node: Node) -> bool:
        """Whether a node is a step of a textbook formula that is shown, or part of such a step."""
        calls = (call for call in around(node.group) if call.textbook)
        return self.forms.is_textbook(next(calls, None))

    def _wires(self) -> set[Node]:
        """The nodes that are shown as wires."""
        wires = {self.output} if self.marked is None else {self.output, self.marked}
        for node in self.order:
            box = self.box_of(node)
            for source in node.inputs:
                if box:
                    is_hidden = self.box_of(source) is box
                else:
                    is_plain_number = _is_anonymous(source) and not source.shape
                    is_hidden = is_plain_number and len(node.inputs) <= MAX_WRITTEN_IN
                if not is_hidden:
                    wires.add(source)
        return wires

    def _connect(self, wires: set[Node]) -> None:
        """Make the gates, and fill in `gates` and `users`."""
        boxes: dict[Group, Gate] = {}
        for node in self.order:
            box = self.box_of(node)
            if node.op is None:  # only a composite's own constants stand in its frame
                gate = Gate(None, node.group if _is_anonymous(node) and box is None else None)
            elif box:
                gate = boxes.setdefault(box, Gate(box, box.parent))
            else:
                gate = Gate(None, node.group, purpose=self.forms.purpose(node))
            self._connect_inputs(node, gate)
            if node in wires:
                gate.outputs.append(node)
                self.gates[node] = gate
        # We do not know the order of a call's arguments, but data is usually last.
        for gate in boxes.values():
            gate.inputs.sort(key=_is_constant)

    def _connect_inputs(self, node: Node, gate: Gate) -> None:
        """Add edges from the inputs of a node to the gate that the node belongs to.

        A primitive has an edge for each operand, so x × x has two. A box has one for each wire.
        """
        for i, source in enumerate(node.inputs):
            if gate.box and self.gates.get(source) in (None, gate):  # it is inside the same box
                continue
            users = self.users[source]
            if gate.box is None or users[-1:] != [gate]:
                gate.inputs.append(source)
                users.append(gate)
            if node.passes_gradient_to(i):
                gate.takes_gradient.add(source)

    def sources(self, gate: Gate) -> list[Node]:
        """The wires that enter a gate."""
        return [source for source in gate.inputs if source in self.gates]

    def fans_out(self, wire: Node) -> bool:
        """Whether more than one edge leaves a wire."""
        return len(self.users[wire]) > 1

    def wire_id(self, wire: Node) -> str:
        """What the picture and the page call a wire."""
        return f"wire{self.ids[wire]}"

    def gate_id(self, gate: Gate) -> str:
        """What the picture and the page call a gate. It has the number of its first wire."""
        return f"gate{self.ids[gate.node]}"

    def edge_id(self, source: Node, gate: Gate, operand: int) -> str:
        """What the picture and the page call the edge from a wire into a gate."""
        start = f"s{self.ids[source]}" if gate.box else operand  # x × x has two edges from x
        return f"edge{self.ids[gate.node]}_{start}"

    def behind(self, wire: Node) -> tuple[list[Node], list[Node]]:
        """For an output of a box: the wires that it is computed from, and the nodes that do it."""

        def is_source(node: Node) -> bool:
            return node is not wire and node in self.gates

        nodes = sorted(behind(wire, True, stop_at=is_source), key=operator.attrgetter("born"))
        return list(filter(is_source, nodes)), [x for x in nodes if not is_source(x)]

    def wire_for(self, node: Node) -> Node:
        """The wire of one of the user's nodes. For a hidden node, it is the next wire after it."""
        shown = self.forms.shown(node)
        later = (each for each in (shown, *downstream(self.order, [shown])) if each in self.gates)
        return next(later, self.output)


def depth_of(call: Group) -> int:
    """The level of a composite's call. It is 1 for a call that is inside no other."""
    return len(list(around(call)))


def _is_constant(node: Node) -> bool:
    return node.op is None and not node.is_variable


def _is_anonymous(node: Node) -> bool:
    """Whether a node is a constant that has no name."""
    return _is_constant(node) and not node.name


def op_name(node: Node) -> str:
    """The name of a node's op, if that is one of the library's.

    It is empty for a leaf, and for a user's primitive, which may be called "exp" and do anything.
    """
    if node.op is None or node.op.kind is Kind.CUSTOM:
        return ""
    return node.op.name


def given_name(node: Node) -> str:
    """The name that the user gave to a node. It is empty if there is none."""
    return "" if node.name is None else one_line(node.name)


def require_nodes(output: object, verb: str, **others: object) -> None:
    """Raise unless `output` is a node, and each of `others` is None or a node in its graph."""
    output = _checked(f"what is {verb}", output)
    for role, other in others.items():
        if other is None:
            continue
        node = _checked(role, other)
        if node not in output.nodes():
            raise ValueError(f"{role} is {node.label}, which is not in the graph of {output.label}")


def _checked(role: str, node: object) -> Node:
    if not isinstance(node, Node):
        raise TypeError(
            f"{role} must be a node, and is of type {type(node).__name__}: compute it from an "
            "mg.variable, and pass the node itself, not its .value or its name"
        )
    return node
