"""Activations and losses, made of primitives alone. The chain rule does the rest.

Each is the textbook formula, arranged so that no step overflows or cancels.
"""

import operator
from typing import Any, Literal

import numpy as np

from . import ops
from .core import Node, as_node, as_nodes, composite
from .core.tracing import leads_to
from .ops import exp, log, log1p, where
from .ops.elementwise import argument, floats
from .ops.guards import check_labels, check_probabilities

Reduction = Literal["mean", "sum", "none"]


def _mirrored(x: Node) -> tuple[Node, Node]:
    """Whether x ≥ 0, and |x|. Unlike abs it has slope 1 at 0, so no derivative is lost there."""
    positive = x >= 0
    return positive, where(positive, x, -x)


@composite
def sigmoid(x: Any) -> Node:
    """1 / (1 + exp(-x)): four gates, run on the side where exp cannot overflow.

    >>> print(mg.sigmoid([-1000, 0, 1000]).value)
    [0.  0.5 1. ]
    """
    positive, size = _mirrored(floats(x))
    e = exp(-size)
    s = 1 / (1 + e)
    return where(positive, s, e * s)  # sigmoid(-m) = exp(-m) sigmoid(m)


@composite
def softplus(x: Any) -> Node:
    """log(1 + exp(x)), a smooth relu."""
    x = floats(x)
    positive, size = _mirrored(x)
    return where(positive, x, 0) + log1p(exp(-size))


@composite
def log_sigmoid(x: Any) -> Node:
    """log(sigmoid(x)), which stays finite where the sigmoid rounds to 0."""
    return -softplus(-floats(x))


@composite
def relu(x: Any) -> Node:
    """max(x, 0), with slope 0 at 0. A NaN stays NaN."""
    x = as_node(x)
    return where(x <= 0, 0, x)


def _peak(x: Node, axis: Any) -> Node:
    """What to subtract so that exp cannot overflow. It cancels out, so it needs no gradient."""
    peak = ops.max(ops.stop_gradient(x), axis, keepdims=True)
    return where(ops.isfinite(peak), peak, 0)


@composite
def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Node:
    """log(sum(exp(x))), a smooth maximum."""
    x = floats(x)
    peak = _peak(x, axis)
    total = ops.sum(exp(x - peak), axis, keepdims=keepdims)
    return log(total) + (peak if keepdims else peak.reshape(total.shape))


@composite
def softmax(x: Any, axis: Any = -1) -> Node:
    """exp(x) / sum(exp(x)): scores as probabilities.

    >>> print(f"{mg.softmax([1, 2, 3]):.3f}")
    [0.090 0.245 0.665]
    """
    x = floats(x)
    e = exp(x - _peak(x, axis))
    return e / ops.sum(e, axis, keepdims=True)


@composite
def log_softmax(x: Any, axis: Any = -1) -> Node:
    """log(softmax(x)), which stays finite where a probability rounds to 0."""
    x = floats(x)
    shifted: Node = x - _peak(x, axis)
    return shifted - log(ops.sum(exp(shifted), axis, keepdims=True))


@composite
def one_hot(labels: Any, classes: int, dtype: Any = np.float64) -> Node:
    """A row for each label, with 1 in the label's column and 0 elsewhere.

    >>> print(mg.one_hot([2, 0], 3).value)
    [[0. 0. 1.]
     [1. 0. 0.]]
    """
    checked = check_labels(labels, classes=operator.index(classes))
    return ops.astype(checked[..., None] == np.arange(classes), dtype)


@composite
def cross_entropy(logits: Any, target: Any, reduction: Reduction = "mean") -> Node:
    """Minus the log of the probability that softmax(logits) gives to the target.

    Classes are on the last axis. A target of the logits' shape holds probabilities, and one
    with an axis fewer holds labels.

    >>> print(f"{mg.cross_entropy([[0.0, 0.0]], [1]):.3f}")
    0.693
    """
    z, t = _operands(logits, target)
    if not z.shape or t.shape not in (z.shape, z.shape[:-1]):
        raise ValueError(
            f"logits of shape {z.shape} need labels of shape {z.shape[:-1]} or probabilities "
            f"of shape {z.shape}, and the target has shape {t.shape}"
        )
    if t.shape == z.shape:
        return _reduced(ops.sum(_weighted(_probabilities(t, z), -log_softmax(z)), -1), reduction)
    # Only the label's entry of log_softmax is wanted, so pick before subtracting.
    shifted = z - _peak(z, -1)
    picked = shifted[(*_samples(t.shape), check_labels(t, classes=z.shape[-1]))]
    return _reduced(log(ops.sum(exp(shifted), -1)) - picked, reduction)


@composite
def binary_cross_entropy(logits: Any, target: Any, reduction: Reduction = "mean") -> Node:
    """-t log(p) - (1 - t) log(1 - p), where p = sigmoid(logits) and t is the target."""
    z, t = _same_shape(logits, target)
    t = _probabilities(t, z)
    positive, size = _mirrored(z)
    # Either class costs log(1 + exp(-|z|)), and the one that z speaks against costs |z| more.
    against = where(positive, 1 - t, t)
    return _reduced(log1p(exp(-size)) + _weighted(against, size), reduction)


@composite
def mse(prediction: Any, target: Any, reduction: Reduction = "mean") -> Node:
    """The squared error."""
    p, t = _same_shape(prediction, target)
    return _reduced(ops.square(p - _like(t, p)), reduction)


def _samples(shape: tuple[int, ...]) -> Any:
    """The index that goes through every sample."""
    return (np.arange(shape[0]),) if len(shape) == 1 else np.indices(shape, sparse=True)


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


def _like(target: Node, prediction: Node) -> Node:
    return target if target.dtype == prediction.dtype else target.astype(prediction.dtype)


def _probabilities(target: Node, logits: Node) -> Node:
    """Check a target that is data. One that is learned or differentiated may roam."""
    target = _like(target, logits)
    gets_gradient = leads_to(target, lambda node: node.is_variable or node.op is argument)
    return target if gets_gradient else check_probabilities(target)


def _weighted(weight: Node, cost: Node) -> Node:
    """weight × cost, where a weight of 0 gives 0 even against an infinite cost."""
    return weight * where((weight == 0) & ops.isinf(cost), 0, cost)


def _reduced(losses: Node, reduction: str) -> Node:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    if reduction == "none":
        return losses
    return ops.mean(losses) if reduction == "mean" else ops.sum(losses)
