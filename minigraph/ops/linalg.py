"""The counterparts of `np.linalg`, reached as `mg.linalg`."""

import math
from collections import namedtuple
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core import Array, Kind, Node, as_nodes, composite
from ..core.arrays import unbroadcast
from ..core.textbook import guard, rearranged
from . import reductions
from .decompositions import cholesky, eigh, eigvalsh, mirrored, qr, svd, svdvals
from .determinants import det
from .elementwise import as_floats, floats, sqrt, square, typed, where
from .matrices import eye, raising
from .products import flipped
from .registry import built_in
from .shapes import expand_dims, moveaxis

# fmt: off
__all__ = [
    "cholesky", "det", "eigh", "eigvalsh", "inv", "lstsq", "norm", "pinv", "qr", "slogdet", "solve",
    "svd", "svdvals",
]
# fmt: on


NOISE = 1e-8  # singular values this much below the largest are too small to move the rest


def _solve_values(a: Array, b: Array) -> Array:
    if a.shape[:-2] != b.shape[:-2] and min(a.ndim, b.ndim) > 1:  # CuPy's does not broadcast
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (np.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    return np.linalg.solve(a, b)


def _solve_right_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    return unbroadcast(_solve.within_rule(flipped(a), g), b.shape)


def _solve_left_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    return unbroadcast(-_solve.within_rule(flipped(a), g) @ flipped(out), a.shape)


inv = built_in(
    Kind.MATRIX, "inv", raising(np.linalg.inv), lambda g, out, a: -flipped(out) @ g @ flipped(out)
)
"""`inv(a)`: the inverse of a square matrix, or of each in a stack."""
_solve = built_in(Kind.MATRIX, "solve", raising(_solve_values), _solve_left_rule, _solve_right_rule)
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
    return np.linalg.inv(np.where(regular, a, eye(a))) / regular


def _pinv_rule(g: Array, out: Array, a: Array, rcond: float) -> Array:
    """As for the inverse, and two terms for the turning of a's rows and columns."""
    if a.shape[-2] < a.shape[-1]:  # the brackets below keep every square matrix small if a is tall
        return flipped(_pinv_rule(flipped(g), flipped(out), flipped(a), rcond))
    p, h = flipped(out), flipped(g)
    columns, rows = h @ (out @ p), p @ (out @ h)
    return (columns - a @ (out @ columns)) + (rows - rows @ (out @ a)) - p @ (g @ p)


def _lstsq_values(a: Array, b: Array, rcond: float) -> Array:
    """pinv(a) @ b, a factor at a time. Multiplying them out first would spoil the fit if the
    columns are nearly dependent, as the powers in a polynomial are."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return flipped(vh) @ (flipped(u) @ b / np.where(s > rcond * s[..., :1], s, np.inf)[..., None])


def _lstsq_left_rule(g: Array, out: Array, a: Array, b: Array, rcond: float) -> Array:
    """As for solve, and a term each for the residuals and for the null space."""
    p = flipped(_pinv.within_rule(a, rcond=rcond))
    h = p @ g
    turns = (b - a @ out) @ (flipped(h) @ p) + (p @ out) @ flipped(g - flipped(a) @ h)
    return unbroadcast(turns - h @ flipped(out), a.shape)


def _lstsq_right_rule(g: Array, out: Array, a: Array, b: Array, rcond: float) -> Array:
    return unbroadcast(_lstsq.within_rule(flipped(a), g, rcond=rcond), b.shape)


_pinv = built_in(Kind.MATRIX, "pinv", np.linalg.pinv, _pinv_rule)
_lstsq = built_in(Kind.MATRIX, "least_squares", _lstsq_values, _lstsq_left_rule, _lstsq_right_rule)


SlogdetResult = namedtuple("SlogdetResult", "sign logabsdet")
"""The determinant is sign × exp(logabsdet)."""


def solve(a: Any, b: Any) -> Node:
    """The x with a @ x = b.

    Args:
        a: A square matrix, or a stack of them.
        b: A vector, a matrix or a stack of matrices.

    Returns:
        A node of the shape of `b`, with the stacks broadcast.
    """
    matrix, right = as_nodes(a, b)
    return _solve(matrix, right[:, None])[..., 0] if right.ndim == 1 else _solve(matrix, right)


def slogdet(a: Any) -> SlogdetResult:
    """The sign of the determinant, and the log of its size.

    Args:
        a: A square matrix, or a stack of them.

    Returns:
        The pair `(sign, logabsdet)` of nodes.
    """
    return SlogdetResult(_det_sign(a), _log_det(a))


@composite
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = ...) -> Node:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as 0.

    Args:
        a: A matrix, or a stack of matrices.
        rcond: The cutoff; 1e-15 by default.
        hermitian: Whether to read `a` as symmetric, from its lower triangle.
        rtol: Another name for it. None means the longer side times the type's rounding.

    Returns:
        A node of the shape of the transpose.
    """
    x = mirrored(floats(a)) if hermitian else floats(a)
    if rcond is not None and rtol is not ...:
        raise ValueError("rcond and rtol are two names for one number: give only one")
    rtol = max(x.shape[-2:]) * np.finfo(x.dtype).eps if rtol is None else rtol
    cutoff = float(rcond if rcond is not None else 1e-15 if rtol is ... else rtol)
    whole = _pinv(x, rcond=cutoff)
    if cutoff <= NOISE:
        return whole
    # The rule takes what is cut off to be 0. Where it is not, go through the singular vectors.
    u, s, vh = svd(x, full_matrices=False)
    kept, noise = s > cutoff * s[..., :1], max(NOISE, 16 * float(np.finfo(x.dtype).eps))
    truncated = flipped(u / where(kept, s, np.inf)[..., None, :] @ vh)
    return where((kept | (s <= noise * s[..., :1])).all(-1)[..., None, None], whole, truncated)


@composite
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Node, Node, Node, Node]:
    """The shortest x that brings a @ x closest to b, the squared residuals, a's rank, and its
    singular values. A tall matrix always has residuals: NumPy's have no entries at low rank.

    Args:
        a: A matrix.
        b: A vector, or a matrix with a column for each problem.
        rcond: Singular values up to this times the largest count as 0.

    Returns:
        Those four, as nodes.
    """
    matrix, right = as_floats(a, b)
    if matrix.ndim != 2 or right.ndim not in (1, 2) or len(matrix) != len(right):
        raise np.linalg.LinAlgError(f"lstsq cannot fit shape {matrix.shape} to {right.shape}")
    dtype, eps = np.result_type(matrix.dtype, right.dtype), float(np.finfo(float).eps)
    matrix, right = typed(matrix, float), typed(right, float)  # as NumPy: float32 would lose rank
    cutoff = eps * max(matrix.shape) if rcond is None else rcond if 0 < rcond < 1 else eps
    columns, s = right[:, None] if right.ndim == 1 else right, svdvals(matrix)
    if cutoff <= NOISE:
        x = _lstsq(matrix, columns, rcond=float(cutoff))
    else:
        x = pinv(matrix, cutoff) @ columns
    residuals = square(matrix @ x - columns).sum(0)[: None if len(matrix) > len(x) else 0]
    rank = reductions.sum(s > cutoff * s[:1], dtype=np.int32)
    x = x[:, 0] if right.ndim == 1 else x
    return typed(x, dtype), typed(residuals, dtype), rank, typed(s, dtype)


@composite
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Node:
    """A vector norm or a matrix norm. Its slope at 0 is 0.

    Args:
        x: A node, an array or a list.
        ord: Which norm, as in NumPy; by default the root of the sum of squares.
        axis: One axis for vectors, two for matrices, or None for all.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        A node without the reduced axes.
    """
    x = floats(x)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return rearranged(
            lambda x: sqrt(square(x).sum(axes, keepdims=keepdims)),
            lambda x: reductions.length(x, axes, keepdims),
            x,
        )
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(x, float(ord), axes, keepdims)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sums = reductions.sum(abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
        return (reductions.max if ord > 0 else reductions.min)(sums, axes, keepdims=keepdims)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        s = svdvals(moveaxis(x, axes, (-2, -1)))
        size = s.sum(-1) if ord == "nuc" else s[..., 0 if ord == 2 else -1]
        size = where(s[..., 0] == 0, 0, size)
        return expand_dims(size, axes) if keepdims else size
    raise ValueError(f"there is no norm with {ord=} over {len(axes)} axes")


def _vector_norm(x: Node, ord: float, axes: tuple[int, ...], keepdims: bool) -> Node:
    if math.isinf(ord):
        return (reductions.max if ord > 0 else reductions.min)(abs(x), axes, keepdims=keepdims)
    if ord == 0:
        return reductions.sum(x != 0, axes, x.dtype, keepdims=keepdims)
    if ord == 1:
        return reductions.sum(abs(x), axes, keepdims=keepdims)

    def total(x: Node) -> Node:
        return reductions.sum(abs(x) ** ord, axes, keepdims=keepdims)

    def safe(x: Node) -> Node:
        zero = (y := total(x)) == 0
        root = guard(where(zero, 1, y), "a root is infinitely steep at 0") ** (1 / ord)
        return where(zero, reductions.length(x, axes, keepdims), root)

    return rearranged(lambda x: total(x) ** (1 / ord), safe, x)
