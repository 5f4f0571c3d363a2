"""Directions for the weights along which a linear model's objective curves alike.

Its Hessian is about curvature × (Cov(X) + ridge × I), with ridge = l2 / curvature. We find a basis
B that turns the bracket into the identity, and L-BFGS searches for V in W = B V. The objective
stays exactly what it was.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import csr_array, issparse

from .problem import FitProblem, Params, cancellation
from .samples import BLOCK_ENTRIES, Array, Moments, Samples, blocks, dense, float_type, take

MOST_ENTRIES = 4096**2  # of a Gram matrix
TRUSTED = 1e-10  # below this share of its largest eigenvalue, a Gram matrix is mostly rounding
TRUSTED_IN_FLOAT32 = 1e-3


class Coordinates(NamedTuple):
    """The fields of a `FitProblem` that say what a point stands for."""

    basis: Array
    dtype: np.dtype[Any]  # wider than that of X if columns cancel too much
    block: tuple[Array, Array] | None = None


def column_scaling(moments: Moments, ridge: float, rows: int) -> Array:
    """The diagonal of a basis that scales each column by itself, and leaves constant ones out."""
    variance = moments.variance
    if np.count_nonzero(variance) > rows:
        # Unequal scales would lead out of the span of the rows, where only the penalty curves
        # the objective. So all columns count as equal, but for those that outweigh the rest.
        ordinary = np.partition(variance, -rows)[-rows]
        variance = np.maximum(variance, np.minimum(variance, ordinary).sum() / rows)
    varies = moments.variance > 0
    return varies / np.sqrt(np.where(varies, variance + ridge, 1))


def most_entries(X: Array) -> int:
    """How large a dense matrix may be made for this data."""
    return min(MOST_ENTRIES, max(X.size // 4, 2**18)) if issparse(X) else MOST_ENTRIES


def _gram(parts: Iterable[Array]) -> Array:
    """The upper triangle of the sum of part.T @ part, in the order that LAPACK works in."""
    total = None
    for part in parts:
        given, transposed = (part, True) if part.flags.f_contiguous else (part.T, False)
        total = blas.dsyrk(1.0, given, 1.0, total, trans=transposed, overwrite_c=True)
    return total


def _needs_no_copy(X: Array, moments: Moments) -> bool:
    """Whether a Gram matrix of X as it is can be centred afterwards, and keep its digits."""
    if issparse(X) or not X.flags.forc:
        return False
    if X.dtype == np.float32:  # whose squares must also stay within its range
        return bool(
            moments.offset < 2 and 1e-12 < moments.spread.min() <= moments.spread.max() < 1e12
        )
    return bool(X.dtype == np.float64 and moments.offset < 10)


def _rounding(samples: Samples, ridge: float) -> Array:
    """How far each column may have been rounded, where no penalty stops a fit to that."""
    X = samples.X
    if ridge:
        return np.zeros(X.shape[1])
    some = dense(X[samples.some][: 16 + BLOCK_ENTRIES // X.shape[1]])
    eps = np.finfo(X.dtype if X.dtype.kind == "f" else np.float64).eps
    # Fractions that float32 holds exactly were float32 once, as in a frame of mixed types.
    with np.errstate(over="ignore"):
        widened = (some.astype(np.float32) == some).all(0) & (some.round() != some).any(0)
    size = np.sort(abs(some), axis=0)[len(some) * 9 // 10]  # a few outliers do not set it
    return size * np.maximum(eps, widened * np.finfo(np.float32).eps)


@dataclass
class Whitening:
    """The bases for one set of samples. What they have in common is computed once."""

    samples: Samples
    moments: Moments
    ridge: float  # at the start
    columns: Array  # all that vary, or some of them

    def __post_init__(self) -> None:
        self.scale = np.sqrt(self.moments.variance[self.columns] + self.ridge)

    def coordinates(self, ridge: float) -> Coordinates | None:
        """Those that whiten these columns and leave the others out, if the cost allows."""
        if (found := self._directions(ridge)) is None:
            return None
        basis = found
        if len(self.columns) < len(self.moments.mean):
            basis = np.zeros((len(self.moments.mean), found.shape[1]))
            basis[self.columns] = found
        return Coordinates(basis, self._dtype_for(found))

    def among_scaled(self, ridge: float, rows: int) -> Coordinates:
        """Those that whiten these columns, and scale each of the others by itself."""
        basis, columns = column_scaling(self.moments, ridge, rows), self.columns
        if len(columns) < 2 or (found := self._directions(ridge)) is None:
            return Coordinates(basis, float_type(self.samples.X))
        # The block now curves as the widest other column does, which bounds what it can gain.
        others = np.delete(basis, columns)
        basis[columns] = others[others > 0].min(initial=basis.max())
        matrix = np.pad(found, [(0, 0), (0, len(columns) - found.shape[1])])
        return Coordinates(basis, self._dtype_for(found), (columns, matrix))

    def _directions(self, ridge: float) -> Array | None:
        """The basis, with a row for each of these columns only."""
        if not (width := len(self.columns)):
            return np.zeros((0, 0))
        if (found := self._by_cholesky(ridge)) is not None:
            return found
        limit = min(most_entries(self.samples.X), MOST_ENTRIES // 4)  # an SVD is far slower
        if width * min(width, len(self.samples)) > limit:
            return None
        axes = self._orthogonal_axes
        return axes / np.sqrt(1 + ridge * np.square(axes).sum(axis=0))

    def _dtype_for(self, directions: Array) -> np.dtype[Any]:
        """The type to compute in."""
        dtype, variance = float_type(self.samples.X), self.moments.variance[self.columns]
        is_too_coarse = dtype == np.float32 and cancellation(directions, variance) > 1e3
        return np.dtype(np.float64) if is_too_coarse else dtype

    def _by_cholesky(self, ridge: float) -> Array | None:
        """The fast way, unless some columns are so nearly dependent that it cannot be trusted."""
        width = len(self.columns)
        if width**2 > most_entries(self.samples.X) or width > 2 * len(self.samples):
            return None
        for covariance, trusted in self._covariances():
            matrix = covariance.copy("F")
            matrix.flat[:: width + 1] += ridge / self.scale**2
            factor, failed = lapack.dpotrf(matrix, overwrite_a=True)
            if not failed and lapack.dpocon(factor, 1.0)[0] >= max(trusted, self._noise.max() ** 2):
                inverse = lapack.dtrtri(factor, overwrite_c=True)[0]
                inverse /= self.scale[:, None]
                return inverse
        return None

    def _covariances(self) -> Iterator[tuple[Array, float]]:
        """That of the scaled columns, the quick way first, with the least eigenvalue to trust."""
        X, is_whole = self.samples.X, len(self.columns) == self.samples.X.shape[1]
        is_quick = is_whole and self.samples.weights is None and _needs_no_copy(X, self.moments)
        if is_quick:
            yield self._quick_covariance, TRUSTED if X.dtype == np.float64 else TRUSTED_IN_FLOAT32
        if not is_quick or X.dtype == np.float32:
            yield self._covariance, TRUSTED

    @cached_property
    def _quick_covariance(self) -> Array:
        X, mean = self.samples.X, self.moments.mean
        total = np.asarray(X.T @ X, np.float64).T
        return self._scaled(blas.dsyr(-len(X), mean, a=total, overwrite_a=True))

    @cached_property
    def _covariance(self) -> Array:
        return self._scaled(_gram(self._centred_blocks(at_least=256)))

    def _scaled(self, total: Array) -> Array:
        total /= self.scale * self.moments.weight
        total /= self.scale[:, None]
        return total

    def _centred_blocks(self, at_least: int) -> Iterator[Array]:
        """The columns that vary, with each row times the root of its weight."""
        X, width = self.samples.X, len(self.columns)
        for rows in blocks(len(self.samples), width, at_least):
            part = take(X, rows) if width == X.shape[1] else X[rows][:, self.columns]
            block = dense(part, self.moments.mean[self.columns])
            if self.samples.weights is not None:
                block *= np.sqrt(self.samples.weights[rows, None])
            yield block

    @cached_property
    def _noise(self) -> Array:
        return _rounding(self.samples, self.ridge)[self.columns] / self.scale

    @cached_property
    def _orthogonal_axes(self) -> Array:
        """The sure way: orthogonal directions in which the data is white, where it varies."""
        spreads, axes = self._principal_axes()
        if 0 < len(spreads) < len(self.columns):
            # Many weights predict the same here: take the smallest, which any l2 prefers. Beyond
            # the cap a column's weight costs next to nothing, and its rounding would be magnified.
            size = np.minimum(self.scale / self.scale.min(), 1e8 if self.ridge else 1e4)[:, None]
            axes = size * np.linalg.pinv(size * axes).T
        axes = axes / spreads / self.scale[:, None]
        # A rotation keeps the data white, and this one takes the cross terms out of the penalty.
        return axes @ np.linalg.svd(axes, full_matrices=False).Vh.T if self.ridge else axes

    def _principal_axes(self) -> tuple[Array, Array]:
        """The deviations of the scaled columns, and their directions.

        Squaring the data halves its digits. QR is slower, but can tell a weak direction from none.
        """
        root: Array = np.zeros((0, len(self.columns)))
        for block in self._centred_blocks(at_least=2 * len(self.columns)):
            root = np.linalg.qr(np.vstack([root, block / self.scale]), mode="r")
        _, spreads, axes = np.linalg.svd(root / math.sqrt(self.moments.weight), full_matrices=False)
        offsets = self.moments.mean[self.columns] / self.scale
        real = spreads > 1e-13 * spreads[0] + 1e-15 * np.linalg.norm(axes * offsets, axis=1)
        # A column that is coarse all by itself still counts: only what cancels is mere rounding.
        real &= spreads > np.minimum(np.linalg.norm(axes * self._noise, axis=1), 0.1)
        return spreads[real], axes[real].T


def measurements(X: Array, variance: Array, ridge: float) -> Array:
    """The few columns in which a small difference would look level, as of an end and a start."""
    if ridge:  # it curves the objective along any difference of narrower ones
        is_chosen = variance > 1e4 * ridge
    else:
        is_chosen = variance > 1e4 * np.median(np.append(variance[variance > 0], 0))
        is_chosen |= not issparse(X) or np.bincount(X.indices, None, len(variance)) > X.shape[0] / 4
    chosen = np.flatnonzero(is_chosen & (variance > 0))
    affordable = 2000 * X.size // X.shape[0]  # a Gram matrix that costs about 20 iterations
    most = max(2, math.isqrt(min(MOST_ENTRIES // 64, affordable)))
    return np.sort(chosen[np.argsort(variance[chosen])[-most:]])


def within_span(params: Params, basis: Array, moments: Moments) -> Params:
    """Drop the part of W that a basis cannot reach. It adds to the penalty, and to no score."""
    if basis.ndim == 1 or basis.shape[1] == np.count_nonzero(moments.variance):
        return params
    W, b = params
    kept = (basis / np.square(basis).sum(axis=0)) @ (basis.T @ W)  # its columns are orthogonal
    return [kept, b + moments.mean @ (W - kept)]


# The same problem on fewer columns


def without_empty_columns(problem: FitProblem, origin: Params | None) -> FitProblem | None:
    """The same problem on the columns of sparse X that hold anything, if many do not."""
    X, moments = problem.samples.X, problem.x_moments
    if not issparse(X) or np.count_nonzero(moments.variance) > X.shape[1] / 2:
        return None
    is_used = np.zeros(X.shape[1], bool)
    is_used[X.indices] = True
    if not 0 < len(used := np.flatnonzero(is_used)) < X.shape[1]:
        return None
    numbers = np.empty(X.shape[1], X.indices.dtype)
    numbers[used] = np.arange(len(used))
    fewer = csr_array((X.data, numbers[X.indices], X.indptr), (X.shape[0], len(used)))
    statistics = {
        name: getattr(moments, name)[used] for name in ("mean", "variance", "low", "high")
    }

    def lift(params: Params) -> Params:
        W = np.zeros(problem.shapes[0], params[0].dtype)
        W[used] = params[0]
        return [W, params[1]]

    return replace(
        problem,
        samples=replace(problem.samples, X=fewer),
        shapes=[(len(used), *problem.shapes[1]), problem.shapes[1]],
        x_moments=replace(moments, **statistics),
        basis=problem.basis[used],
        origin=origin and [origin[0][used], origin[1]],
        lift=lift,
    )


def in_row_space(problem: FitProblem, origin: Params | None, ridge: float) -> FitProblem | None:
    """The same problem on fewer columns than there are rows, or None if rounding forbids it.

    The best W is a mix of the centred rows. Cholesky's factor L of their Gram matrix gives the rows
    in orthonormal coordinates of that span, so L in place of X has the same scores and penalty.
    """
    samples, moments = problem.samples, problem.x_moments
    X, mean = samples.X, moments.mean
    gram = _gram(block.T for _, block in _centred_columns(X, mean))
    upper, pivots, rank, _ = lapack.dpstrf(gram, overwrite_a=True)
    order, squares = pivots - 1, np.square(upper.diagonal())
    # Rows that seem dependent might differ in a column that is too small to show.
    smallest = moments.variance[moments.variance > 0].min() + ridge
    hidden = rank < len(samples) - 1 and smallest < TRUSTED * squares[0]
    noise = np.square(_rounding(samples, ridge)[moments.variance > 0]).sum()
    if not rank or hidden or squares[rank - 1] < max(TRUSTED * squares[0], noise):
        return None
    square, independent = np.asfortranarray(upper[:rank, :rank]), order[:rank]

    def lift(params: Params) -> Params:
        V, b = params
        mix = np.zeros((len(samples), *V.shape[1:]))
        mix[independent] = lapack.dtrtrs(square, V)[0]
        parts = [block.T @ mix for _, block in _centred_columns(X, mean)]
        W = np.concatenate(parts, dtype=problem.dtype)
        return problem.lift([W, b - mean @ W])

    if origin:
        W, b = origin
        scores: Array = sum(block @ W[part] for part, block in _centred_columns(X, mean))
        origin = [lapack.dtrtrs(square, scores[independent], trans=1)[0], b + mean @ W]
    fewer = replace(samples, X=upper.T[np.argsort(order), :rank])
    return replace(
        problem,
        samples=fewer,
        shapes=[(rank, *problem.shapes[1]), problem.shapes[1]],
        dtype=fewer.X.dtype,
        x_moments=fewer.moments(fewer.X),
        basis=np.ones(rank),
        block=None,
        origin=origin,
        lift=lift,
    )


def _centred_columns(X: Array, mean: Array) -> Iterator[tuple[slice, Array]]:
    for part in blocks(X.shape[1], X.shape[0], at_least=256):
        yield part, dense(X[:, part], mean[part])


def inverse_by_rows(
    samples: Samples, moments: Moments, ridge: float
) -> Callable[[Array], Array] | None:
    """The product with (Cov(X) + ridge × I)⁻¹, by Woodbury's identity on the rows' Gram matrix."""
    X, mean = samples.X, moments.mean
    if _needs_no_copy(X, moments):
        gram, shift = (X @ X.T).T, X @ mean - mean @ mean / 2
        gram -= shift
        gram -= shift[:, None]
    else:
        gram = _gram(block.T for _, block in _centred_columns(X, mean))
    weights = 1 if samples.weights is None else samples.weights
    gram[np.diag_indices(len(gram))] += ridge * moments.weight / weights
    factor, failed = lapack.dpotrf(gram, overwrite_a=True)

    def times(G: Array) -> Array:
        mix = lapack.dpotrs(factor, X @ G - mean @ G)[0]  # a further step mends this rounding
        return (G - X.T @ mix + np.multiply.outer(mean, mix.sum(axis=0))) / ridge

    return None if failed else times
