"""The chain rule on terms. Each formula comes from running an op's own rule on nodes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...core import Kind, Node, as_node, constant, graph
from ...core.arrays import unbroadcast
from ...core.tracing import Trace
from ...ops import BUILT_IN
from .composites import Algorithm, is_packed
from .reading import keywords_of, term_of
from .terms import Term, add, is_number, simplified, subterms

MAX_RULE = 16  # symbols; a longer rule is an algorithm, and not a formula


def rule_of(node: Node, i: int, upstream: Term, known: Mapping[Node, Term], summed: bool) -> Term:
    """What input i's rule makes of `upstream`. If `summed`, broadcasting is undone as well.

    A rule that has no short formula is only named.
    """
    assert node.op is not None
    inputs, g = [known[x] for x in node.inputs], constant(np.ones_like(node.raw))
    # The slope of 1/x is -1/x², whatever the result is called.
    out = term_of(node, inputs) if known[node].op == "symbol" else known[node]
    given = dict(zip(node.inputs, inputs, strict=True)) | {node: out, g: upstream}
    if (part := _run_rule(node, i, g)) is not None:
        part = unbroadcast(part, node.inputs[i].shape) if summed else part
        order = graph.in_order([part], since=g.born)
        if all(x in given or x.born > g.born for x in order):
            term = graph.rewrite(order, lambda x, args: term_of(x, args, True), given)[part]
            is_short = term.size <= MAX_RULE + 3 * sum(x.size for x in given.values())
            if is_short and not any(x.op == "array" and x.data > g.born for x in subterms([term])):
                return term
    keywords = keywords_of(node.params | ({"input": i} if len(inputs) > 1 else {}))
    data = f"{node.op.name}_backward", keywords, node.born
    return Term("backward", (upstream, *inputs), node.inputs[i].shape, data)


def _run_rule(node: Node, i: int, g: Node) -> Node | None:
    op: Any = node.op
    if isinstance(op, Algorithm) or is_packed(node):
        return None
    if op is BUILT_IN["prod"] and (x := node.inputs[0]).raw.all():
        # The real rule is an algorithm that allows for zeros.
        kept = [1 if axis in node.params["axis"] else n for axis, n in enumerate(x.shape)]
        return as_node((g * node).reshape(kept) / x)
    if op.kind is not Kind.CUSTOM:
        return as_node(op.apply_rule(i, g, node, node.inputs, node.params))
    try:  # as when compiling, the rule may not read a value, which the formula would freeze
        with Trace({g, node, *node.inputs}, compiling=True).running():
            return as_node(op.apply_rule(i, g, node, node.inputs, node.params))
    except Exception:  # a user's rule may be written for arrays alone, and fail in any way
        return None


def chain_rule(
    order: Sequence[Node],
    on_path: Collection[Node],
    known: Mapping[Node, Term],
    seed: Term,
    handed_on: Mapping[Node, Term],
) -> dict[Node, Term]:
    """Each node's gradient, from that of the last. One in `handed_on` passes back that symbol.

    Nodes with the same term are one value computed twice, so the first takes their gradient.
    """
    first = {known[node]: node for node in reversed(order) if node in on_path}
    gradients = {order[-1]: seed}
    for node in reversed(order):
        if node not in gradients or node not in on_path:
            continue
        gradients[node] = simplified(gradients[node])
        upstream = handed_on.get(node, gradients[node])
        parts = [] if first[known[node]] is node else [(first[known[node]], upstream)]
        for i, source in enumerate(() if parts or is_number(upstream, 0) else node.inputs):
            if source in on_path and node.passes_gradient_to(i):
                parts.append((source, rule_of(node, i, upstream, known, summed=True)))
        for source, part in parts:
            gradients[source] = add(part, gradients[source]) if source in gradients else part
    return gradients
