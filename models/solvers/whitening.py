"""Directions for the weights along which a linear model's objective curves alike.

Its Hessian is about curvature × (Cov(X) + ridge × I), with ridge = l2 / curvature. We find a basis
B that turns the bracket into the identity, and L-BFGS searches for V in W = B V. The objective
stays exactly what it was.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .problem import Basis
from .samples import BLOCK_ENTRIES, Array, Moments, Samples, blocks, dense, is_sparse, take

MOST_ENTRIES = 4096**2  # of a basis
TRUSTED = 1e-10  # below this share of its largest eigenvalue, a Gram matrix is mostly rounding


def fits(X: Array, columns: int) -> bool:
    """Whether there is room to whiten so many columns together."""
    room = min(MOST_ENTRIES, max(X.size // 4, 2**20)) if is_sparse(X) else MOST_ENTRIES
    return bool(columns * min(columns, X.shape[0]) <= room)


def column_scaling(variance: Array, ridge: float, rows: int) -> Array:
    """The diagonal of a basis that scales each column by itself, and leaves constant ones out."""
    varies = variance > 0
    if np.count_nonzero(varies) > rows:
        # Unequal scales would lead out of the span of the rows, where only the penalty curves
        # the objective. So all columns count as equal, but for those that outweigh the rest.
        ordinary = np.partition(variance, -rows)[-rows]
        variance = np.maximum(variance, np.minimum(variance, ordinary).sum() / rows)
    return varies / np.sqrt(np.where(varies, variance + ridge, 1))


@dataclass
class Whitening:
    """The bases that whiten some columns, for any ridge. What they share is computed once."""

    samples: Samples
    moments: Moments
    ridge: float  # at the start
    columns: Array  # in order; all that vary, some of them, or none

    def __post_init__(self) -> None:
        self.scale = np.sqrt(self.moments.variance[self.columns] + self.ridge)

    def basis(self, ridge: float, diagonal: Array) -> Basis:
        """The one that whitens these columns, and scales the others as `diagonal` does."""
        if not len(self.columns):
            return Basis(diagonal)
        if (block := self._by_cholesky(ridge)) is None:
            block = self._orthogonal_axes
            block = block / np.sqrt(1 + ridge * np.square(block).sum(axis=0))
        others = diagonal.copy()
        others[self.columns] = 0
        return Basis(others, self.columns, block)

    def row_space(self) -> tuple[Array, Array, Array] | None:
        """For wide data, whose best W is a mix of its centred rows: coordinates for their span.

        Returns:
            The rows R, a matrix M that makes Q = Rᵀ M orthonormal, and R Q, which can stand in for
            X with the same scores and penalty. None if the rows are too nearly dependent.
        """
        rows = dense(self.samples.X, self.moments.mean)
        gram = (rows @ rows.T)[:, :-1]  # centring makes the last row depend on the others
        noise = np.square(self._noise * self.scale).sum()
        mix = _inverse_root(gram[:-1], max(TRUSTED * gram.max(), noise))
        return None if mix is None else (rows[:-1], mix, gram @ mix)

    def _by_cholesky(self, ridge: float) -> Array | None:
        """The fast way, unless some columns are so nearly dependent that it cannot be trusted."""
        if len(self.columns) > len(self.samples):
            return None
        matrix = self._correlations + np.diag(ridge / self.scale**2)
        root = _inverse_root(matrix, max(TRUSTED, self._noise.max() ** 2))
        return None if root is None else root / self.scale[:, None]

    @cached_property
    def _correlations(self) -> Array:
        X, moments = self.samples.X, self.moments
        is_plain = X.dtype == np.float64 and not is_sparse(X) and self.samples.weights is None
        if is_plain and len(self.columns) == X.shape[1] and moments.offset < 10:  # needs no copy
            total = X.T @ X - len(X) * np.outer(moments.mean, moments.mean)
        else:
            total = sum(block.T @ block for block in self._centred_blocks(len(self.columns)))
        return total / (self.scale * moments.weight) / self.scale[:, None]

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

    def _centred_blocks(self, at_least: int) -> Iterator[Array]:
        """These columns, with each row times the root of its weight."""
        X, width = self.samples.X, len(self.columns)
        for rows in blocks(len(self.samples), width, at_least):
            part = take(X, rows) if width == X.shape[1] else X[rows][:, self.columns]
            block = dense(part, self.moments.mean[self.columns])
            if self.samples.weights is not None:
                block *= np.sqrt(self.samples.weights[rows, None])
            yield block

    @cached_property
    def _noise(self) -> Array:
        """How far each scaled column may have been rounded, where no penalty stops a fit to it."""
        X = self.samples.X
        if self.ridge:
            return np.zeros(len(self.columns))
        some = dense(X[self.samples.some][: 16 + BLOCK_ENTRIES // X.shape[1]][:, self.columns])
        eps = np.finfo(X.dtype if X.dtype.kind == "f" else np.float64).eps
        # Fractions that float32 holds exactly were float32 once, as in a frame of mixed types.
        with np.errstate(over="ignore"):
            widened = (some.astype(np.float32) == some).all(0) & (some.round() != some).any(0)
        size = np.sort(abs(some), axis=0)[len(some) * 9 // 10]  # a few outliers do not set it
        return size * np.maximum(eps, widened * np.finfo(np.float32).eps) / self.scale


def _inverse_root(gram: Array, trusted: float) -> Array | None:
    """M with Mᵀ gram M = I, by Cholesky's factor. None if an eigenvalue may be below `trusted`."""
    try:
        root = np.linalg.inv(np.linalg.cholesky(gram).T)
    except np.linalg.LinAlgError:
        return None
    return root if np.vdot(root, root) * trusted < 1 else None  # at least 1 / the least eigenvalue
