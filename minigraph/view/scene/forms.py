"""Which form of each opened composite a view shows: the textbook's, or the one that is computed."""

import functools
from collections.abc import Callable

from ...core import Node, in_order, textbook
from ...core.textbook import around
from ...core.tracing import Group

REARRANGED, AS_COMPUTED = "computed in a rearranged form", "as computed"


class Forms:
    """The user's graph, with the textbook formula for each opened call where that is true to it.

    `twin` leads from the user's nodes to the ones that are shown.
    """

    def __init__(
        self,
        output: Node,
        is_open: Callable[[Group], bool],
        marked: Node | None,
        guards: bool,
        digits: int,
    ) -> None:
        self.real_order = in_order([output])
        self._is_open, self._marked, self._guards, self._digits = is_open, marked, guards, digits
        self._stale = _stale(self.real_order)
        self._remarks: dict[Group, str] = {}
        calls = (call for node in self.real_order for call in textbook.calls_giving(node))
        self._twins: dict[Node, Node] = {}
        if any(map(self.is_textbook, calls)):
            self._twins = textbook.textbook_twins(self.real_order, self.is_textbook)
        self._originals = {twin: node for node, twin in self._twins.items()}
        self.twin(output).raw_grad = output.raw_grad

    def twin(self, node: Node) -> Node:
        """The node that is shown for one of the user's. For a hidden guard, its call's result."""
        for call in list(around(node.group))[::-1]:
            if self.is_textbook(call) and all(node.born > x.born for x in call.textbook.operands):
                return self._twins.get(call.textbook.result(), node)
        return self._twins.get(node, node)

    def purpose(self, shown: Node) -> str:
        """What a guard is for."""
        hidden = any(map(self.is_textbook, textbook.calls_giving(self._original(shown))))
        return "" if hidden else textbook.purpose(self._original(shown))

    def is_stale(self, shown: Node) -> bool:
        """Whether a node was computed before one of its leaves was assigned."""
        if not self._stale or shown.op is None:
            return False
        results = (c.textbook.result() for c in around(shown.group) if self.is_textbook(c))
        return not self._stale.isdisjoint([self._original(shown), *results])

    def is_textbook(self, call: Group | None) -> bool:
        """Whether a call is shown as its formula."""
        return call is not None and self._choice(call) == REARRANGED

    def remark(self, call: Group) -> str:
        """What a call's frame says of its form, unless a frame around it says the same."""
        choice = self._choice(call)
        return "" if choice in map(self._choice, around(call.parent)) else choice

    def _original(self, shown: Node) -> Node:
        return self._originals.get(shown, shown)

    def _choice(self, call: Group) -> str:
        if call.textbook is None:
            return ""
        if call not in self._remarks:
            self._remarks[call] = self._choose(call) if self._is_open(call) else ""
        return self._remarks[call]

    @functools.cached_property
    def _reached_into(self) -> set[Group]:
        """The calls with an inner node that must be shown: the marked one, or one used outside."""
        uses = [(source, node.group) for node in self.real_order for source in node.inputs]
        uses += [(node, None) for node in (self._marked, self.real_order[-1]) if node is not None]
        return {
            call
            for node, user in uses
            if node.op and node.group is not user
            for call in around(node.group)
            if call.textbook and call.textbook.result() is not node and call not in around(user)
        }

    def _choose(self, call: Group) -> str:
        for outer in map(self._choice, around(call.parent)):
            if outer.startswith(AS_COMPUTED):
                return outer
        result = call.textbook.result()
        if self._guards or result is None or call in self._reached_into:
            return AS_COMPUTED
        flaw = "" if result in self._stale else textbook.flaw(call, self._digits)
        return f"{AS_COMPUTED}: the textbook form {flaw} here" if flaw else REARRANGED


def _stale(order: list[Node]) -> set[Node]:
    stale: set[Node] = set()
    for node in order:
        if any(source in stale or source.changed > node.changed for source in node.inputs):
            stale.add(node)
    return stale
