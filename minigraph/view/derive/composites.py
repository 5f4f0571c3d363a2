"""Decide how a formula shows each of the library's composites.

Most are opened into their textbook formula. One that is very long, such as a pseudo-inverse, is
called an algorithm here. A formula only gives its name.
"""

from collections import defaultdict
from collections.abc import Sequence

from ... import composites
from ...core import Kind, Node, Primitive, graph
from ...core.textbook import around, flaw
from ...core.tracing import Group
from ..scene.scene import op_name

DIGITS = 9  # a textbook formula must agree with the computed result to so many digits
MAX_OPENED = 20  # a composite with more nodes is an algorithm
# These ops lay out their operands or results differently from NumPy's functions of the same name.
PACKED = ("qr", "eigh", "svd", "searchsorted", "scan")


class Algorithm(Primitive):
    """An op that stands for a whole composite in a formula. It has a name, but cannot be run."""


def is_packed(node: Node) -> bool:
    """Whether one of our ops differs from NumPy's function of the same name."""
    name = op_name(node)
    match name, node.shape:
        case "convolve", (1, _):  # ours takes a stack of vectors, and NumPy's takes a single one
            return False
    return name in (*PACKED, "convolve")


def is_in_library(node: Node) -> bool:
    """Whether one of the library's composites made this node."""
    return node.group is not None and _is_ours(node.group)


def _is_ours(call: Group) -> bool:
    return str(getattr(call.function, "__module__", None)).startswith("minigraph.")


def has_textbook_form(call: Group) -> bool:
    """Whether a call is written as its textbook formula, in place of what was really computed.

    The formula of an activation or a loss is always true, even where it would overflow. Any other
    formula is tested first. That of a density, for example, is false outside its support.
    """
    if call.function.__module__.startswith(composites.__name__):
        return call.name != "relu"  # this is written relu(x)
    return call.name not in PACKED and not flaw(call, DIGITS)


def with_algorithms_as_ops(order: Sequence[Node]) -> dict[Node, Node]:
    """Copy a graph, and return the copy of each node. In the copy, an algorithm is a single op."""
    copies = graph.copy(order)
    constants = {x for x in filter(is_in_library, order) if not (x.op or x.name)}
    for call, inside in _library_calls(order).items():
        if len(inside) > MAX_OPENED or any(map(is_packed, inside)):
            _skip_steps(call, inside, constants.union(inside), copies)
    return copies


def _library_calls(order: Sequence[Node]) -> dict[Group, list[Node]]:
    """Each outermost call of one of the library's composites, with the nodes that it computed."""
    calls = defaultdict(list)
    for node in order:
        ours = list(filter(_is_ours, around(node.group)))
        if node.op and ours:
            calls[ours[-1]].append(node)
    return calls


def _skip_steps(call: Group, inside: list[Node], own: set[Node], copies: dict[Node, Node]) -> None:
    """Connect the copy of each node in a call straight to the call's operands."""
    operands = dict.fromkeys(x for node in inside for x in node.inputs if x not in own)
    for node in inside:
        copy = copies[node]
        copy.inputs = tuple(copies[x] for x in operands if x.born < node.born)
        rules = (_never_run,) * len(copy.inputs)
        copy.op, copy.params = Algorithm(call.name, _never_run, rules, Kind.OTHER), {}


def _never_run(*values: object) -> None:
    raise TypeError("an algorithm in a derivation has only a name, and cannot be run")
