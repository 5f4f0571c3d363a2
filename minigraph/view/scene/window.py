"""The part of a big graph that a view has room for."""

from itertools import islice
from typing import NamedTuple

from ...core import Node
from .numerals import counted
from .scene import Scene

# A picture is drawn whole up to these sizes. Beyond them Graphviz takes many seconds.
MAX_WIRES, MAX_EDGES, MAX_SPAN = 300, 600, 20_000
MAX_IN_TABLE = 10_000


class Window(NamedTuple):
    """The wires that are shown, oldest first. If some are left out, the remark says how many."""

    wires: list[Node]
    whole: bool = True
    remark: str = ""


def for_a_picture(scene: Scene, focus: Node) -> Window:
    """The whole graph, if Graphviz can lay it out quickly. Otherwise the part around `focus`."""
    edges = sum(len(scene.users[wire]) for wire in scene.gates)
    if len(scene.gates) <= MAX_WIRES and edges <= MAX_EDGES and span(scene) <= MAX_SPAN:
        return Window(list(scene.gates))
    return _around(scene, focus, most=50, distance=12, branches=6)


def for_a_table(scene: Scene, focus: Node) -> Window:
    """The whole graph, unless that is more lines than anyone would read."""
    if len(scene.gates) <= MAX_IN_TABLE:
        return Window(list(scene.gates))
    return _around(scene, focus, MAX_IN_TABLE, MAX_IN_TABLE, MAX_IN_TABLE)


def columns(scene: Scene) -> dict[Node, int]:
    """The column of each wire in a picture. The output is in column 1, and its inputs in 2."""
    column: dict[Node, int] = {}
    for wire in reversed(scene.gates):
        column[wire] = 1 + max((column[gate.last] for gate in scene.users[wire]), default=0)
    return column


def span(scene: Scene) -> int:
    """How many columns all the edges cross together. Graphviz needs time for each crossing."""
    column = columns(scene)
    return sum(column[w] - column[gate.last] for w in column for gate in scene.users[w])


def _around(scene: Scene, focus: Node, most: int, distance: int, branches: int) -> Window:
    """At most `most` wires, none of them more than `distance` gates from the focus.

    From each wire we follow only `branches` edges backward, and as many forward.
    """
    centre = scene.wire_for(focus)
    distances, queue = {centre: 0}, [centre]
    for wire in queue:  # breadth first: the list grows as we go
        if distances[wire] == distance:
            break
        neighbours = scene.gates[wire].inputs[:branches]
        if wire.op or wire is centre:  # a shared weight would lead to far ends of the graph
            neighbours += islice((x for gate in scene.users[wire] for x in gate.outputs), branches)
        for other in neighbours:
            if other in scene.gates and other not in distances and len(queue) < most:
                distances[other] = distances[wire] + 1
                queue.append(other)
    shown = len(queue)
    left_out = len(scene.gates) - shown
    remark = (
        f"Showing {counted(shown, 'node')} around {scene.names[centre]}, "
        f"with {left_out:,} left out. Pass focus= to see another part."
    )
    wires = sorted(queue, key=scene.ids.__getitem__)
    return Window(wires, False, remark if left_out else "")
