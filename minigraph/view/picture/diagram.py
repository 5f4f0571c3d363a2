"""Write a scene in DOT, the language of Graphviz.

Each gate is a node in DOT, and so is each wire. As a node, a wire can have its value above its line
and its gradient below. A short edge, the stem, joins a gate to its wire.
"""

from collections.abc import Collection

import graphviz
from rich.cells import cell_len

from ... import __all__ as public_names
from ...core import Gradients, Node
from ...core.textbook import around
from ...core.tracing import Group
from ..derive.names import users_name
from ..derive.wires import LetteredScene
from ..scene.colours import COLOURS, Pen
from ..scene.numerals import MAX_NAME, counted, is_small, one_line
from ..scene.scene import Gate, depth_of
from ..scene.symbols import free_letters, settings, short_formula
from ..scene.window import Window
from . import labels, layout
from .flow import Flow
from .formulas import formulas_of
from .labels import escaped, font

NUMBERS = ("values", "gradients", "shapes")
SHOWABLE = (*NUMBERS, "names", "formulas", "flow", "blanks")

# All text has one size, so that none of it is too small when a picture is scaled to a slide.
FONT = {"fontname": "Arial", "fontsize": "14", "fontcolor": COLOURS["ink"]}
GRAPH = FONT | {"rankdir": "LR", "nodesep": "0.2", "ranksep": "0.2", "pad": "0.1", "margin": "0"}
GATE = FONT | {"style": "filled", "fillcolor": COLOURS["paper"], "color": COLOURS["ink"]}
EDGE = {"color": COLOURS["wire"], "arrowsize": "0.6"}
CIRCLE = {"shape": "circle", "fixedsize": "true", "width": "0.48"}
ROUNDED = {"shape": "box", "style": "rounded,filled", "width": "0.48", "height": "0.48"}
BOX = ROUNDED | {"margin": "0.1,0.06", "color": COLOURS["box"], "fillcolor": COLOURS["box-tint"]}
TEXT = {"shape": "box", "style": "", "penwidth": "0", "margin": "0.04", "width": "0", "height": "0"}
MARKED = {
    "style": "rounded,filled",
    "fillcolor": COLOURS["mark-tint"],
    "color": COLOURS["mark"],
    "penwidth": "2.5",
}
FRAME = {
    "style": "rounded,filled",
    "color": COLOURS["box"],
    "fillcolor": COLOURS["frame-tint"],
    "labeljust": "l",
    "labelloc": "t",
}

PORTS = {2: ("nw", "sw"), 3: ("nw", "w", "sw")}  # operands enter from top to bottom
ANY_ORDER = ("add", "multiply", "maximum", "minimum", "equal", "not_equal")
SUM_SO_FAR = len("-.e-00 + …")  # where paths meet, the page writes this on a wire, plus the digits
MORE_FOR_FORMULAS = 6  # a line of a formula may have so many more characters than one of a range
MAX_ENTERING = 12  # if a graph is shown in part, only so many edges into one gate are drawn
MAX_WITH_HEAT = 60  # in a picture with more wires, heat maps would be too small to read


class Diagram:
    """Writes the wires in a window, and their gates, into a Digraph."""

    def __init__(
        self, scene: LetteredScene, window: Window, show: Collection[str], flow: Flow | None
    ):
        self.scene, self.whole, self.show, self.flow = scene, window.whole, show, flow
        self.shown = dict.fromkeys(window.wires).keys()  # a set that keeps its order
        room, self.shortened = layout.NARROW, set[Node]()
        if self.whole:
            room, self.shortened = layout.fit_to_a_slide(scene)
        has_heat = len(self.shown) <= MAX_WITH_HEAT
        self.arrays = labels.ArrayWriter(scene.digits, has_heat, room, self.flow)
        self.letters = free_letters(scene)
        self.formulas, self.key = formulas_of(scene) if "formulas" in show else ({}, [])
        self.dot = graphviz.Digraph("minigraph", graph_attr=GRAPH, node_attr=GATE, edge_attr=EDGE)
        self.frames: dict[Group | None, graphviz.Digraph] = {None: self.dot}

    def build(self, gradients: Gradients, note: str, remarks: list[str]) -> graphviz.Digraph:
        """Write the whole picture. Its caption has the note on the marked node, and the remarks."""
        gates = dict.fromkeys(self.scene.gates[wire] for wire in self.shown)
        for gate in gates:
            name = self.scene.gate_id(gate)  # Graphviz keeps the nodes of one `group` in line
            self._frame(gate.frame).node(name, id=name, group=name, **self._style(gate))
        for wire in self.shown:
            self._wire(wire, gradients)
        # A subgraph is copied when it is added, so the innermost go first.
        for call in sorted(filter(None, self.frames), key=depth_of, reverse=True):
            self.frames[call.parent].subgraph(self.frames[call])
        for gate in gates:
            self._edges_into(gate)
        if self.whole:
            layout.arrange(self.dot, self.scene)
        self._add_caption(list(gates), note, remarks)
        return self.dot

    def _add_caption(self, gates: list[Gate], note: str, remarks: list[str]) -> None:
        """Add the keys and the texts. They also explain each gate that is not in the manual."""
        steps = (gate for gate in gates if gate.box and self.scene.is_one_gate(gate.box))
        meanings = dict.fromkeys(gate.meaning for gate in steps if gate.name not in public_names)
        width = min(max(60, 10 * len(gates)), 110)
        key = labels.unbroken([f"  {item}  " for item in self.key], "ink", width)
        self.texts = [labels.findable(labels.paragraph(note, "mark", width), "finding"), key]
        self.texts += [labels.paragraph(remark, "grey", width) for remark in [*meanings, *remarks]]
        flow_key = labels.flow_key(*self.flow.key()) if self.flow else ""
        if caption := labels.caption([flow_key, self.arrays.key(), *self.texts]):
            self.dot.graph_attr["label"] = caption

    def for_the_page(self, gradients: Gradients) -> list[str]:
        """More lines of DOT, to follow those of `build`. They show all that the steps refer to."""
        extra, old_key = graphviz.Digraph(), self.arrays.key()
        is_worksheet = "blanks" in self.show
        show = ["names", *(NUMBERS if is_worksheet else self.show)]  # the steps fill it in
        extra.attr(**{"class": " ".join(show)})  # for the page's style and script
        for wire in self.shown:
            has_sums = self.scene.fans_out(wire) and wire in gradients and not wire.shape
            room = self.scene.digits + SUM_SO_FAR if has_sums else 0
            extra.node(self.scene.wire_id(wire), self._label(wire, gradients, show, room))
        key = self.arrays.key()
        if self.flow or key != old_key:  # the page has the key to the flow outside its picture
            extra.attr(label=labels.caption([key, *self.texts]))
        return list(extra.body)

    def _style(self, gate: Gate) -> dict[str, str]:
        """The attributes of a gate's node in DOT."""
        keywords = settings(gate)
        if gate.node.op is None:
            style = {**TEXT, "label": f"<{self._leaf_name(gate.node)}>"}
        elif gate.box is None:
            style = _round(short_formula(self.scene, gate, self.letters), keywords)
        elif self.scene.is_one_gate(gate.box):
            first_word, _, rest = gate.name.partition("_")
            style = _round(first_word, rest or keywords)
        else:
            style = {**BOX, "label": _two_lines(gate.name, keywords)}
        if gate.node is self.scene.marked:
            style |= MARKED
        return style

    def _leaf_name(self, leaf: Node) -> str:
        """The name of a leaf. That of a variable is bold."""
        name = escaped(users_name(leaf) or self.scene.names[leaf])
        return f"<B>{name}</B>" if leaf.is_variable else name

    def _label(self, wire: Node, gradients: Gradients, show: Collection[str], room: int = 0) -> str:
        """The label of a wire, with room for at least so many characters."""
        above = below = ""
        in_full = is_small(wire.raw) and wire not in self.shortened
        if "blanks" in show:  # a worksheet gives the inputs, and blanks for the rest
            if wire in gradients:
                below = labels.blank(wire.raw, "gradient", in_full)
            if wire.op:
                above = labels.blank(wire.raw, "value", in_full)
            else:
                show = [*show, "values", "shapes"]
        if "values" in show:
            colour = "grey" if self.scene.forms.is_stale(wire) else "value"
            above = self.arrays.write(wire.raw, colour, in_full)
        if "gradients" in show and wire in gradients:
            below = self.arrays.write(gradients[wire], "gradient", in_full)
        if wire in self.formulas:
            formula = labels.formula(self.formulas[wire], self.arrays.room + MORE_FOR_FORMULAS)
            below = labels.stacked(below, formula)
        headings, pen = self._headings(wire, show), self._pen(self.scene.wire_id(wire))
        return labels.wire(self.scene.ids[wire], headings, above, below, pen, room)

    def _pen(self, name: str) -> Pen:
        """The colour and the width of the wire or the edge with some ID."""
        return self.flow.pen(self.flow.sizes.get(name, 0)) if self.flow else (COLOURS["wire"], 1)

    def _stroke(self, name: str) -> dict[str, str]:
        """The pen as attributes of an edge. A wide edge has no arrowhead, which would be huge."""
        colour, width = self._pen(name)
        return {"color": colour, "penwidth": str(width), "dir": "none"} if self.flow else {}

    def _headings(self, wire: Node, show: Collection[str]) -> list[str]:
        """The lines above a wire's value: a guard's purpose, the name and the shape."""
        name, given = self.scene.names[wire], users_name(wire)
        has_names = "names" in show or "formulas" in show
        headings = []
        if purpose := self.scene.gates[wire].purpose:
            headings.append(labels.paragraph(purpose, "box", 14))
        if wire.op and given:
            headings.append(f"<B>{escaped(name if has_names else given)}</B>")
        elif has_names and (wire.op or given not in ("", name)):  # a leaf's gate has its name
            headings.append(font(name))
        if wire.shape and "shapes" in show:
            headings.append(font(str(wire.shape), "grey"))
        return headings

    def _wire(self, wire: Node, gradients: Gradients) -> None:
        """Add a wire, and the stem that joins it to its gate."""
        gate, i = self.scene.gates[wire], self.scene.ids[wire]
        name, gate_name = self.scene.wire_id(wire), self.scene.gate_id(gate)
        frame, label = self._frame(gate.frame), self._label(wire, gradients, self.show)
        frame.node(name, label, id=name, group=gate_name, shape="plain", style="")
        frame.edge(
            gate_name, f"{name}:line:w", id=f"stem{i}", arrowhead="none", **self._stroke(name)
        )
        hidden = [user for user in self.scene.users[wire] if self.shown.isdisjoint(user.outputs)]
        if hidden:
            stub = self._stub(f"after{i}", len(hidden), "use")
            self.dot.edge(f"{name}:line:e", stub, style="dotted")

    def _stub(self, name: str, count: int, noun: str) -> str:
        """Add a node that stands for what is left out, such as "3 more uses". Return its name."""
        self.dot.node(name, f"<{font(counted(count, f'more {noun}'), 'grey')}>", **TEXT)
        return name

    def _edges_into(self, gate: Gate) -> None:
        """Add the edges that enter a gate, and a stub for those that are left out."""
        name, sources = self.scene.gate_id(gate), self.scene.sources(gate)
        drawn = [i for i, source in enumerate(gate.inputs) if source in self.shown]
        if not self.whole:
            drawn = drawn[:MAX_ENTERING]
        hidden = len(sources) - len(drawn)
        ports = () if hidden else _ports(gate, sources)
        for place, i in enumerate(drawn):
            end = f"{name}:{ports[place]}" if ports else name
            self._edge(gate, i, end, is_only=len(drawn) == 1)
        if hidden:
            self.dot.edge(self._stub(f"before{name}", hidden, "input"), name, style="dotted")

    def _edge(self, gate: Gate, i: int, end: str, is_only: bool) -> None:
        """Add the edge that goes from the wire of input i into its gate.

        The edge is dashed if that input could have a gradient, but the gate passes none to it.

        Args:
            gate: The gate that the edge enters.
            i: The position of the input in `gate.inputs`.
            end: The gate's name in DOT. It may end in the place to enter, such as ":nw" (top left).
            is_only: Whether this is the only input of the gate that is drawn.
        """
        source = gate.inputs[i]
        name = self.scene.edge_id(source, gate, i)
        style = self._stroke(name)
        can_have_gradient = (source.op or source.is_variable) and source.dtype.kind == "f"
        if can_have_gradient and source not in gate.takes_gradient:
            style["style"] = "dashed"
        if not self.scene.fans_out(source) and (source.op or is_only):
            style["weight"] = "4"  # Graphviz draws a heavier edge straighter
        self.dot.edge(f"{self.scene.wire_id(source)}:line:e", end, id=name, **style)

    def _frame(self, group: Group | None) -> graphviz.Digraph:
        """The subgraph for an opened composite. It is made on first use, with those around it."""
        for call in around(group):
            if call not in self.frames:
                title = labels.paragraph(one_line(call.name), "box", MAX_NAME, "LEFT")
                title += labels.paragraph(self.scene.forms.remark(call), "grey", 32, "LEFT")
                style = {**FRAME, "label": f"<{title or font('')}>"}
                self.frames[call] = graphviz.Digraph(f"cluster{len(self.frames)}", graph_attr=style)
        return self.frames[group]


def _round(text: str, second_line: str) -> dict[str, str]:
    """The attributes of a round gate. A long text gets a box with round corners, to save room."""
    if cell_len(text) <= 3 and not second_line:
        return {**CIRCLE, "fontsize": "18" if len(text) == 1 else "14", "label": escaped(text)}
    return {**ROUNDED, "margin": "0.05,0.04", "label": _two_lines(text, second_line)}


def _two_lines(text: str, second_line: str) -> str:
    """The label of a gate. Its second line may be empty."""
    label = font(text)
    if second_line:
        label += f"<BR/>{font(second_line, 'grey')}"
    return f"<{label}>"


def _ports(gate: Gate, sources: list[Node]) -> tuple[str, ...]:
    """The places where some wires enter a gate. There are none if Graphviz may choose.

    They are fixed if the order of the operands matters, or if one wire is two of the operands.
    """
    are_distinct = len(set(sources)) == len(sources)
    if gate.box or (are_distinct and gate.op in ANY_ORDER):
        return ()
    return PORTS.get(len(sources), ())
