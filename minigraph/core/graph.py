"""The one way to walk, copy and rewrite a graph. The nodes that it is given are never changed."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from .arrays import Array
from .checks import while_rules_run
from .engine import Node, in_order

__all__ = ["copy", "downstream", "in_order", "like", "rewrite"]

T = TypeVar("T")


def downstream(order: Iterable[Node], sources: Iterable[Node]) -> list[Node]:
    """The nodes of `order` that were computed from a source, by any edge."""
    reached, found = set(sources), []
    for node in order:
        if node not in reached and not reached.isdisjoint(node.inputs):
            reached.add(node)
            found.append(node)
    return found


@while_rules_run
def rewrite(
    order: Iterable[Node],
    change: Callable[[Node, list[Any]], T],
    known: Mapping[Node, T] | None = None,
    keep: Collection[Node] | None = None,
) -> dict[Node, T]:
    """Give each node `change(node, what its inputs were given)`, unless it is `known` already.

    That may be a new node, a value or anything else. An input outside `order` stands for itself.
    If only some results are to `keep`, each other one is let go after its last use.
    """
    new, order = dict(known or {}), list(order)
    last_use = {} if keep is None else {x: node for node in order for x in node.inputs}
    for node in order:
        if node not in new:
            new[node] = change(node, [new.get(source, source) for source in node.inputs])
        for source in node.inputs:
            if last_use.get(source) is node and source not in (keep or ()):
                new.pop(source, None)
    return new


def like(node: Node, inputs: Iterable[Node], raw: Array = None, **params: Any) -> Node:
    """A node with the op, name and group of another, on other inputs and any other `params`.

    Its value is `raw` if that is given. Otherwise it is computed again if anything differs.
    """
    inputs, settings = tuple(inputs), node.params | params
    if raw is None:
        same = all(a.raw is b.raw for a, b in zip(inputs, node.inputs, strict=True)) and not params
        values = [source.raw for source in inputs]
        raw = node.raw if same or node.op is None else node.op.compute(values, settings)
    made = Node(raw, node.op, inputs, settings)
    made.name, made.group = node.name, node.group
    made.is_variable, made.is_constant = node.is_variable, node.is_constant
    return made


def copy(
    order: Iterable[Node], replacements: Mapping[Node, Node] | None = None
) -> dict[Node, Node]:
    """A new node for each of `order`, with some replaced and the rest computed from those."""
    return rewrite(order, like, replacements)
