"""A scene as DOT. A wire is a node of its own there, which is how it gets text on both sides."""

from collections.abc import Collection

import graphviz
from rich.cells import cell_len

from ... import __all__ as public_names
from ...core import Gradients, Node
from ...core.textbook import around
from ...core.tracing import Group
from ..scene.colours import COLOURS, Pen
from ..scene.numerals import MAX_NAME, counted, is_small, one_line
from ..scene.scene import Gate, Scene, given_name
from ..scene.symbols import settings
from ..scene.window import Window
from . import labels, layout
from .flow import Flow
from .gate_text import free_letters, gate_text
from .labels import escaped, font

SHOWABLE = ("values", "gradients", "shapes", "names", "flow")

# All text has one size, so that none of it is too small when a picture is scaled to a slide.
FONT = {"fontname": "Arial", "fontsize": "14", "fontcolor": COLOURS["ink"]}
GRAPH = FONT | {"rankdir": "LR", "nodesep": "0.2", "ranksep": "0.2", "pad": "0.1", "margin": "0"}
GATE = FONT | {"style": "filled", "fillcolor": COLOURS["paper"], "color": COLOURS["ink"]}
EDGE = {"color": COLOURS["wire"], "arrowsize": "0.6"}
ROUNDED = {"shape": "box", "style": "rounded,filled", "width": "0.48", "height": "0.48"}
BOX = ROUNDED | {"margin": "0.1,0.06", "color": COLOURS["box"], "fillcolor": COLOURS["box-tint"]}
TEXT = {"shape": "box", "style": "", "penwidth": "0", "margin": "0.04", "width": "0", "height": "0"}
MARKED = {"style": "rounded,filled", "fillcolor": COLOURS["mark-tint"], "color": COLOURS["mark"]}
FRAME = {"style": "rounded,filled", "color": COLOURS["box"], "fillcolor": COLOURS["frame-tint"]}
FRAME |= {"labeljust": "l", "labelloc": "t"}

PORTS = {2: ("nw", "sw"), 3: ("nw", "w", "sw")}  # operands enter from top to bottom
ANY_ORDER = ("add", "multiply", "maximum", "minimum", "equal", "not_equal")
SUM_SO_FAR = len("-.e-00 + …")  # what the page may write on a wire where paths meet, besides digits
MAX_ENTERING = 12  # edges of one gate, in a graph that is shown in part
MAX_WITH_HEAT = 60  # wires: in a bigger picture heat maps are too small to read


class Diagram:
    """Writes the wires in a window, and their gates, into a Digraph."""

    def __init__(self, scene: Scene, window: Window, show: Collection[str], flow: Flow | None):
        self.scene, self.whole, self.show, self.flow = scene, window.whole, show, flow
        self.shown = dict.fromkeys(window.wires).keys()
        room, self.abridged = layout.fit_to_a_slide(scene) if self.whole else (layout.NARROW, set())
        has_heat = len(self.shown) <= MAX_WITH_HEAT
        self.arrays = labels.ArrayWriter(scene.digits, has_heat, room, self.flow)
        self.letters = free_letters(scene)
        self.dot = graphviz.Digraph("minigraph", graph_attr=GRAPH, node_attr=GATE, edge_attr=EDGE)
        self.frames: dict[Group | None, graphviz.Digraph] = {None: self.dot}

    def build(self, gradients: Gradients, note: str, remarks: list[str]) -> graphviz.Digraph:
        """The whole picture, with a note on the marked node and any remarks as its caption."""
        gates = dict.fromkeys(self.scene.gates[wire] for wire in self.shown)
        for gate in gates:
            name = self._id(gate)  # Graphviz keeps a `group` in line, and does not cross it
            self._frame(gate.frame).node(name, id=name, group=name, **self._style(gate))
        for wire in self.shown:
            self._wire(wire, gradients)
        # A subgraph is copied when it is added, so the innermost go first.
        for call in sorted(filter(None, self.frames), key=lambda call: -len(list(around(call)))):
            self.frames[call.parent].subgraph(self.frames[call])
        for gate in gates:
            self._edges_into(gate)
        self.dot.graph_attr["class"] = "flow" if self.flow else None  # for the page's style
        if self.whole:
            layout.arrange(self.dot, self.scene)
        self._add_caption(list(gates), note, remarks)
        return self.dot

    def _add_caption(self, gates: list[Gate], note: str, remarks: list[str]) -> None:
        """It explains each gate of a textbook formula that the reader could not look up."""
        steps = (gate for gate in gates if gate.box and self.scene.is_one_gate(gate.box))
        remarks = [*dict.fromkeys(x.meaning for x in steps if x.name not in public_names), *remarks]
        width = min(max(60, 10 * len(gates)), 110)
        self.texts = [labels.paragraph(note, "mark", width)]
        self.texts += [labels.paragraph(remark, "grey", width) for remark in remarks]
        flow_key = labels.flow_key(*self.flow.key()) if self.flow else ""
        if caption := labels.caption([flow_key, self.arrays.key(), *self.texts]):
            self.dot.graph_attr["label"] = caption

    def for_the_page(self, gradients: Gradients) -> list[str]:
        """Lines of DOT, to follow those of `build`, that add all that the steps refer to."""
        extra, key = graphviz.Digraph(), self.arrays.key()
        for wire in self.shown:
            has_sums = len(self.scene.users[wire]) > 1 and wire in gradients and not wire.shape
            room = has_sums * (self.scene.digits + SUM_SO_FAR)
            extra.node(f"wire{self.scene.ids[wire]}", self._label(wire, gradients, SHOWABLE, room))
        if self.flow or self.arrays.key() != key:  # the page has its own key to flow
            extra.attr(label=labels.caption([self.arrays.key(), *self.texts]))
        return list(extra.body)

    def _id(self, gate: Gate) -> str:
        return f"gate{self.scene.gate_id(gate)}"

    def _style(self, gate: Gate) -> dict[str, str]:
        node = gate.outputs[0]
        if node.op is None:
            name = escaped(given_name(node))
            label = f"<B>{name}</B>" if name and node.is_variable else name
            style = TEXT | {"label": f"<{label or font(self.scene.names[node], 'grey')}>"}
        elif gate.box is None:
            style = _round(gate_text(self.scene, gate, self.letters), settings(gate), "grey")
        elif self.scene.is_one_gate(gate.box):
            style = _round(*gate.name.split("_", 1))
        else:
            style = BOX | {"label": escaped(gate.name)}
        return style | MARKED | {"penwidth": "2.5"} if node is self.scene.marked else style

    def _label(self, wire: Node, gradients: Gradients, show: Collection[str], room: int = 0) -> str:
        above = below = ""
        in_full = is_small(wire.raw) and wire not in self.abridged
        if not show:  # a worksheet gives the inputs, and has a blank for everything else
            show = [] if wire.op else ["values", "shapes"]
            above = labels.blank(wire.raw, "value", in_full) if wire.op else ""
            below = labels.blank(wire.raw, "gradient", in_full) if wire in gradients else ""
        if "values" in show:
            colour = "grey" if self.scene.forms.is_stale(wire) else "value"
            above = self.arrays.write(wire.raw, colour, in_full)
        if "gradients" in show and wire in gradients:
            below = self.arrays.write(gradients[wire], "gradient", in_full)
        i = self.scene.ids[wire]
        return labels.wire(i, self._headings(wire, show), above, below, self._pen(f"wire{i}"), room)

    def _pen(self, name: str) -> Pen:
        """The colour and the width of the wire or the edge with some ID."""
        return self.flow.pen(self.flow.sizes.get(name, 0)) if self.flow else (COLOURS["wire"], 1)

    def _stroke(self, name: str) -> dict[str, str]:
        """The same as DOT's attributes. On a wide edge an arrowhead would be as big as a gate."""
        colour, width = self._pen(name)
        return {"color": colour, "penwidth": str(width), "dir": "none"} if self.flow else {}

    def _headings(self, wire: Node, show: Collection[str]) -> list[str]:
        name, given = self.scene.names[wire], given_name(wire)
        headings = [labels.paragraph(self.scene.gates[wire].purpose, "box", 14)]
        if wire.op and given:
            headings.append(f"<B>{escaped(name if 'names' in show else given)}</B>")
        elif "names" in show and (wire.op or given not in ("", name)):
            headings.append(font(name, "grey"))
        if wire.shape and "shapes" in show:
            headings.append(font(str(wire.shape), "grey"))
        return list(filter(None, headings))

    def _wire(self, wire: Node, gradients: Gradients) -> None:
        gate, i = self.scene.gates[wire], self.scene.ids[wire]
        frame, label = self._frame(gate.frame), self._label(wire, gradients, self.show)
        frame.node(f"wire{i}", label, id=f"wire{i}", group=self._id(gate), shape="plain", style="")
        stroke = self._stroke(f"wire{i}")
        frame.edge(self._id(gate), f"wire{i}:line:w", id=f"stem{i}", arrowhead="none", **stroke)
        if hidden := sum(self.shown.isdisjoint(user.outputs) for user in self.scene.users[wire]):
            self.dot.edge(f"wire{i}:line:e", self._stub(f"after{i}", hidden, "use"), style="dotted")

    def _stub(self, name: str, count: int, noun: str) -> str:
        """A node that stands for what is left out."""
        self.dot.node(name, f"<{font(counted(count, f'more {noun}'), 'grey')}>", **TEXT)
        return name

    def _edges_into(self, gate: Gate) -> None:
        entering = [(i, s) for i, s in enumerate(gate.inputs) if s in self.scene.gates]
        visible = [(i, source) for i, source in entering if source in self.shown]
        drawn, name = visible if self.whole else visible[:MAX_ENTERING], self._id(gate)
        hidden = len(entering) - len(drawn)
        ports = [""] * len(drawn) if hidden else _ports(gate, [source for _, source in drawn])
        for (i, source), port in zip(drawn, ports, strict=True):
            has_gradient = (source.op or source.is_variable) and source.dtype.kind == "f"
            on_main_line = len(self.scene.users[source]) == 1 and (source.op or len(drawn) == 1)
            self.dot.edge(
                f"wire{self.scene.ids[source]}:line:e",
                name + port,
                id=self.scene.edge_id(source, gate, i),
                style="dashed" if has_gradient and source not in gate.takes_gradient else None,
                weight="4" if on_main_line else None,  # a heavier edge is drawn straighter
                **self._stroke(self.scene.edge_id(source, gate, i)),
            )
        if hidden:
            self.dot.edge(self._stub(f"before{name}", hidden, "input"), name, style="dotted")

    def _frame(self, group: Group | None) -> graphviz.Digraph:
        for call in around(group):
            if call not in self.frames:
                title = labels.paragraph(one_line(call.name), "box", MAX_NAME, "LEFT")
                title += labels.paragraph(self.scene.forms.remark(call), "grey", 32, "LEFT")
                style = FRAME | {"label": f"<{title or font('')}>"}
                self.frames[call] = graphviz.Digraph(f"cluster{len(self.frames)}", graph_attr=style)
        return self.frames[group]


def _round(text: str, second_line: str = "", colour: str = "ink") -> dict[str, str]:
    if cell_len(text) <= 3 and not second_line:
        size = "18" if len(text) == 1 else "14"
        circle = {"shape": "circle", "fixedsize": "true", "width": "0.48", "fontsize": size}
        return circle | {"label": escaped(text)}
    lines = [font(text), *[font(second_line, colour)] * bool(second_line)]
    # An ellipse is 41% wider than its text, so a longer text gets round corners instead.
    return ROUNDED | {"margin": "0.05,0.04", "label": f"<{'<BR/>'.join(lines)}>"}


def _ports(gate: Gate, sources: list[Node]) -> list[str]:
    """Where the order of operands matters, or one wire is two of them, each has its own place."""
    distinct = len(set(sources)) == len(sources)
    if gate.box or len(sources) not in PORTS or (distinct and gate.name in ANY_ORDER):
        return [""] * len(sources)
    return [f":{port}" for port in PORTS[len(sources)]]
