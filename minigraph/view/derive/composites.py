"""Which of the library's composites a formula opens, and into what."""

from collections.abc import Sequence

from ... import composites
from ...core import Kind, Node, Primitive, graph
from ...core.textbook import around, flaw
from ...core.tracing import Group

DIGITS = 9  # to which a formula must agree with what is computed
MAX_OPENED = 20  # nodes; a longer composite is an algorithm, and not a formula
# These hold their operands or results in another layout than NumPy's functions of the same names.
PACKED = ("qr", "eigh", "svd", "convolve", "searchsorted")


class Algorithm(Primitive):
    """Stands for a whole composite, which is named and not written out. It cannot be run."""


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


def with_algorithms_as_ops(order: Sequence[Node]) -> Node:
    """A copy of the last node, in whose graph each algorithm of the library is a single op."""
    calls: dict[Group, list[Node]] = {}
    for node in order:
        if node.op and (ours := [call for call in around(node.group) if _is_ours(call)]):
            calls.setdefault(ours[-1], []).append(node)
    whole: dict[Node, tuple[str, list[Node]]] = {}
    for call, inside in calls.items():
        if len(inside) > MAX_OPENED or any(x.op and x.op.name in PACKED for x in inside):
            own = {*inside, *(x for x in order if is_in_library(x) and not (x.op or x.name))}
            operands = [x for node in inside for x in node.inputs if x not in own]
            whole |= dict.fromkeys(inside, (call.name, list(dict.fromkeys(operands))))
    copies = graph.copy(order)
    for node, (name, operands) in whole.items():
        copy, inputs = copies[node], tuple(copies[x] for x in operands if x.born < node.born)
        op = Algorithm(name, _never_run, (_never_run,) * len(inputs), Kind.OTHER)
        copy.op, copy.inputs, copy.params = op, inputs, {}
    return copies[order[-1]]


def _never_run(*values: object) -> None:
    raise TypeError("an algorithm in a derivation is only there to be named")
