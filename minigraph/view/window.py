"""The part of a big graph that a view has room for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ..core import Node
from .numerals import counted
from .scene import Scene

# A picture is drawn whole up to these sizes. Beyond them Graphviz takes many seconds.
MAX_WIRES, MAX_EDGES, MAX_SPAN = 300, 600, 2500


@dataclass(frozen=True)
class Room:
    """How many wires a part may have, how far from the focus, and how many on one side of each."""

    wires: int
    distance: int
    branches: int


PICTURE = Room(wires=50, distance=12, branches=6)


def fits_a_picture(scene: Scene) -> bool:
    """Whether layout is quick. Its cost is in the columns that edges cross, not only in nodes."""
    if len(scene.gates) > MAX_WIRES or sum(map(len, scene.users.values())) > MAX_EDGES:
        return False
    column: dict[Node, int] = {}  # counted from the output
    span = 0
    for wire in reversed(scene.gates):
        ahead = [column[gate.outputs[-1]] for gate in scene.users[wire]]
        column[wire] = 1 + max(ahead, default=0)
        span += sum(column[wire] - other for other in ahead)
    return span <= MAX_SPAN


def near(scene: Scene, focus: Node, room: Room) -> list[Node]:
    """The wires closest to the focus, oldest first."""
    centre = scene.wire_for(focus)
    distances, queue = {centre: 0}, [centre]
    for wire in queue:  # breadth first: the list grows as we go
        if distances[wire] == room.distance or len(queue) >= room.wires:
            break
        for other in _neighbours(scene, wire, wire is centre, room.branches):
            if other not in distances and len(queue) < room.wires:
                distances[other] = distances[wire] + 1
                queue.append(other)
    return sorted(queue, key=scene.ids.__getitem__)


def _neighbours(scene: Scene, wire: Node, is_centre: bool, most: int) -> Iterator[Node]:
    yield from (source for source in scene.gates[wire].inputs[:most] if source in scene.gates)
    if wire.op or is_centre:  # a shared weight would lead to far ends of the graph
        yield from islice((out for gate in scene.users[wire] for out in gate.outputs), most)


def left_out(scene: Scene, shown: list[Node], focus: Node) -> str:
    """A sentence on what is missing, or nothing if nothing is."""
    if len(shown) == len(scene.gates):
        return ""
    return (
        f"Showing the {counted(len(shown), 'node')} around {scene.names[scene.wire_for(focus)]}; "
        f"{len(scene.gates) - len(shown):,} more are left out. Pass focus= to see another part."
    )
