"""Makes a picture of tensors fit a slide, and lays out one of scalars as a textbook would."""

from collections import defaultdict

import graphviz

from ...core import Node
from ..scene.numerals import as_matrix, is_small
from ..scene.scene import Gate, Scene
from ..scene.window import columns, span

MAX_LEAVES, LONG = 10, 14  # the inputs of a formula, and the columns of a long picture
# Widths in characters. On a slide, so many have 16 px in a folded picture and 14 in an opened one.
FOLDED, OPENED, ROOMY = 220, 255, 190
GATE_AND_GAPS, NARROW = 9, 7  # the second is a range that is wrapped
ROW, WIRE_AND_GAPS = 0.8, 0.8  # inches: from input to input, and what a spacer need not fill


def fit_to_a_slide(scene: Scene) -> tuple[int, set[Node]]:
    """The room on a line of a tensor's range, and the small matrices that show only that.

    Those are the steps without a name, and none unless that makes the picture fit.
    """
    column = columns(scene)

    def width(abridged: set[Node]) -> int:
        widths: dict[int, int] = defaultdict(lambda: NARROW)
        for wire, place in column.items():
            in_full = is_small(wire.raw) and wire not in abridged
            own = as_matrix(wire.raw).shape[1] * (scene.digits + 5) if in_full else 0
            widths[place] = max(widths[place], own)
        return sum(widths.values()) + GATE_AND_GAPS * len(widths)

    steps = {x for x in column if x.op and not x.name and x.ndim > 1 and x.shape[-1] > 1}
    most = OPENED if any(gate.frame for gate in scene.gates.values()) else FOLDED
    if width(set()) > most >= width(steps):
        return NARROW, steps
    return max(ROOMY // max(column.values()) - GATE_AND_GAPS, NARROW), set()


def arrange(dot: graphviz.Digraph, scene: Scene) -> None:
    """A formula has its inputs in one column. In a network, the weights stay by their use."""
    if any(len(users) > 1 and not wire.shape for wire, users in scene.users.items()):
        dot.graph_attr["ranksep"] = "0.3"  # inches between columns: room for scalars to branch
    elif max(columns(scene).values()) > LONG:
        dot.graph_attr["ranksep"] = "0.15"
    # Long edges make layout slow, so settle for fewer rounds and, at last, for straight lines.
    if (crossings := span(scene)) > 400:
        dot.graph_attr.update(
            nslimit="1", mclimit="0.2", splines="line" if crossings > 1500 else None
        )
    if any(wire.shape for wire in scene.gates):
        return
    dot.graph_attr["newrank"] = "true"  # lets a column run through several frames
    leaves = [wire for wire, gate in scene.gates.items() if wire.op is None and not gate.frame]
    if len(leaves) > MAX_LEAVES:
        return _line_up_layers(dot, scene, leaves)
    _column(dot, scene, leaves, "source")
    is_tree = all(len(scene.users[wire]) <= 1 for wire in scene.gates)
    if is_tree and all(_can_centre(scene, gate) for gate in scene.gates.values()):
        _centre_gates(dot, scene)


def _column(dot: graphviz.Digraph, scene: Scene, wires: list[Node], rank: str = "same") -> None:
    names = [f"\tgate{scene.gate_id(scene.gates[wire])}\n" for wire in wires]
    dot.subgraph(graphviz.Digraph(graph_attr={"rank": rank}, body=names))


def _line_up_layers(dot: graphviz.Digraph, scene: Scene, leaves: list[Node]) -> None:
    """An activation is a function of one sum. Those with as many before them form a layer."""
    depth: dict[Node, int] = {}
    layers = defaultdict(list)
    for wire, gate in scene.gates.items():
        sources = scene.sources(gate)
        depth[wire] = max((depth.get(source, 0) for source in sources), default=0)
        if gate.name != "add" and [scene.gates[source].name for source in sources] == ["add"]:
            depth[wire] += 1
            layers[depth[wire]].append(wire)
    if any(len(layer) > 1 for layer in layers.values()):
        dot.graph_attr["ranksep"] = "0.4"  # room to tell apart the edges between two layers
        for layer in layers.values():
            _column(dot, scene, layer)
        _column(dot, scene, [leaf for leaf in leaves if len(scene.users[leaf]) > 1], "source")


def _can_centre(scene: Scene, gate: Gate) -> bool:
    """A spacer stands outside every frame, so it cannot come between two wires inside one."""
    sources = scene.sources(gate)
    framed = gate.frame or any(scene.gates[source].frame for source in sources)
    return len(gate.outputs) == 1 and len(sources) <= (1 if framed else 2)


def _centre_gates(dot: graphviz.Digraph, scene: Scene) -> None:
    """To Graphviz any place between two inputs is as good, so tie each gate to a spacer there."""
    reach: dict[Node, tuple[float, float]] = {}  # the rows that a wire's inputs take above, below
    for wire, gate in scene.gates.items():
        sources = scene.sources(gate)
        if len(sources) < 2:
            reach[wire] = reach[sources[0]] if sources else (0, 0)
            continue
        (above, inner_upper), (inner_lower, below) = (reach[source] for source in sources)
        apart = inner_upper + 1 + inner_lower
        reach[wire] = (above + apart / 2, below + apart / 2)
        upper, lower = (f"wire{scene.ids[source]}" for source in sources)
        spacer, height = f"spacer{scene.ids[wire]}", apart * ROW - WIRE_AND_GAPS
        with dot.subgraph(graph_attr={"rank": "same"}, edge_attr={"style": "invis"}) as column:
            column.node(spacer, "", style="invis", width="0", height=f"{height:.2f}", shape="box")
            column.edges([(upper, spacer), (spacer, lower)])
        dot.edge(spacer, f"gate{scene.ids[wire]}", style="invis", weight="50")
