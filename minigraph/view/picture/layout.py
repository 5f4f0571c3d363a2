"""Makes a picture of tensors fit a slide, and lays out one of scalars as a textbook would."""

from collections import defaultdict

import graphviz

from ...core import Node
from ..scene.numerals import as_matrix, is_small
from ..scene.scene import Gate, Scene
from ..scene.window import columns

MAX_LEAVES = 10
# Widths in characters. On a slide, so many have 16 px in a folded picture and 14 in an opened one.
FOLDED, OPENED, ROOMY = 220, 255, 190
GATE_AND_GAPS, NARROW = 9, 7  # the second is a range that is wrapped
ROW, WIRE_AND_GAPS = 0.8, 0.8  # inches: from input to input, and what a spacer need not fill


def fit_to_a_slide(scene: Scene, digits: int) -> tuple[int, set[Node]]:
    """The room on a line of a tensor's range, and the small matrices that show only that.

    Those are steps without a name, the widest first, and none unless it makes the picture fit.
    """
    by_column = defaultdict(list)
    for wire, column in columns(scene).items():
        by_column[column].append(wire)

    def width(wire: Node) -> int:
        return as_matrix(wire.raw).shape[1] * (digits + 5) if is_small(wire.raw) else NARROW

    excess = -(OPENED if any(gate.frame for gate in scene.gates.values()) else FOLDED)
    savings = []
    for wires in reversed(by_column.values()):
        steps = {x for x in wires if x.op and not x.name and x.ndim > 1 and width(x) > NARROW}
        full = max(map(width, wires))
        savings.append((full - max(NARROW if x in steps else width(x) for x in wires), steps))
        excess += full + GATE_AND_GAPS
    abridged: set[Node] = set()
    for saving, steps in sorted(savings, key=lambda each: -each[0]):
        if excess > 0 and saving:
            excess -= saving
            abridged |= steps
    if abridged and excess <= 0:
        return NARROW, abridged
    return max(ROOMY // len(by_column) - GATE_AND_GAPS, NARROW), set()


def arrange(dot: graphviz.Digraph, scene: Scene) -> None:
    """A formula has its inputs in one column. In a network, the weights stay by their use."""
    if any(wire.shape for wire in scene.gates):
        return
    dot.graph_attr["newrank"] = "true"  # lets a column run through several frames
    leaves = [wire for wire, gate in scene.gates.items() if wire.op is None and not gate.frame]
    if len(leaves) > MAX_LEAVES:
        _line_up_layers(dot, scene, leaves)
        return
    _column(dot, scene, leaves, "source")
    is_tree = all(len(scene.users[wire]) <= 1 for wire in scene.gates)
    if is_tree and all(_can_centre(scene, gate) for gate in scene.gates.values()):
        _centre_gates(dot, scene)


def _column(dot: graphviz.Digraph, scene: Scene, wires: list[Node], rank: str = "same") -> None:
    with dot.subgraph(graph_attr={"rank": rank}) as column:
        for wire in wires:
            column.node(f"gate{scene.gate_id(scene.gates[wire])}")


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
