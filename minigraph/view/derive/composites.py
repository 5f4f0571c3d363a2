"""Which of the library's composites a formula opens, and into what."""

from collections.abc import Sequence

from ... import composites
from ...core import Kind, Node, Primitive, graph
from ...core.textbook import around, flaw
from ...core.tracing import Group

DIGITS = 9  # to which a formula must agree with what is computed
MAX_OPENED = 20  # nodes; a longer composite is an algorithm, and not a formula
# These hold their operands or results in another layout than NumPy's functions of the same names.
PACKED = ("qr", "eigh", "svd", "searchsorted", "scan")


class Algorithm(Primitive):
    """Stands for a whole composite, which is named and not written out. It cannot be run."""


def is_packed(node: Node) -> bool:
    """Whether one of our ops is not NumPy's function of its name, as on a stack of vectors."""
    name = node.op.name if node.op and node.op.kind is not Kind.CUSTOM else ""
    return name in PACKED or (name == "convolve" and node.shape[:-1] != (1,))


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
    return call.name not in PACKED and not flaw(call, DIGITS)


def with_algorithms_as_ops(order: Sequence[Node]) -> dict[Node, Node]:
    """A copy of each node, in a graph where each algorithm of the library is a single op."""
    calls: dict[Group, list[Node]] = {}
    for node in order:
        if node.op and (ours := [call for call in around(node.group) if _is_ours(call)]):
            calls.setdefault(ours[-1], []).append(node)
    copies = graph.copy(order)
    for call, inside in calls.items():
        own = {*inside, *(x for x in order if not (x.op or x.name) and is_in_library(x))}
        operands = dict.fromkeys(x for node in inside for x in node.inputs if x not in own)
        for node in inside if len(inside) > MAX_OPENED or any(map(is_packed, inside)) else ():
            inputs = tuple(copies[x] for x in operands if x.born < node.born)
            op = Algorithm(call.name, _never_run, (_never_run,) * len(inputs), Kind.OTHER)
            copies[node].op, copies[node].inputs, copies[node].params = op, inputs, {}
    return copies


def _never_run(*values: object) -> None:
    raise TypeError("an algorithm in a derivation is only there to be named")
