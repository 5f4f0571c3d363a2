"""Directions for the weights along which a linear model's objective curves independently.

Its Hessian is about curvature × Cov(X) + l2 × I. We find a basis B that makes both terms
diagonal, and L-BFGS searches for V in W = B V. The objective stays exactly what it was.
"""

from collections.abc import Iterator

import numpy as np

from .samples import Array, Moments, Samples, blocks

MOST_ENTRIES = 2048**2  # of the basis: 2,048 features, or more where there are fewer rows


def whitening(samples: Samples, moments: Moments, penalty_scale: float) -> Array:
    """A basis of orthogonal columns for which X @ basis has the identity as its covariance.

    A constant column, or a mix of columns that is constant, gets no direction at all. Where the
    matrix would be too large, this is only a diagonal, which scales each column by itself.
    Columns that spread less than `penalty_scale` matter little, because the penalty outweighs them.
    """
    varies = np.flatnonzero(moments.variance > 0)
    deviation = np.sqrt(moments.variance[varies])
    if not 0 < len(varies) * min(len(varies), len(samples)) <= MOST_ENTRIES:
        diagonal = np.zeros(len(moments.mean))
        diagonal[varies] = 1 / deviation
        return diagonal
    scale = np.hypot(deviation, penalty_scale)
    spreads, axes = _principal_axes(samples, moments, varies, scale, penalised=penalty_scale > 0)
    if 0 < len(spreads) < len(varies):
        axes = _with_least_weight(axes, scale)
    basis = np.zeros((len(moments.mean), len(spreads)))
    basis[varies] = axes / spreads / scale[:, None]
    # A rotation keeps the data white, and this one also takes the cross terms out of the penalty.
    return basis @ np.linalg.svd(basis, full_matrices=False).Vh.T if penalty_scale else basis


def cancels_digits(basis: Array, moments: Moments, penalty_scale: float) -> bool:
    """Whether some direction is a difference of columns so alike that float32 would lose it."""
    if basis.ndim == 1:
        return False
    terms = np.sqrt(moments.variance @ basis**2)  # their sum has a spread of 1
    return bool(np.any(terms > 1e3 * np.hypot(1, penalty_scale * np.linalg.norm(basis, axis=0))))


def _principal_axes(
    samples: Samples, moments: Moments, columns: Array, scale: Array, penalised: bool
) -> tuple[Array, Array]:
    """The directions in which the standardised columns vary, and the deviation along each."""

    def standardised() -> Iterator[Array]:
        for rows in blocks(len(samples), len(columns), at_least=2 * len(columns)):
            block = samples.X[rows].take(columns, axis=1).astype(np.float64, copy=False)
            block -= moments.mean[columns]
            block /= scale
            block *= np.sqrt(samples.weights_of(rows) / moments.weight)[:, None]
            yield block

    # With no penalty, nothing would stop the weights from fitting the data's last digit.
    noise = 0 if penalised else _rounding(samples.X)[columns] / scale
    if len(samples) > len(columns):
        covariance: Array = sum(block.T @ block for block in standardised())
        variances, axes = np.linalg.eigh(covariance)
        if variances[0] > max(1e-10 * variances[-1], np.max(noise) ** 2):
            return np.sqrt(variances), axes
    # Squaring the data halves its digits. QR is slower, but can tell a weak direction from none.
    root: Array = np.zeros((0, len(columns)))
    for block in standardised():
        root = np.linalg.qr(np.vstack([root, block]), mode="r")
    _, spreads, rotation = np.linalg.svd(root, full_matrices=False)
    from_centring = 1e-15 * np.linalg.norm(rotation * moments.mean[columns] / scale, axis=1)
    real = spreads > 1e-13 * spreads[0] + from_centring
    # A column that is coarse all by itself still counts: only what cancels can be mere rounding.
    real &= spreads > np.minimum(np.linalg.norm(rotation * noise, axis=1), 0.1)
    return spreads[real], rotation[real].T


def _rounding(X: Array) -> Array:
    """How far each column's values may have been rounded."""
    some = X[:: 1 + len(X) // 256].astype(np.float64)
    eps = np.finfo(X.dtype if X.dtype.kind == "f" else np.float64).eps
    # Fractions that float32 holds exactly were float32 once, as in a data frame of mixed types.
    with np.errstate(over="ignore"):
        widened = (some.astype(np.float32) == some).all(axis=0) & (some.round() != some).any(axis=0)
    size = np.sort(abs(some), axis=0)[len(some) * 9 // 10]  # a few outliers do not set it
    return size * np.maximum(eps, widened * np.finfo(np.float32).eps)


def _with_least_weight(axes: Array, scale: Array) -> Array:
    """Many weights give the same predictions here: move to the smallest, which any l2 prefers."""
    # Beyond the cap a column's weight costs next to nothing, and its rounding would be magnified.
    size = np.minimum(scale / scale.min(), 1e4)[:, None]
    return size * np.linalg.pinv(size * axes).T
