"""A scene as DOT. A wire is a node of its own there, which is how it gets text on both sides."""

import graphviz
from rich.cells import cell_len

from ..core import Node
from ..core.tracing import Group
from . import labels, notation, textbook
from .gradients import Backward
from .labels import COLOURS, escaped, font
from .numerals import counted, one_line
from .scene import Gate, Scene, around, given_name
from .window import Window, span

FONT = {"fontname": "Arial", "fontsize": "14", "fontcolor": COLOURS["ink"]}
GRAPH = FONT | {"rankdir": "LR", "ranksep": "0.25", "nodesep": "0.2", "pad": "0.15", "margin": "0"}
GATE = FONT | {"style": "filled", "fillcolor": COLOURS["paper"], "color": COLOURS["ink"]}
EDGE = {"color": COLOURS["wire"], "arrowsize": "0.6"}
BARE = {"shape": "plain", "style": ""}
TEXT = {"shape": "box", "style": "", "penwidth": "0", "margin": "0.04", "width": "0", "height": "0"}
MARKED = {"style": "filled", "fillcolor": COLOURS["mark-tint"], "color": COLOURS["mark"]}
FRAME = {"style": "rounded,filled", "color": COLOURS["box"], "fillcolor": COLOURS["frame-tint"]}

PORTS = {2: ("nw", "sw"), 3: ("nw", "w", "sw")}  # operands enter from top to bottom
ANY_ORDER = ("add", "multiply", "maximum", "minimum", "equal", "not_equal")
MAX_ENTERING = 12  # edges of one gate, in a graph that is shown in part
MAX_WITH_HEAT = 60  # wires: in a bigger picture heat maps are too small to read


class Diagram:
    """Writes the wires in a window, and their gates, into a Digraph."""

    def __init__(self, scene: Scene, window: Window) -> None:
        self.scene, self.whole = scene, window.whole
        self.shown, self.visible = window.wires, set(window.wires)
        self.gates = list(dict.fromkeys(scene.gates[wire] for wire in self.shown))
        self.stale = _stale(scene)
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
        if self.whole:
            self.dot.graph_attr.update(_shortcuts(span(self.scene)))
            textbook.arrange(self.dot, self.scene)
        if any(len(self.scene.users[wire]) > 1 for wire in self.shown):
            self.dot.graph_attr["ranksep"] = "0.36"  # room for wires to branch
        width = min(max(60, 10 * len(self.gates)), 110)
        caption = labels.paragraph(note, "mark", width)
        caption += "".join(labels.paragraph(remark, "grey", width) for remark in remarks)
        if caption:
            self.dot.graph_attr["label"] = f"<<BR/>{caption}>"
        return self.dot

    def for_the_page(self, backward: Backward) -> list[str]:
        """Lines of DOT that give each wire its gradient, and the name that the steps use."""
        extra = graphviz.Digraph()
        for wire in self.shown:
            extra.node(f"wire{self.scene.ids[wire]}", self._label(wire, backward, all_named=True))
        return list(extra.body)

    def _id(self, gate: Gate) -> str:
        return f"gate{self.scene.gate_id(gate)}"

    def _style(self, gate: Gate) -> dict[str, str]:
        node = gate.outputs[0]
        if node.op is None:
            style = self._leaf_style(node)
        elif gate.box:
            style = {"shape": "box", "style": "rounded,filled", "margin": "0.12,0.06"}
            style |= {"color": COLOURS["box"], "fillcolor": COLOURS["box-tint"]}
            style["label"] = escaped(notation.op_name(gate))
        else:
            style = _round(notation.face(self.scene, gate), notation.settings(gate))
        return style | MARKED | {"penwidth": "2.5"} if node is self.scene.marked else style

    def _leaf_style(self, leaf: Node) -> dict[str, str]:
        name = self.scene.names[leaf]
        if given_name(leaf):
            text = escaped(given_name(leaf))
            label = f"<B>{text}</B>" if leaf.is_variable else text
        else:
            label = font(name, "grey")
        return TEXT | {"label": f"<{label}>"}

    def _label(self, wire: Node, backward: Backward | None, all_named: bool = False) -> str:
        heading = []
        if wire.op and given_name(wire):
            heading.append(f"<B>{escaped(given_name(wire))}</B>")
        elif wire.op and all_named:
            heading.append(font(self.scene.names[wire], "grey", 11))
        if wire.shape:
            heading.append(font(str(wire.shape), "grey", 11))
        return labels.wire(
            self.scene.ids[wire],
            heading,
            wire.raw,
            backward.of(wire) if backward else None,
            heat=len(self.shown) <= MAX_WITH_HEAT,
            stale=wire in self.stale,
        )

    def _wire(self, wire: Node, backward: Backward | None) -> None:
        gate, i = self.scene.gates[wire], self.scene.ids[wire]
        frame = self._frame(gate.frame)
        frame.node(
            f"wire{i}", self._label(wire, backward), id=f"wire{i}", group=self._id(gate), **BARE
        )
        frame.edge(self._id(gate), f"wire{i}:line:w", id=f"stem{i}", arrowhead="none")
        hidden = sum(self.visible.isdisjoint(user.outputs) for user in self.scene.users[wire])
        if hidden:
            self._stub(f"after{i}", counted(hidden, "more use"))
            self.dot.edge(f"wire{i}:line:e", f"after{i}", style="dotted")

    def _stub(self, name: str, text: str) -> None:
        self.dot.node(name, f"<{font(text, 'grey', 11)}>", **TEXT)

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
                title = f"<{font(one_line(call.name), 'box', 13)}>"
                style = FRAME | {"label": title, "labeljust": "l", "labelloc": "t", "margin": "14"}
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


def _round(face: str, settings: str) -> dict[str, str]:
    if cell_len(face) <= 4 and not settings:
        size = {1: "18", 4: "12"}.get(len(face), "14")
        circle = {"shape": "circle", "fixedsize": "true", "width": "0.48", "fontsize": size}
        return circle | {"label": escaped(face)}
    second_line = f"<BR/>{font(settings, 'grey', 10)}" if settings else ""
    oval = {"shape": "ellipse", "margin": "0.01", "width": "0.48", "height": "0.48"}
    return oval | {"label": f"<{font(face, size=13)}{second_line}>"}


def _ports(gate: Gate, sources: list[Node]) -> list[str]:
    """Where the order of operands matters, or one wire is two of them, each has its own place."""
    distinct = len(set(sources)) == len(sources)
    if gate.box or len(sources) not in PORTS or (distinct and notation.op_name(gate) in ANY_ORDER):
        return [""] * len(sources)
    return [f":{port}" for port in PORTS[len(sources)]]


def _stale(scene: Scene) -> set[Node]:
    """The nodes whose values were computed before one of their leaves was assigned."""
    stale: set[Node] = set()
    for node in scene.order:
        if any(source in stale or source.changed > node.changed for source in node.inputs):
            stale.add(node)
    return stale
