"""Which of the library's composites a formula opens, and into what."""

from collections.abc import Sequence
from typing import Any

from ... import composites
from ...core import Kind, Node, Primitive, graph
from ...core.textbook import around, flaw
from ...core.tracing import Group

DIGITS = 9  # to which a formula must agree with what is computed
MAX_OPENED = 20  # nodes; a longer composite is an algorithm, and not a formula
# These hold their operands or results in another layout than NumPy's functions of the same names.
PACKED = ("qr", "eigh", "svd", "convolve", "searchsorted")


class Shut(Primitive):
    """Stands for a whole composite. It can be neither run nor differentiated."""

    def __init__(self, name: str, inputs: int) -> None:
        super().__init__(name, _never, (_never,) * inputs, Kind.OTHER)


def _never(*values: Any) -> None:
    raise TypeError("a shut composite is only there to be named")


def is_in_library(node: Node) -> bool:
    """Whether one of the library's composites made this node."""
    return node.group is not None and _is_ours(node.group)


def _is_ours(call: Group) -> bool:
    return (getattr(call.function, "__module__", None) or "").startswith("minigraph.")


def has_textbook_form(call: Group) -> bool:
    """Whether a call is read as its formula, which may fail at a kink or outside a support.

    Those of the activations and losses can only overflow, and that does not make them untrue.
    """
    if call.function.__module__.startswith(composites.__name__):
        return call.name != "relu"  # which has a notation of its own
    return not flaw(call, DIGITS)


def with_algorithms_shut(order: Sequence[Node]) -> Node:
    """A copy of the last node, in whose graph each algorithm of the library is a single op."""
    calls: dict[Group, list[Node]] = {}
    for node in order:
        if node.op and (ours := [call for call in around(node.group) if _is_ours(call)]):
            calls.setdefault(ours[-1], []).append(node)
    shut: dict[Node, tuple[str, list[Node]]] = {}
    for call, inside in calls.items():
        if len(inside) > MAX_OPENED or any(x.op and x.op.name in PACKED for x in inside):
            own = {*inside, *(x for x in order if is_in_library(x) and not (x.op or x.name))}
            operands = dict.fromkeys(x for node in inside for x in node.inputs if x not in own)
            shut |= dict.fromkeys(inside, (call.name, list(operands)))
    twins: dict[Node, Node] = {}

    def twin(node: Node, inputs: list[Node]) -> Node:
        twins[node] = graph.like(node, inputs, node.raw)
        if node in shut:
            name, operands = shut[node]
            twins[node].inputs = tuple(twins[x] for x in operands if x in twins)
            twins[node].op, twins[node].params = Shut(name, len(twins[node].inputs)), {}
        return twins[node]

    return graph.rewrite(order, twin)[order[-1]]
