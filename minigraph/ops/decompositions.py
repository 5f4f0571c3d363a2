"""Cholesky, QR, eigenvalues and singular values.

A primitive has one output, so it stacks its factors as the rows of one matrix, and the public
function slices them apart.

Two values count as repeated when they differ by at most 16 roundings of the largest. A singular
value of 0 does too, since it meets its own negative there. The gradient of a result that uses

- only values and vectors that are not repeated is right;
- the repeated values all alike, as their sum, a log determinant or the nuclear norm do, is right;
- one of them more than another does not exist, and is inf or NaN with a warning;
- their vectors is inf or NaN with a warning.

The last case includes some that have a slope, such as `V @ diag(sqrt(w)) @ V.T` at the identity: it
cannot be had from the slopes of `w` and `V`. For the same reason, second derivatives through a
matrix with any repeated value give the warning. `det`, `slogdet`, `cholesky`, `solve`, `pinv` and
`lstsq` have no such limit, unless `rcond` cuts off singular values that are above 1e-8 of the
largest (2e-6 in float32).
"""

from collections import namedtuple
from typing import Any

import numpy as np

from ..core import Array, Kind, Node, composite
from .elementwise import add, copy, floats
from .matrices import eye, raising, solve_triangular
from .products import flipped
from .rearranging import tril
from .registry import built_in
from .shapes import concatenate

ROUNDING = 16  # values tie if they differ by this many roundings of the largest, or less


QRResult = namedtuple("QRResult", "Q R")
"""a = Q @ R."""


EighResult = namedtuple("EighResult", "eigenvalues eigenvectors")
"""The eigenvalues in rising order, and an eigenvector in each column."""


SVDResult = namedtuple("SVDResult", "U S Vh")
"""a = U @ diag(S) @ Vh, with S in falling order."""


def _halved_diagonal(x: Array) -> Array:
    """The lower triangle, with half of the diagonal."""
    return np.where(eye(x), x / 2, np.tril(x))


def _to_lower(gradient: Array) -> Array:
    """NumPy reads a symmetric matrix from its lower triangle, so all the gradient goes there."""
    return _halved_diagonal(gradient + flipped(gradient))


def _times_inverse(x: Array, lower: Array) -> Array:
    """X L⁻¹, for a lower triangular L."""
    return flipped(solve_triangular.within_rule(flipped(lower), flipped(x), lower=False))


# Cholesky and QR


def _cholesky_rule(g: Array, out: Array, a: Array) -> Array:
    """L⁻ᵀ P L⁻¹, where P is the lower half of Lᵀ G."""
    inner = _halved_diagonal(flipped(out) @ g)
    return _to_lower(_times_inverse(flipped(_times_inverse(inner, out)), out))


def _qr_rule(g: Array, out: Array, a: Array) -> Array:
    m = a.shape[-2]
    q, r, g_q, g_r = out[..., :m, :], out[..., m:, :], g[..., :m, :], g[..., m:, :]
    half = _halved_diagonal(r @ flipped(g_r) - flipped(g_q) @ q)
    return _times_inverse(g_q + q @ (half + flipped(half)), flipped(r))


_cholesky = built_in(Kind.MATRIX, "cholesky", raising(np.linalg.cholesky), _cholesky_rule)
_qr = built_in(Kind.MATRIX, "qr", lambda a: np.concatenate(np.linalg.qr(a), axis=-2), _qr_rule)


def cholesky(a: Any, /, *, upper: bool = False) -> Node:
    """The lower triangular L with a = L @ L.T. It reads a's lower triangle alone.

    Args:
        a: A positive definite matrix, or a stack of them.
        upper: Whether to read the upper triangle, and give L.T.

    Returns:
        The factor, of the same shape.
    """
    x = floats(a)
    return flipped(_cholesky(flipped(x))) if upper else _cholesky(x)


@composite
def qr(a: Any, mode: str = "reduced") -> Any:
    """Orthonormal columns Q and an upper triangular R; R alone in mode 'r'.

    Args:
        a: A matrix, or a stack of matrices.
        mode: "reduced", "complete" or "r".

    Returns:
        The pair `(Q, R)` of nodes, or R.
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    x = floats(a)
    both = _qr(x if x.ndim < 2 else x[..., : x.shape[-2]])
    m, n = x.shape[-2:]
    q, r = copy(both[..., :m, :]), copy(both[..., m:, :])
    if m < n:  # the first m columns decide Q
        r = concatenate([r, flipped(q) @ x[..., m:]], axis=-1)
    if m > n and mode == "complete":
        q = _completed(q, x, "Q")
        r = concatenate([r, np.zeros((*x.shape[:-2], m - n, n), r.dtype)], axis=-2)
    return r if mode == "r" else QRResult(q, r)


# Repeated values. Their vectors can turn freely, so a chosen one has no slope. The values have
# one only if the result treats them alike, as their sum does. Two primitives pass the numbers on
# unchanged and give inf or NaN in those cases. As for any op, what is not used adds nothing.


def _largest(row: Array) -> Array:
    return abs(row).max(axis=-1, keepdims=True) if row.shape[-1] else row


def _negligible(x: Array, values: Array) -> Array:
    return abs(x) <= ROUNDING * np.finfo(values.dtype).eps * _largest(values)


def _ties(values: Array) -> Array:
    """For each pair in a row of values, whether they are equal but for rounding."""
    return _negligible(values - flipped(values), values)


def _over(x: Array, divisor: Array, leave_out: Array) -> Array:
    return x / np.where(leave_out, np.inf, divisor)


def _repeated_values_rule(g: Array, out: Array, values: Array) -> Array:
    slack = np.finfo(g.dtype).eps ** 0.5 * (_largest(g) + _largest(values))
    kinks = _ties(values) & (abs(g - flipped(g)) > slack)
    return g / ~kinks.any(axis=-2, keepdims=True)


_repeated_values = built_in(Kind.MATRIX, "repeated_values", np.copy, _repeated_values_rule)
_repeated_vectors = built_in(
    Kind.ELEMENTWISE,
    "repeated_vectors",
    lambda vectors, unique: vectors.copy(),
    lambda g, out, vectors, unique: g / unique,
    lambda g, out, vectors, unique: np.zeros_like(g),  # so the careful sweep may try other values
)


def _vectors(vectors: Array, values: Array) -> Array:
    """Mark the columns whose value is repeated."""
    if vectors.shape[-2] > vectors.shape[-1]:  # the columns that a reduced SVD omits have value 0
        values = _and_zero(values)
    unique = (_ties(values).sum(axis=-2, keepdims=True) == 1).astype(vectors.dtype)
    return _repeated_vectors.within_rule(vectors, unique[..., : vectors.shape[-1]])


def _and_zero(values: Array) -> Array:
    return np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)


# Eigenvalues


def _eigh_rows(a: Array, upper: bool) -> Array:
    """Both ways read the same triangle, but they choose other signs for the vectors."""
    values, vectors = np.linalg.eigh(flipped(a), "U") if upper else np.linalg.eigh(a)
    return np.concatenate([values[..., None, :], vectors], axis=-2)


def _eigh_rule(g: Array, out: Array, a: Array, upper: bool) -> Array:
    """V (diag(g_w) + F) Vᵀ, where F[i, j] = (Vᵀ G_V)[i, j] / (w[j] - w[i])."""
    w, g_w, g_v = out[..., :1, :], g[..., :1, :], g[..., 1:, :]
    v = _vectors(out[..., 1:, :], w)
    turns = _over(flipped(v) @ g_v, w - flipped(w), _ties(w))
    return _to_lower(v @ np.where(eye(a), g_w, turns) @ flipped(v))


_eigh = built_in(Kind.MATRIX, "eigh", _eigh_rows, _eigh_rule)


@composite
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """The eigenvalues and eigenvectors of a symmetric matrix, read from one triangle.

    Args:
        a: A square matrix, or a stack of them.
        UPLO: The triangle that is read, "L" or "U".

    Returns:
        The pair `(eigenvalues, eigenvectors)` of nodes.
    """
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {UPLO!r}")
    upper = UPLO.upper() == "U"
    rows = _eigh(flipped(floats(a)) if upper else floats(a), upper=upper)
    values = rows[..., :1, :]
    return EighResult(_repeated_values(values)[..., 0, :], _vectors(rows[..., 1:, :], values))


@composite
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    """The eigenvalues of a symmetric matrix, in rising order.

    Args:
        a: A square matrix, or a stack of them.
        UPLO: The triangle that is read, "L" or "U".

    Returns:
        A node with one axis fewer.
    """
    return eigh(a, UPLO).eigenvalues


# Singular values


def _svd_rows(a: Array) -> Array:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([s[..., None, :], u, flipped(vh)], axis=-2)


def _svd_parts(rows: Array, m: int) -> tuple[Array, Array, Array]:
    return rows[..., :1, :], rows[..., 1 : m + 1, :], rows[..., m + 1 :, :]


def _svd_rule(g: Array, out: Array, a: Array) -> Array:
    """As for eigh, with U and V turning together or against each other."""
    m, n = a.shape[-2:]
    (s, u, v), (g_s, g_u, g_v) = _svd_parts(out, m), _svd_parts(g, m)
    u, v, ties = _vectors(u, s), _vectors(v, s), _ties(s)
    left, right = flipped(u) @ g_u, flipped(v) @ g_v
    p, q = (left - flipped(left)) / 2, (right - flipped(right)) / 2
    turns = _over(p + q, s - flipped(s), ties) + _over(p - q, s + flipped(s), ties)
    gradient = u @ np.where(eye(turns), g_s, turns) @ flipped(v)
    if m > n:  # U can also turn out of the space of its columns
        return gradient + _over(g_u - u @ left, s, _negligible(s, s)) @ flipped(v)
    if m < n:
        return gradient + u @ flipped(_over(g_v - v @ right, s, _negligible(s, s)))
    return gradient


_svd = built_in(Kind.MATRIX, "svd", _svd_rows, _svd_rule)


@composite
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition; the values alone unless `compute_uv`.

    Args:
        a: A matrix, or a stack of matrices.
        full_matrices: Whether U and Vh are square.
        compute_uv: Whether to give U and Vh.
        hermitian: Whether to read `a` as symmetric, from its lower triangle.

    Returns:
        The nodes `(U, S, Vh)`, or S.
    """
    x = mirrored(floats(a)) if hermitian else floats(a)
    rows = _svd(x)
    s, u, v = _svd_parts(rows, x.shape[-2])
    values = _repeated_values(_and_zero(s))[..., 0, :-1]  # at 0 a singular value has a kink
    if not compute_uv:
        return values
    u, v = _vectors(u, s), _vectors(v, s)
    if full_matrices:
        u, v = _completed(u, x, "U"), _completed(v, flipped(x), "V")
    return SVDResult(u, values, flipped(v))


@composite
def svdvals(x: Any, /) -> Any:
    """The singular values, in falling order.

    Args:
        x: A matrix, or a stack of matrices.

    Returns:
        A node with one axis fewer.
    """
    return svd(x, compute_uv=False)


def mirrored(a: Node) -> Node:
    """The symmetric matrix that has a's lower triangle."""
    return add(tril(a), flipped(tril(a, -1)))


# The columns that make a factor of a tall matrix square


def _further_columns(a: Array, factor: str) -> Array:
    if factor == "V":
        square = flipped(np.linalg.svd(flipped(a))[2])
    else:
        square = (np.linalg.svd(a) if factor == "U" else np.linalg.qr(a, "complete"))[0]
    return square[..., a.shape[-1] :]


def _complement_rule(g: Array, out: Array, a: Array, factor: str) -> Array:
    """One column stays at right angles to those of a. Several could turn among themselves."""
    s = np.linalg.svd(a, compute_uv=False)[..., None, :]
    unique = ~_negligible(s[..., -1:], s) & (out.shape[-1] == 1)
    return -out @ flipped(np.linalg.pinv(a) @ g) / unique


_complement = built_in(Kind.MATRIX, "complement", _further_columns, _complement_rule)


def _completed(columns: Node, a: Node, factor: str) -> Node:
    if a.shape[-2] <= a.shape[-1]:
        return columns
    return concatenate([columns, _complement(a, factor=factor)], axis=-1)
