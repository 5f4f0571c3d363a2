"""Hints for Graphviz. They fit tensors onto a slide, and lay out scalars as a textbook does."""

from collections import defaultdict

import graphviz

from ...core import Node
from ..scene.numerals import as_matrix, is_small
from ..scene.scene import Gate, Scene
from ..scene.window import columns, span

MAX_LEAVES = 10  # a graph of scalars with more inputs is laid out as a network, not as a formula
LONG = 14  # a picture with more columns gets smaller gaps between them
SLOW, VERY_SLOW = 400, 1500  # columns that all the edges cross together

# Widths, in characters.
FOLDED = 220  # of a picture whose text is 16 pixels high on a slide
OPENED = 255  # the same for 14 pixels, which we allow if composites are opened
ROOMY = 190  # a picture may grow to this width to keep each range on one line
GATE_AND_GAPS = 9  # of what stands between two wires
NARROW = 7  # of a range that is wrapped onto several lines

# Heights, in inches.
ROW = 0.8  # from one input to the next
WIRE_AND_GAPS = 0.8  # the part of that which a spacer need not fill


def fit_to_a_slide(scene: Scene) -> tuple[int, set[Node]]:
    """How many characters a line of a tensor's range may have, and the wires to shorten.

    A shortened wire shows only the range of its small matrix, and not every entry. We shorten the
    computed matrices that have no name, but only if that is what makes the picture fit a slide.
    """
    column = columns(scene)
    unnamed = {x for x in column if x.op and not x.name}
    matrices = {x for x in unnamed if x.ndim > 1 and x.shape[-1] > 1}
    most = OPENED if any(gate.frame for gate in scene.gates.values()) else FOLDED
    if _width(scene, column, set()) > most >= _width(scene, column, matrices):
        return NARROW, matrices
    return max(ROOMY // max(column.values()) - GATE_AND_GAPS, NARROW), set()


def _width(scene: Scene, column: dict[Node, int], shortened: set[Node]) -> int:
    """About how many characters wide a picture is, if some of its wires are shortened."""
    widths = dict.fromkeys(column.values(), NARROW)
    for wire, place in column.items():
        if is_small(wire.raw) and wire not in shortened:
            _, entries = as_matrix(wire.raw).shape
            widths[place] = max(widths[place], entries * (scene.digits + 5))
    return sum(widths.values()) + GATE_AND_GAPS * len(widths)


def arrange(dot: graphviz.Digraph, scene: Scene) -> None:
    """Add the hints for the layout of a whole graph."""
    if any(scene.fans_out(wire) and not wire.shape for wire in scene.users):
        dot.graph_attr["ranksep"] = "0.3"  # inches between columns, where the edges branch
    elif max(columns(scene).values()) > LONG:
        dot.graph_attr["ranksep"] = "0.15"
    crossings = span(scene)
    if crossings > SLOW:  # let Graphviz try fewer times to improve the layout
        dot.graph_attr.update(nslimit="1", mclimit="0.2")
    if crossings > VERY_SLOW:
        dot.graph_attr["splines"] = "line"  # straight edges
    if not any(wire.shape for wire in scene.gates):
        _arrange_scalars(dot, scene)


def _arrange_scalars(dot: graphviz.Digraph, scene: Scene) -> None:
    """A formula has all its inputs in one column. In a network, a weight stays next to its use."""
    dot.graph_attr["newrank"] = "true"  # this lets a column run through several frames
    leaves = [wire for wire, gate in scene.gates.items() if wire.op is None and not gate.frame]
    if len(leaves) > MAX_LEAVES:
        _line_up_layers(dot, scene, leaves)
        return
    _column(dot, scene, leaves, "source")
    is_tree = not any(map(scene.fans_out, scene.gates))
    if is_tree and all(_can_centre(scene, gate) for gate in scene.gates.values()):
        _centre_gates(dot, scene)


def _column(dot: graphviz.Digraph, scene: Scene, wires: list[Node], rank: str = "same") -> None:
    """Put the gates of some wires into one column. The rank "source" makes it the first."""
    names = [f"\t{scene.gate_id(scene.gates[wire])}\n" for wire in wires]
    dot.subgraph(graphviz.Digraph(graph_attr={"rank": rank}, body=names))


def _line_up_layers(dot: graphviz.Digraph, scene: Scene, leaves: list[Node]) -> None:
    """Put the activations of each layer into one column. An activation is a function of one sum."""
    depth: dict[Node, int] = {}  # how many activations lie on the longest path to a wire
    layers = defaultdict(list)
    for wire, gate in scene.gates.items():
        sources = scene.sources(gate)
        depth[wire] = max((depth.get(source, 0) for source in sources), default=0)
        if gate.op != "add" and [scene.gates[source].op for source in sources] == ["add"]:
            depth[wire] += 1
            layers[depth[wire]].append(wire)
    if any(len(layer) > 1 for layer in layers.values()):
        dot.graph_attr["ranksep"] = "0.4"  # room to tell apart the edges between two layers
        for layer in layers.values():
            _column(dot, scene, layer)
        _column(dot, scene, [leaf for leaf in leaves if scene.fans_out(leaf)], "source")


def _can_centre(scene: Scene, gate: Gate) -> bool:
    """Whether `_centre_gates` can handle a gate. Its spacers cannot stand inside a frame."""
    sources = scene.sources(gate)
    is_framed = gate.frame or any(scene.gates[source].frame for source in sources)
    most = 1 if is_framed else 2
    return len(gate.outputs) == 1 and len(sources) <= most


def _centre_gates(dot: graphviz.Digraph, scene: Scene) -> None:
    """Put each gate of a tree halfway between its two inputs.

    To Graphviz, any place between them is as good. So we put an invisible spacer between the two
    wires, and pull the gate to it with a heavy invisible edge.
    """
    reach: dict[Node, tuple[float, float]] = {}  # how many rows a wire's tree takes above and below
    for wire, gate in scene.gates.items():
        sources = scene.sources(gate)
        if len(sources) < 2:
            reach[wire] = reach[sources[0]] if sources else (0, 0)
            continue
        (above, inner_upper), (inner_lower, below) = (reach[source] for source in sources)
        apart = inner_upper + 1 + inner_lower
        reach[wire] = (above + apart / 2, below + apart / 2)
        upper, lower = map(scene.wire_id, sources)
        spacer, height = f"spacer{scene.ids[wire]}", apart * ROW - WIRE_AND_GAPS
        with dot.subgraph(graph_attr={"rank": "same"}, edge_attr={"style": "invis"}) as column:
            column.node(spacer, "", style="invis", width="0", height=f"{height:.2f}", shape="box")
            column.edges([(upper, spacer), (spacer, lower)])
        dot.edge(spacer, scene.gate_id(gate), style="invis", weight="50")
