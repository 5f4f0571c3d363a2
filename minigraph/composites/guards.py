"""The gates that keep a safe form from overflowing. `mg.draw(..., guards=True)` shows them."""

from typing import Any

from .. import ops
from ..core import Node
from ..core.textbook import guard
from ..core.tracing import leads_to
from ..ops import exp, log1p, where
from ..ops.assertions import check_labels, check_probabilities
from ..ops.elementwise import is_differentiated


def number_like(number: int, like: Node) -> Node:
    """A number in the type of a node. That is quicker than a plain one, and can be used twice."""
    return Node(like.raw.dtype.type(number))


def exp_of_minus_abs(x: Node, zero: Node, one: Node) -> tuple[Node, Node]:
    """Whether x ≥ 0, and exp(-|x|). With abs, whose slope at 0 is 0, derivatives would be lost."""
    positive = guard(x >= zero, "keeps the sign")
    mirror = guard(where(positive, number_like(-1, x), one), "the opposite sign")
    return positive, exp(guard(x * mirror, "mirrors, so exp cannot overflow"))


def less_peak(x: Node, axis: Any) -> tuple[Node, Node]:
    """x less its largest entry, and that entry."""
    fixed = guard(ops.stop_gradient(x), "the shift cancels, so it needs no gradient")
    peak = guard(ops.max(fixed, axis, keepdims=True), "the shift")
    is_finite = guard(ops.isfinite(peak), "inf − inf would be NaN")
    peak = guard(where(is_finite, peak, number_like(0, x)), "no shift by inf")
    return guard(x - peak, "shifts, so exp cannot overflow"), peak


def log_1_plus(x: Node) -> Node:
    """log(1 + x)."""
    return guard(log1p(x), "keeps digits that +1 would lose")


def weighted(weight: Node, cost: Node, zero: Node) -> Node:
    """weight × cost, where a weight of 0 gives 0 even against an infinite cost."""
    unused = guard(weight == zero, "finds the 0")
    if leads_to(weight, is_differentiated):  # its slope is the cost, so keep any that is finite
        unused = guard(unused & guard(ops.isinf(cost), "finds the inf"), "finds 0 × inf")
    return weight * guard(where(unused, zero, cost), "makes 0 × inf 0")


def checked_labels(target: Node, classes: int) -> Node:
    """The labels as whole numbers, each of which names a class."""
    return guard(check_labels(target, classes=classes), "refuses a label out of range")


def checked_probabilities(target: Node, logits: Node, **checks: bool) -> Node:
    """Check a target that is data. One that is learned or differentiated may roam."""
    if target.dtype != logits.dtype:
        target = guard(target.astype(logits.dtype), "keeps the float type")
    if leads_to(target, is_differentiated):
        return target
    return guard(check_probabilities(target, **checks), "refuses what is no probability")
