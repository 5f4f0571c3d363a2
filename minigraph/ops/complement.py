"""Subtraction and `log1p`, which keep the digits of `1 - p` when p is a sigmoid.

Near 1 a float has no room for what p lacks, so `log(1 - p)` would be inexact from z = 20 and -inf
from 37. But p = 1 / (1 + e) still has its operand, and 1 - p = e / (1 + e). The difference
between the two is added to the plain result. It is never more than a rounding, so it cannot
change what a formula means, and views leave it out.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Kind, Node, Primitive, graph
from ..core.checks import while_rules_run
from ..core.in_place import READING_HISTORY
from ..core.textbook import corrected
from .elementwise import add, divide, exp, log, maximum, minimum, power, stop_gradient, where
from .registry import BUILT_IN, BuiltIn
from .shapes import broadcast_to

MAX_STEPS = 8  # of reshaping, indexing and choosing, between a sigmoid and its use
SATURATED = 1e-6  # below this 1 - p, the quotient rule loses six digits of exp(z) / (1 + exp(z))
WHERE = BUILT_IN["where"]

Complement = tuple[Node, bool] | None
"""1 - p with all its digits, and whether the slope of p itself goes wrong near 1."""
Pick = Callable[[Node], Node]
"""The reshapes and indices on the way from a sigmoid, so that only entries in use are computed."""


class _Subtract(BuiltIn):
    __doc__ = vars(BuiltIn)["__doc__"]  # or Python would give a subclass None

    def __call__(self, *given: Any, **params: Any) -> Node:
        difference = Primitive.__call__(self, *given, **params)
        one, p = difference.inputs
        if one.op or not p.op or READING_HISTORY.get():  # a rule or a copy stays as it is
            return difference
        return _with_lost_digits(difference) if _is_number(one, 1) else difference


subtract = BUILT_IN["subtract"] = _Subtract(
    "subtract", operator.sub, (lambda g, out, x, y: g, lambda g, out, x, y: -g), Kind.ELEMENTWISE
)
"""`subtract(x, y)`: x - y. If x is 1 and y is a sigmoid, no digit is lost to cancellation."""


def log1p(x: Any) -> Node:
    """log(1 + x), with all its digits near 0, and near -1 too if x is minus a sigmoid.

    Args:
        x: A node, an array or a list.

    Returns:
        A node of the same shape.
    """
    return through_complement(BUILT_IN["log1p"](x), log)


def through_complement(plain: Node, of_log: Primitive) -> Node:
    """An op that takes log(1 + x). If x is -p, that becomes `of_log` on 1 - p, with its digits."""
    *others, x = plain.inputs
    if x.op is not BUILT_IN["negative"] or (rest := 1 - x.inputs[0]).op is subtract:
        return plain
    result = of_log(*others, rest)
    lost = where((x > -0.5) & (plain != result), plain - result, 0)  # where p is small
    return corrected(result, stop_gradient(lost))


@while_rules_run
def _with_lost_digits(difference: Node) -> Node:
    p = difference.inputs[1]
    if not (found := _complement(p, lambda x: x, MAX_STEPS)):
        return difference
    exact, cancels = found
    lost = exact - difference
    is_rounding = abs(lost) <= 2 * np.finfo(p.dtype).eps
    if not cancels:
        return corrected(difference, stop_gradient(where(is_rounding, lost, 0)))
    goes_round = is_rounding & (exact < SATURATED)  # there the gradient does not pass through p
    return (add if goes_round.raw.any() else corrected)(difference, where(goes_round, lost, 0))


def _is_number(node: Node, number: int) -> bool:
    return not (node.op or node.is_variable) and bool((node.raw == number).all())


def _complement(p: Node, pick: Pick, steps: int) -> Complement:
    """1 - pick(p), if p is a sigmoid, some entries of one, or a choice that has one."""
    if p.op is None or not steps:
        return None
    first, *others = p.inputs
    if p.op is divide:
        return _of_quotient(first, others[0], pick)
    if p.op is BUILT_IN["reciprocal"] or (p.op is power and _is_number(others[0], -1)):
        return _of_quotient(None, first, pick)
    if p.op in (WHERE, maximum, minimum):
        return _of_choice(p, pick, steps - 1)
    if p.op.kind not in (Kind.LAYOUT, Kind.INDEX) and p.op is not BUILT_IN["copy"]:
        return None

    def moved(x: Node) -> Node:
        return pick(graph.like(p, [broadcast_to(x, first.shape), *others])) if x.shape else x

    return _complement(first, moved, steps - 1)


def _of_choice(p: Node, pick: Pick, steps: int) -> Complement:
    """The same choice among the complements, as in `clip`, or in a form for each sign of z."""
    found = {x: each for x in p.inputs[-2:] if (each := _complement(x, pick, steps))}
    if not found:
        return None
    a, b = (found[x][0] if x in found else 1 - pick(x) for x in p.inputs[-2:])
    cancels = all(each[1] for each in found.values())
    if p.op is WHERE:
        return where(pick(p.inputs[0]), a, b), cancels
    # Two sigmoids that round to 1 tie, and would share the gradient.
    return (maximum if p.op is minimum else minimum)(a, b), cancels or len(found) > 1


def _of_quotient(top: Any, total: Node, pick: Pick) -> Complement:
    """1 - p for p = top / (a + b), where a term is an exp. The top is a term, or chooses one."""
    if total.op is not add or not any(term.op in (exp, power) for term in total.inputs):
        return None
    is_one = top is None or top.op is WHERE or _is_number(top, 1)
    for term, other in (total.inputs, total.inputs[::-1]):
        if _is_number(term, 1) if is_one else _is_same(top, term):
            return pick(other) / pick(total), not is_one
    return None


def _is_same(a: Node, b: Node) -> bool:
    """One node, or `exp(z)` written twice."""
    return a is b or (a.op is b.op is exp and a.inputs[0] is b.inputs[0])
