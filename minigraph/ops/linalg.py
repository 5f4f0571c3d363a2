"""The counterparts of `np.linalg`, reached as `mg.linalg`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core import Array, Kind, Node, as_nodes, composite
from ..core.arrays import unbroadcast
from . import elementwise, reductions
from .products import flipped
from .registry import built_in

__all__ = ["det", "inv", "norm", "slogdet", "solve"]


def _solve_right_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    return unbroadcast(np.linalg.solve(flipped(a), g), b.shape)


def _solve_left_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    return unbroadcast(-np.linalg.solve(flipped(a), g) @ flipped(out), a.shape)


inv = built_in(
    Kind.MATRIX, "inv", np.linalg.inv, lambda g, out, a: -flipped(out) @ g @ flipped(out)
)
_solve = built_in(Kind.MATRIX, "solve", np.linalg.solve, _solve_left_rule, _solve_right_rule)
_det_sign = built_in(Kind.MATRIX, "det_sign", lambda a: np.linalg.slogdet(a)[0], None)
_log_det = built_in(
    Kind.MATRIX,
    "logabsdet",
    lambda a: np.linalg.slogdet(a)[1],
    lambda g, out, a: g[..., None, None] * flipped(_inverse_or_nan(a)),
)


def _inverse_or_nan(a: Array) -> Array:
    """A singular matrix has no slope. Say so with inf and NaN, as log(0) does."""
    regular = np.isfinite(np.linalg.slogdet(a)[1])[..., None, None]
    eye = np.diag(np.ones_like(a, shape=a.shape[-1:]))
    return np.linalg.inv(np.where(regular, a, eye)) / regular


class SlogdetResult(NamedTuple):
    """The determinant is sign × exp(logabsdet)."""

    sign: Node
    logabsdet: Node


def solve(a: Any, b: Any) -> Node:
    """The x with a @ x = b."""
    matrix, right = as_nodes(a, b)
    return _solve(matrix, right[:, None])[..., 0] if right.ndim == 1 else _solve(matrix, right)


def slogdet(a: Any) -> SlogdetResult:
    """The sign of the determinant, and the log of its size."""
    return SlogdetResult(_det_sign(a), _log_det(a))


@composite
def det(a: Any) -> Node:
    """The determinant. Its gradient needs a matrix that is not singular."""
    sign, log_size = slogdet(a)
    return sign * elementwise.exp(log_size)


@composite
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Node:
    """Any vector norm, or a matrix norm of order 'fro', ±1 or ±inf."""
    x = elementwise.floats(x)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return elementwise.sqrt(reductions.sum(elementwise.square(x), axes, keepdims=keepdims))
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(abs(x), float(ord), axes, keepdims)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sums = reductions.sum(abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
        return (reductions.max if ord > 0 else reductions.min)(sums, axes, keepdims=keepdims)
    raise TypeError(f"norm with {ord=} over {len(axes)} axes has no counterpart in minigraph")


def _vector_norm(sizes: Node, ord: float, axes: tuple[int, ...], keepdims: bool) -> Node:
    if math.isinf(ord):
        return (reductions.max if ord > 0 else reductions.min)(sizes, axes, keepdims=keepdims)
    if ord == 0:
        return reductions.sum(sizes != 0, axes, sizes.dtype, keepdims=keepdims)
    if ord == 1:
        return reductions.sum(sizes, axes, keepdims=keepdims)
    return reductions.sum(sizes**ord, axes, keepdims=keepdims) ** (1 / ord)
