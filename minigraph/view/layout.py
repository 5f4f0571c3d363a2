"""The textbook's layout for a small formula: inputs in one column, gates between their inputs."""

import graphviz

from ..core import Node
from .scene import Scene

MAX_LEAVES = 10
ROW, WIRE_AND_GAPS = 0.8, 0.8  # inches: from input to input, and what a spacer need not fill


def arrange(dot: graphviz.Digraph, scene: Scene) -> None:
    """Add what holds a formula in shape. A network is left alone: its weights stay by their use."""
    leaves = [wire for wire in scene.gates if wire.op is None]
    if len(leaves) > MAX_LEAVES or any(w.shape or gate.frame for w, gate in scene.gates.items()):
        return
    with dot.subgraph(graph_attr={"rank": "source"}) as column:
        for leaf in leaves:
            column.node(f"gate{scene.ids[leaf]}")
    is_tree = all(len(scene.users[wire]) <= 1 for wire in scene.gates)
    if is_tree and all(len(g.outputs) == 1 and len(g.inputs) <= 2 for g in scene.gates.values()):
        _centre_gates(dot, scene)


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
