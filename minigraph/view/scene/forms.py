"""Decide how each opened composite is shown: as its textbook formula, or as it was computed.

The textbook's sigmoid is 1/(1 + exp(-x)). The library computes a rearranged form, with extra gates
that guard against overflow. A view shows the textbook formula unless the user asks for the guards,
a hidden node is needed, or the formula would show wrong numbers.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from ...core import Node, graph, textbook
from ...core.textbook import around
from ...core.tracing import Group

REARRANGED, AS_COMPUTED = "computed in a rearranged form", "as computed"


@dataclass(eq=False)
class Forms:
    """The user's graph, and the form that is chosen for each call in it.

    If any textbook formula is used, all the nodes that are shown are copies of the user's.
    """

    output: Node
    is_open: Callable[[Group], bool]
    marked: Node | None
    guards: bool
    digits: int
    is_symbolic: bool

    def __post_init__(self) -> None:
        self.real_order = order = graph.in_order([self.output])
        stale = [node for node in order if any(x.changed > node.changed for x in node.inputs)]
        self._stale = {*stale, *graph.downstream(order, stale)}
        self._choice = functools.cache(self._choose)
        calls = (call for node in order for call in textbook.calls_giving(node))
        has_exact_ops = any(isinstance(node.op, textbook.Exact) for node in order)
        has_formulas = has_exact_ops or any(map(self.is_textbook, calls))
        self._copies: dict[Node, Node] = {}
        if has_formulas:
            self._copies = textbook.textbook_graph(order, self.is_textbook, true_slopes=True)
        self._originals = {copy: node for node, copy in self._copies.items()}

    def shown(self, node: Node) -> Node:
        """The node that is shown for one of the user's. A hidden guard gives its call's result."""
        for call in reversed(list(around(node.group))):
            if self.is_textbook(call) and _is_replaced(node, call):
                return self._copies.get(call.textbook.result(), node)
        return self._copies.get(node, node)

    def original(self, shown: Node) -> Node:
        """The user's node for one that is shown."""
        return self._originals.get(shown, shown)

    def purpose(self, shown: Node) -> str:
        """What a node is for, in a few words, if it is shown as a guard."""
        node = self.original(shown)
        if any(map(self.is_textbook, textbook.calls_giving(node))):
            return ""
        return textbook.purpose(node)

    def is_stale(self, shown: Node) -> bool:
        """Whether a node was computed before one of its leaves was assigned."""
        results = (c.textbook.result() for c in around(shown.group) if self.is_textbook(c))
        nodes = [self.original(shown), *results]
        return shown.op is not None and not self._stale.isdisjoint(nodes)

    def is_textbook(self, call: Group | None) -> bool:
        """Whether a call is shown as its formula."""
        return call is not None and self._choice(call) == REARRANGED

    def remark(self, call: Group) -> str:
        """What a call's frame says about its form, unless a frame around it says the same."""
        choice = self._choice(call)
        return "" if choice in map(self._choice, around(call.parent)) else choice

    @functools.cached_property
    def _reached_into(self) -> set[Group]:
        """The calls that have an inner node which must be shown: it is marked, or used outside."""
        uses = [(x, node.group) for node in self.real_order for x in textbook.operands_of(node)]
        uses += [(node, None) for node in (self.marked, self.output) if node is not None]
        reached = set[Group]()
        for node, user in uses:
            if node.op:
                calls = set(around(node.group)).difference(around(user))
                reached.update(call for call in calls if _is_replaced(node, call))
        return reached

    def _choose(self, call: Group) -> str:
        """The form of a call, in the words for its frame. A call that has no choice gives ""."""
        if not (call.textbook and self.is_open(call)):
            return ""
        for outer in map(self._choice, around(call.parent)):
            if outer.startswith(AS_COMPUTED):  # then so is every call inside it
                return outer
        result = call.textbook.result()
        if self.guards or result is None or call in self._reached_into:
            return AS_COMPUTED
        if self.is_symbolic or result in self._stale:
            return REARRANGED
        flaw = textbook.flaw(call, self.digits)
        return f"{AS_COMPUTED}: the textbook form {flaw} here" if flaw else REARRANGED


def _is_replaced(node: Node, call: Group) -> bool:
    """Whether a call's formula replaces a node: the node is between its operands and its result."""
    result = call.textbook.result() if call.textbook else None
    if result is None:
        return False
    return all(x.born < node.born < result.born for x in call.textbook.operands)
