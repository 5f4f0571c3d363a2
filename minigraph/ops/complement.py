"""Subtraction, which keeps the digits of `1 - p` when p is a sigmoid.

Near 1 a float has no room for what p lacks, so `log(1 - p)` would be inexact from z = 20 and -inf
from 37. But p = 1 / (1 + e) still has its operand, and 1 - p = e / (1 + e). The difference
between the two is added to the plain result. It is never more than a rounding, so it cannot
change what a formula means, and views leave it out.
"""

import operator
from typing import Any, NamedTuple

import numpy as np

from ..core import Kind, Node, Primitive, graph
from ..core.checks import while_rules_run
from ..core.in_place import READING_HISTORY
from ..core.textbook import corrected
from .elementwise import add, divide, exp, power, reciprocal, stop_gradient, where
from .registry import BUILT_IN, BuiltIn

MAX_STEPS = 8  # of reshaping, indexing and choosing, between a sigmoid and its use
SATURATED = 1e-6  # below this 1 - p, the quotient rule loses six digits of exp(z) / (1 + exp(z))


class _Complement(NamedTuple):
    """1 - p as a fraction whose two parts are in the graph already."""

    numerator: Node
    denominator: Node


class _Subtract(BuiltIn):
    __doc__ = vars(BuiltIn)["__doc__"]  # or Python would give a subclass None

    def __call__(self, *given: Any, **params: Any) -> Node:
        difference = Primitive.__call__(self, *given, **params)
        one, p = difference.inputs
        if one.op or not p.op or READING_HISTORY.get():  # a rule or a copy stays as it is
            return difference
        return _with_lost_digits(difference)


subtract = BUILT_IN["subtract"] = _Subtract(
    "subtract", operator.sub, (lambda g, out, x, y: g, lambda g, out, x, y: -g), Kind.ELEMENTWISE
)
"""`subtract(x, y)`: x - y. If x is 1 and y is a sigmoid, no digit is lost to cancellation."""


def _with_lost_digits(difference: Node) -> Node:
    one, p = difference.inputs
    fraction = _complement(p, MAX_STEPS) if _is_number(one, 1) else None
    return difference if fraction is None else _corrected(difference, fraction)


@while_rules_run
def _corrected(difference: Node, fraction: _Complement) -> Node:
    exact = fraction.numerator / fraction.denominator
    lost = exact - difference
    is_rounding = abs(lost) <= 2 * np.finfo(difference.inputs[1].dtype).eps
    if fraction.numerator.op:
        return corrected(difference, stop_gradient(where(is_rounding, lost, 0)))
    # p is e / (1 + e), whose own slope cancels near 1. There the gradient goes round it.
    goes_round = is_rounding & (exact < SATURATED)
    return (add if goes_round.raw.any() else corrected)(difference, where(goes_round, lost, 0))


def _is_number(node: Node, number: int) -> bool:
    return not (node.op or node.is_variable) and bool((node.raw == number).all())


def _complement(p: Node, steps: int) -> _Complement | None:
    """1 - p, if p is a sigmoid or some entries of one."""
    if p.op is None or not steps:
        return None
    if p.op is divide:
        return _of_quotient(p.inputs[0], p.inputs[1])
    if p.op is reciprocal or (p.op is power and _is_number(p.inputs[1], -1)):
        return _of_quotient(None, p.inputs[0])
    if p.op is BUILT_IN["where"]:  # one form for each sign of z: take the one for z > 0
        branches = (_complement(branch, steps - 1) for branch in p.inputs[1:])
        return next((each for each in branches if each and each.numerator.op), None)
    if p.op.kind not in (Kind.LAYOUT, Kind.INDEX) and p.op is not BUILT_IN["copy"]:
        return None
    whole = _complement(p.inputs[0], steps - 1)
    if whole is None or any(part.shape not in ((), p.inputs[0].shape) for part in whole):
        return None
    return _Complement(*(graph.like(p, [x, *p.inputs[1:]]) if x.shape else x for x in whole))


def _of_quotient(top: Node | None, total: Node) -> _Complement | None:
    """1 - p for p = top / (1 + e), where top is 1 or None, e, or a choice between the two."""
    if total.op is not add:
        return None
    one, e = sorted(total.inputs, key=lambda term: term.op is not None)
    if e.op not in (exp, power) or not _is_number(one, 1):
        return None
    if top is None or _is_number(top, 1) or top.op is BUILT_IN["where"]:
        return _Complement(e, total)
    is_e = top is e or (top.op is e.op is exp and top.inputs[0] is e.inputs[0])
    return _Complement(one, total) if is_e else None
