"""Values far outside their column, such as 999999 in one cell, which squeeze the rest together.

They are data like any other, so the objective keeps them. Only the way to its optimum changes.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .samples import Array, Moments, Samples, dense, float_type, is_sparse, place

GAP = 10  # an outlier is this many times farther out than the value before it
REACH = 1000  # the largest standardised value that minibatch steps can bear
FAR = 300  # L-BFGS loses sight of a column that is squeezed this many times


def robust_moments(samples: Samples, moments: Moments, past: Moments | None, deep: bool) -> Moments:
    """The centre and spread by which to standardise a classifier's columns for minibatch steps.

    Where far values inflate a column's spread, a `deep` network gets the usual values' radius in
    its place. A linear model, whose steps a far row would swamp, keeps a little of the inflation.

    Raises:
        ValueError: If outliers lie so far out that no scale suits both them and the rest.
    """
    centre, radius = _usual(samples, moments.variance > 0, at_least=8)
    if past and len(samples) < 16 <= past.count:  # too few rows to tell what is usual
        centre, radius = past.mean, np.where(past.spread > 0, 3 * past.spread, np.inf)
    reach = np.maximum(moments.high - centre, centre - moments.low)
    for j in np.flatnonzero(reach > REACH * radius).tolist():
        _refuse_outliers(samples, j, centre[j], radius[j])
    # These are the statistics of each column, had it been shrunk towards its centre.
    squeeze = np.maximum(moments.spread, reach / 10) / np.maximum(radius, reach / REACH)
    pull = 1 - np.maximum(1, squeeze) ** -(1 if deep else 0.75)
    mean, low, high = (x + pull * (centre - x) for x in (moments.mean, moments.low, moments.high))
    variance = moments.variance * (1 - pull) ** 2
    return Moments(moments.count, moments.weight, mean, variance, low, high)


def _refuse_outliers(samples: Samples, j: int, centre: float, radius: float) -> None:
    """Outliers lie beyond a gap, which a long tail lacks. Many different ones are a cluster."""
    values = dense(samples.X[:, j : j + 1])[:, 0]
    distances = abs(values - centre)
    tail = np.append(radius, np.sort(distances[distances > radius]))
    rows = np.flatnonzero(distances > tail[np.argmax(np.append(tail[1:] > GAP * tail[:-1], True))])
    if len(rows) and (len(rows) <= max(3, len(samples) // 100) or not np.ptp(values[rows])):
        row = rows[0] if samples.numbers is None else samples.numbers[rows[0]]
        raise ValueError(
            f"X has {values[rows[0]]:.10g} at {place((row, j), samples.names)}, where values are "
            f"{centre:.3g} ± {radius:.3g} in all but {len(rows)} row(s). Training would lose sight "
            "of those. Replace an error or a code for 'missing', or pass np.arcsinh of the column"
        )


def continuation(samples: Samples, moments: Moments, ridge: float) -> Iterator[Samples]:
    """For L-BFGS: easier samples to start from, with their outliers farther out each time.

    One cell of 999999999 inflates its column's spread, so the slope that all other rows give that
    column looks level. Yet a classifier's optimum hardly depends on how far out the value is, since
    its row only needs to land on the right side. The fit ends on the samples as given.
    """
    root, least = math.sqrt(len(samples)), math.sqrt(ridge)
    columns = moments.high - moments.low > FAR * root * least
    if len(samples) < 10 or not columns.any():
        return
    centre, radius = _usual(samples, columns, at_least=1 if samples.some.step > 1 else 2)
    reach = FAR * root * np.hypot(radius, least)  # root radii add one radius to the spread
    reach[(moments.low >= centre - reach) & (moments.high <= centre + reach)] = np.inf
    for share in (0.1, 1, 10) if np.isfinite(reach).any() else ():  # a longer stride looks level
        X = samples.X.astype(float_type(samples.X))
        values, at = (X.data, X.indices) if is_sparse(X) else (X, ...)
        np.clip(values, (centre - share * reach)[at], (centre + share * reach)[at], out=values)
        yield replace(samples, X=X)


def _usual(samples: Samples, columns: Array, at_least: int) -> tuple[Array, Array]:
    """In a sample of rows: the median, and a radius for 90% of the values off it, or else inf."""
    centre, radius = np.zeros(len(columns)), np.full(len(columns), np.inf)
    some = samples.X[samples.some]
    if is_sparse(some):  # this keeps the dense part small
        columns = columns & (np.bincount(some.indices, minlength=len(columns)) >= 8)
    if columns.any() and some.shape[0] > 2:
        values = np.sort(dense(some[:, columns]), axis=0)
        centre[columns] = median = values[len(values) // 2]
        distances = np.sort(abs(values - median), axis=0)
        count = np.count_nonzero(distances, axis=0)
        found = distances[-2 - count // 10, np.arange(len(count))]
        radius[columns] = np.where((count >= at_least) & (found > 0), found, np.inf)
    return centre, radius
