"""Activations and losses, made of primitives alone. The chain rule does the rest.

Each has two forms. `textbook` is the formula, which pictures and derivations show. `safe` is what
runs: the same function, rearranged so that no step overflows or cancels.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from .. import ops
from ..core import Node, as_node, as_nodes, composite
from ..core.textbook import guard, rearranged
from ..core.tracing import leads_to
from ..ops import exp, log, log1p, where
from ..ops.assertions import check_labels, check_probabilities
from ..ops.elementwise import floats, is_differentiated

Reduction = Literal["mean", "sum", "none"]


@composite
def sigmoid(x: Any) -> Node:
    """1 / (1 + exp(-x)): a score as a probability.

    >>> print(mg.sigmoid([-1000, 0, 1000]).value)
    [0.  0.5 1. ]
    """

    def textbook(x: Node) -> Node:
        return 1 / (1 + exp(-x))

    def safe(x: Node) -> Node:
        zero, one = _leaf(0, x), _leaf(1, x)
        positive, e = _exp_of_minus_abs(x, zero, one)
        return guard(where(positive, one, e), "undoes the mirroring") / (one + e)

    return rearranged(textbook, safe, floats(x))


@composite
def softplus(x: Any) -> Node:
    """log(1 + exp(x)), a smooth relu."""

    def textbook(x: Node) -> Node:
        return log(1 + exp(x))

    def safe(x: Node) -> Node:
        zero, one = _leaf(0, x), _leaf(1, x)
        positive, e = _exp_of_minus_abs(x, zero, one)
        return guard(where(positive, x, zero), "undoes the mirroring") + _log_1_plus(e)

    return rearranged(textbook, safe, floats(x))


@composite
def log_sigmoid(x: Any) -> Node:
    """log(sigmoid(x)), which stays finite where the sigmoid rounds to 0."""

    def textbook(x: Node) -> Node:
        return log(sigmoid(x))

    def safe(x: Node) -> Node:
        return -softplus(-x)

    return rearranged(textbook, safe, floats(x))


@composite
def relu(x: Any) -> Node:
    """max(x, 0), with slope 0 at 0. A NaN stays NaN."""

    def textbook(x: Node) -> Node:
        return ops.maximum(x, 0)

    def safe(x: Node) -> Node:
        x, zero = as_nodes(x, 0)
        return guard(where(x <= zero, zero, x), "max, with slope 0 at a tie")

    return rearranged(textbook, safe, as_node(x))


@composite
def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Node:
    """log(sum(exp(x))), a smooth maximum."""

    def textbook(x: Node) -> Node:
        return log(ops.sum(exp(x), axis, keepdims=keepdims))

    def safe(x: Node) -> Node:
        shifted, peak = _shifted(x, axis)
        total = log(ops.sum(exp(shifted), axis, keepdims=keepdims))
        return guard(total + (peak if keepdims else peak.reshape(total.shape)), "undoes the shift")

    return rearranged(textbook, safe, floats(x))


@composite
def softmax(x: Any, axis: Any = -1) -> Node:
    """exp(x) / sum(exp(x)): scores as probabilities.

    >>> print(f"{mg.softmax([1, 2, 3]):.3f}")
    [0.090 0.245 0.665]
    """

    def textbook(x: Node) -> Node:
        e = exp(x)
        return e / ops.sum(e, axis, keepdims=True)

    def safe(x: Node) -> Node:
        return textbook(_shifted(x, axis)[0])

    return rearranged(textbook, safe, floats(x))


@composite
def log_softmax(x: Any, axis: Any = -1) -> Node:
    """log(softmax(x)), which stays finite where a probability rounds to 0."""

    def textbook(x: Node) -> Node:
        return log(softmax(x, axis))

    def safe(x: Node) -> Node:
        shifted, _ = _shifted(x, axis)
        return shifted - log(ops.sum(exp(shifted), axis, keepdims=True))

    return rearranged(textbook, safe, floats(x))


@composite
def one_hot(labels: Any, classes: int, dtype: Any = np.float64) -> Node:
    """A row for each label, with 1 in the label's column and 0 elsewhere.

    >>> print(mg.one_hot([2, 0], 3).value)
    [[0. 0. 1.]
     [1. 0. 0.]]
    """

    def textbook(labels: Node) -> Node:
        return ops.astype(labels[..., None] == np.arange(classes), dtype)

    def safe(labels: Node) -> Node:
        return textbook(_labels(labels, operator.index(classes)))

    return rearranged(textbook, safe, as_node(labels))


@composite
def cross_entropy(logits: Any, target: Any, reduction: Reduction = "mean") -> Node:
    """Minus the log of the probability that softmax(logits) gives to the target.

    Classes are on the last axis. A target with an axis fewer than the logits holds labels. One
    of their shape holds probabilities: each row sums to 1, or to 0 for a sample that is left out.

    >>> print(f"{mg.cross_entropy([[0.0, 0.0]], [1]):.3f}")
    0.693
    """
    z, t = _scores_of_classes(logits, target)
    has_labels, reduce = t.shape != z.shape, _reduction(reduction)

    def textbook(z: Node, t: Node) -> Node:
        p = softmax(z)
        return reduce(-(log(pick_label(p, t)) if has_labels else ops.sum(t * log(p), -1)))

    def safe(z: Node, t: Node) -> Node:
        if not has_labels:
            costs = _weighted(_probabilities(t, z, rows=True), -log_softmax(z), _leaf(0, z))
            return reduce(ops.sum(costs, -1))
        # Only the label's entry of log_softmax is wanted, so pick before subtracting.
        shifted, _ = _shifted(z, -1)
        picked = guard(shifted[(*_samples(t.shape), _labels(t, z.shape[-1]))], "the label's score")
        return reduce(log(ops.sum(exp(shifted), -1)) - picked)

    return rearranged(textbook, safe, z, t)


@composite
def binary_cross_entropy(logits: Any, target: Any, reduction: Reduction = "mean") -> Node:
    """-t log(p) - (1 - t) log(1 - p), where p = sigmoid(logits) and t is the target."""
    reduce = _reduction(reduction)

    def textbook(z: Node, t: Node) -> Node:
        p = sigmoid(z)
        return reduce(-(t * log(p) + (1 - t) * log(1 - p)))

    def safe(z: Node, t: Node) -> Node:
        t, zero, one = _probabilities(t, z), _leaf(0, z), _leaf(1, z)
        positive, e = _exp_of_minus_abs(z, zero, one)
        # Either class costs log(1 + exp(-|z|)), and the one that z speaks against costs |z| more.
        against = guard(positive - t, "± the weight of the less likely class")
        return reduce(_log_1_plus(e) + _weighted(against, z, zero))

    return rearranged(textbook, safe, *_same_shape(logits, target))


@composite
def mse(prediction: Any, target: Any, reduction: Reduction = "mean") -> Node:
    """The squared error. Its formula is safe as it stands."""
    p, t = _same_shape(prediction, target)
    widens = np.result_type(p.dtype, t.dtype) != p.dtype
    return _reduction(reduction)(ops.square(p - (t.astype(p.dtype) if widens else t)))


@composite
def pick_label(p: Node, labels: Node) -> Node:
    """From each sample's row, the entry of its label."""
    return p[(*_samples(labels.shape), labels if labels.dtype.kind in "iu" else labels.astype(int))]


def _reduction(name: str) -> Callable[[Node], Node]:
    if name == "mean":
        return ops.mean
    if name not in ("sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {name!r}")
    return ops.sum if name == "sum" else as_node


def _samples(shape: tuple[int, ...]) -> Any:
    """The index that goes through every sample."""
    return (np.arange(shape[0]),) if len(shape) == 1 else np.indices(shape, sparse=True)


# The guards. A picture with guards=True shows each with its few words.


def _leaf(number: int, like: Node) -> Node:
    """A number in the type of a node. That is quicker than a plain one, and can be used twice."""
    return Node(like.raw.dtype.type(number))


def _exp_of_minus_abs(x: Node, zero: Node, one: Node) -> tuple[Node, Node]:
    """Whether x ≥ 0, and exp(-|x|). With abs, whose slope at 0 is 0, derivatives would be lost."""
    positive = guard(x >= zero, "keeps the sign")
    mirror = guard(where(positive, _leaf(-1, x), one), "the opposite sign")
    return positive, exp(guard(x * mirror, "mirrors, so exp cannot overflow"))


def _shifted(x: Node, axis: Any) -> tuple[Node, Node]:
    """x less its largest entry, and that entry."""
    fixed = guard(ops.stop_gradient(x), "the shift cancels, so it needs no gradient")
    peak = guard(ops.max(fixed, axis, keepdims=True), "the shift")
    is_finite = guard(ops.isfinite(peak), "inf − inf would be NaN")
    peak = guard(where(is_finite, peak, _leaf(0, x)), "no shift by inf")
    return guard(x - peak, "shifts, so exp cannot overflow"), peak


def _log_1_plus(x: Node) -> Node:
    return guard(log1p(x), "keeps digits that +1 would lose")


def _weighted(weight: Node, cost: Node, zero: Node) -> Node:
    """weight × cost, where a weight of 0 gives 0 even against an infinite cost."""
    undefined = guard(weight == zero, "finds the 0") & guard(ops.isinf(cost), "finds the inf")
    return weight * guard(where(guard(undefined, "finds 0 × inf"), zero, cost), "makes 0 × inf 0")


def _labels(target: Node, classes: int) -> Node:
    return guard(check_labels(target, classes=classes), "refuses a label out of range")


def _probabilities(target: Node, logits: Node, **checks: bool) -> Node:
    """Check a target that is data. One that is learned or differentiated may roam."""
    if target.dtype != logits.dtype:
        target = guard(target.astype(logits.dtype), "keeps the float type")
    if leads_to(target, is_differentiated):
        return target
    return guard(check_probabilities(target, **checks), "refuses what is no probability")


# The shapes that a loss takes


def _operands(prediction: Any, target: Any) -> tuple[Node, Node]:
    p = floats(prediction)
    if isinstance(target, Node):
        return p, target
    return p, as_nodes(p, target)[1].named("target")


def _same_shape(prediction: Any, target: Any) -> tuple[Node, Node]:
    """Refuse to broadcast: (64, 1) against (64,) would compare every sample with every other."""
    p, t = _operands(prediction, target)
    if p.shape != t.shape:
        raise ValueError(f"the prediction has shape {p.shape}, and the target has {t.shape}")
    return p, t


def _scores_of_classes(logits: Any, target: Any) -> tuple[Node, Node]:
    z, t = _operands(logits, target)
    if z.shape[-1:] in ((), (1,)):
        raise ValueError(
            f"logits of shape {z.shape} have one class on their last axis, whose probability is "
            "always 1: for one logit a sample, use mg.binary_cross_entropy"
        )
    if t.shape not in (z.shape, z.shape[:-1]):
        raise ValueError(
            f"logits of shape {z.shape} need labels of shape {z.shape[:-1]} or probabilities "
            f"of shape {z.shape}, and the target has shape {t.shape}"
        )
    return z, t
