"""A scene as DOT. A wire is a node of its own there, which is how it gets text on both sides."""

import copy

import graphviz
from rich.cells import cell_len

from ...core import Node
from ...core.textbook import around
from ...core.tracing import Group
from ..scene.gradients import Backward
from ..scene.numerals import MAX_NAME, counted, is_small, one_line
from ..scene.scene import Gate, Scene, given_name
from ..scene.window import Window, columns, span
from . import faces, labels, layout
from .labels import COLOURS, escaped, font

SHOWABLE = ("values", "gradients", "shapes", "names")

# All text has one size, so that none of it is too small when a picture is scaled to a slide.
FONT = {"fontname": "Arial", "fontsize": "14", "fontcolor": COLOURS["ink"]}
GRAPH = FONT | {"rankdir": "LR", "nodesep": "0.2", "pad": "0.1", "margin": "0"}
GATE = FONT | {"style": "filled", "fillcolor": COLOURS["paper"], "color": COLOURS["ink"]}
EDGE = {"color": COLOURS["wire"], "arrowsize": "0.6"}
BARE = {"shape": "plain", "style": ""}
TEXT = {"shape": "box", "style": "", "penwidth": "0", "margin": "0.04", "width": "0", "height": "0"}
MARKED = {"style": "rounded,filled", "fillcolor": COLOURS["mark-tint"], "color": COLOURS["mark"]}
FRAME = {"style": "rounded,filled", "color": COLOURS["box"], "fillcolor": COLOURS["frame-tint"]}
FRAME |= {"labeljust": "l", "labelloc": "t", "margin": "8"}

PORTS = {2: ("nw", "sw"), 3: ("nw", "w", "sw")}  # operands enter from top to bottom
ANY_ORDER = ("add", "multiply", "maximum", "minimum", "equal", "not_equal")
LONG = 14  # columns
MAX_ENTERING = 12  # edges of one gate, in a graph that is shown in part
MAX_WITH_HEAT = 60  # wires: in a bigger picture heat maps are too small to read


class Diagram:
    """Writes the wires in a window, and their gates, into a Digraph."""

    def __init__(self, scene: Scene, window: Window, show: frozenset[str], digits: int) -> None:
        self.scene, self.whole, self.show = scene, window.whole, show
        self.shown, self.visible = window.wires, set(window.wires)
        self.gates = list(dict.fromkeys(scene.gates[wire] for wire in self.shown))
        room, self.abridged = (
            layout.fit_to_a_slide(scene, digits) if self.whole else (layout.NARROW, set())
        )
        self.amounts = labels.Amounts(digits, len(self.shown) <= MAX_WITH_HEAT, room)
        self.texts: list[str] = []  # of the caption
        self.letters = faces.free_letters(scene)
        self.dot = graphviz.Digraph("minigraph", graph_attr=GRAPH, node_attr=GATE, edge_attr=EDGE)
        self.frames: dict[Group | None, graphviz.Digraph] = {None: self.dot}

    def build(self, backward: Backward | None, note: str, remarks: list[str]) -> graphviz.Digraph:
        """The whole picture, with a note on the marked node and any remarks as its caption."""
        for gate in self.gates:
            name = self._id(gate)  # Graphviz keeps a `group` in line, and does not cross it
            self._frame(gate.frame).node(name, id=name, group=name, **self._style(gate))
        for wire in self.shown:
            self._wire(wire, backward)
        self._nest_frames()
        for gate in self.gates:
            self._edges_into(gate)
        self.dot.graph_attr["ranksep"] = self._gap()
        if self.whole:
            self.dot.graph_attr.update(_shortcuts(span(self.scene)))
            layout.arrange(self.dot, self.scene)
        width = min(max(60, 10 * len(self.gates)), 110)
        self.texts = [labels.paragraph(note, "mark", width)]
        self.texts += [labels.paragraph(remark, "grey", width) for remark in remarks]
        if caption := labels.caption([self.amounts.key(), *self.texts]):
            self.dot.graph_attr["label"] = caption
        return self.dot

    def for_the_page(self, backward: Backward) -> list[str]:
        """Lines of DOT, to follow those of `build`, that add all that the steps refer to."""
        extra, amounts = graphviz.Digraph(), copy.deepcopy(self.amounts)
        for wire in self.shown:
            label = self._label(wire, backward, frozenset(SHOWABLE), amounts)
            extra.node(f"wire{self.scene.ids[wire]}", label)
        if amounts.mapped != self.amounts.mapped:
            extra.attr(label=labels.caption([amounts.key(), *self.texts]))
        return list(extra.body)

    def _gap(self) -> str:
        """Inches between columns: more where scalars branch, and less in a long picture."""
        if any(len(self.scene.users[wire]) > 1 and not wire.shape for wire in self.shown):
            return "0.3"
        return "0.15" if self.whole and max(columns(self.scene).values()) > LONG else "0.2"

    def _id(self, gate: Gate) -> str:
        return f"gate{self.scene.gate_id(gate)}"

    def _style(self, gate: Gate) -> dict[str, str]:
        node = gate.outputs[0]
        if node.op is None:
            style = self._leaf_style(node)
        elif gate.box and self.scene.is_one_gate(gate.box):
            style = _round(*gate.name.split("_"))
        elif gate.box:
            style = {"shape": "box", "style": "rounded,filled", "margin": "0.1,0.06"}
            style |= {"color": COLOURS["box"], "fillcolor": COLOURS["box-tint"], "width": "0.5"}
            style["label"] = escaped(gate.name)
        else:
            face = faces.face(self.scene, gate, self.letters, self.amounts.digits)
            style = _round(face, faces.settings(gate), "grey")
        return style | MARKED | {"penwidth": "2.5"} if node is self.scene.marked else style

    def _leaf_style(self, leaf: Node) -> dict[str, str]:
        name = self.scene.names[leaf]
        if given_name(leaf):
            text = escaped(given_name(leaf))
            label = f"<B>{text}</B>" if leaf.is_variable else text
        else:
            label = font(name, "grey")
        return TEXT | {"label": f"<{label}>"}

    def _label(
        self, wire: Node, backward: Backward | None, show: frozenset[str], amounts: labels.Amounts
    ) -> str:
        above = below = ""
        in_full = is_small(wire.raw) and wire not in self.abridged
        has_gradient = backward is not None and wire in backward.on_path
        if not show:  # a worksheet gives the inputs, and has a blank for everything else
            show = frozenset([] if wire.op else ["values", "shapes"])
            above = labels.blank(wire.raw, "value", in_full) if wire.op else ""
            below = labels.blank(wire.raw, "gradient", in_full) if has_gradient else ""
        if "values" in show:
            colour = "grey" if self.scene.forms.is_stale(wire) else "value"
            above = amounts.write(wire.raw, colour, in_full)
        if "gradients" in show and backward and has_gradient:
            below = amounts.write(backward.of(wire), "gradient", in_full)
        return labels.wire(self.scene.ids[wire], self._headings(wire, show), above, below)

    def _headings(self, wire: Node, show: frozenset[str]) -> list[str]:
        name, headings = self.scene.names[wire], []
        if purpose := self.scene.gates[wire].purpose:
            headings.append(labels.paragraph(purpose, "box", 14))
        if wire.op and given_name(wire):
            headings.append(f"<B>{escaped(name if 'names' in show else given_name(wire))}</B>")
        elif "names" in show and (wire.op or given_name(wire) not in ("", name)):
            headings.append(font(name, "grey"))
        if wire.shape and "shapes" in show:
            headings.append(font(str(wire.shape), "grey"))
        return headings

    def _wire(self, wire: Node, backward: Backward | None) -> None:
        gate, i = self.scene.gates[wire], self.scene.ids[wire]
        frame = self._frame(gate.frame)
        label = self._label(wire, backward, self.show, self.amounts)
        frame.node(f"wire{i}", label, id=f"wire{i}", group=self._id(gate), **BARE)
        frame.edge(self._id(gate), f"wire{i}:line:w", id=f"stem{i}", arrowhead="none")
        hidden = sum(self.visible.isdisjoint(user.outputs) for user in self.scene.users[wire])
        if hidden:
            self._stub(f"after{i}", counted(hidden, "more use"))
            self.dot.edge(f"wire{i}:line:e", f"after{i}", style="dotted")

    def _stub(self, name: str, text: str) -> None:
        self.dot.node(name, f"<{font(text, 'grey')}>", **TEXT)

    def _edges_into(self, gate: Gate) -> None:
        entering = [(i, s) for i, s in enumerate(gate.inputs) if s in self.scene.gates]
        drawn = [(i, source) for i, source in entering if source in self.visible]
        if not self.whole:
            drawn = drawn[:MAX_ENTERING]
        hidden = len(entering) - len(drawn)
        ports = [""] * len(drawn) if hidden else _ports(gate, [source for _, source in drawn])
        for (i, source), port in zip(drawn, ports, strict=True):
            has_gradient = (source.op or source.is_variable) and source.dtype.kind == "f"
            on_main_line = len(self.scene.users[source]) == 1 and (source.op or len(drawn) == 1)
            self.dot.edge(
                f"wire{self.scene.ids[source]}:line:e",
                self._id(gate) + port,
                id=self.scene.edge_id(source, gate, i),
                style="dashed" if has_gradient and source not in gate.takes_gradient else None,
                weight="4" if on_main_line else None,  # a heavier edge is drawn straighter
            )
        if hidden:
            self._stub(f"before{self._id(gate)}", counted(hidden, "more input"))
            self.dot.edge(f"before{self._id(gate)}", self._id(gate), style="dotted")

    def _frame(self, group: Group | None) -> graphviz.Digraph:
        for call in around(group):
            if call not in self.frames:
                title = labels.paragraph(one_line(call.name), "box", MAX_NAME, "LEFT")
                title += labels.paragraph(self.scene.forms.remark(call), "grey", 32, "LEFT")
                style = FRAME | {"label": f"<{title or font('')}>"}
                self.frames[call] = graphviz.Digraph(f"cluster{len(self.frames)}", graph_attr=style)
        return self.frames[group]

    def _nest_frames(self) -> None:
        """A subgraph is copied when it is added, so the innermost go first."""
        calls = [call for call in self.frames if call is not None]
        for call in sorted(calls, key=lambda call: -len(list(around(call)))):
            self.frames[call.parent].subgraph(self.frames[call])


def _shortcuts(span: int) -> dict[str, str]:
    """Long edges make layout slow, so settle for fewer rounds and, at last, for straight lines."""
    fewer_rounds = {"nslimit": "1", "mclimit": "0.2"} if span > 400 else {}
    return fewer_rounds | ({"splines": "line"} if span > 1500 else {})


def _round(face: str, second_line: str = "", colour: str = "ink") -> dict[str, str]:
    if cell_len(face) <= 3 and not second_line:
        size = "18" if len(face) == 1 else "14"
        circle = {"shape": "circle", "fixedsize": "true", "width": "0.48", "fontsize": size}
        return circle | {"label": escaped(face)}
    lines = [font(face), *[font(second_line, colour)] * bool(second_line)]
    # An ellipse is 41% wider than its text, so a longer face gets round corners instead.
    rounded = {"shape": "box", "style": "rounded,filled", "margin": "0.05,0.04", "width": "0.48"}
    return rounded | {"height": "0.48", "label": f"<{'<BR/>'.join(lines)}>"}


def _ports(gate: Gate, sources: list[Node]) -> list[str]:
    """Where the order of operands matters, or one wire is two of them, each has its own place."""
    distinct = len(set(sources)) == len(sources)
    if gate.box or len(sources) not in PORTS or (distinct and gate.name in ANY_ORDER):
        return [""] * len(sources)
    return [f":{port}" for port in PORTS[len(sources)]]
