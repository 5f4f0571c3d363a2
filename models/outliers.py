"""Values far outside their column, such as 999999 in one cell, which squeeze the rest together."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from .samples import Array, Moments, Samples, dense, float_type, place

GAP = 10  # to minibatch steps, an outlier is this many times farther out than the value before it
CRUSHING = 300  # a column that is squeezed this many times is lost to any solver


def milder_copies(samples: Samples, moments: Moments, ridge: float) -> Iterator[Samples]:
    """For L-BFGS: copies in which crushing outliers are clipped, first hard and then less so."""
    root, least = math.sqrt(len(samples)), math.sqrt(ridge)
    gap = abs(np.diff(dense(samples.X[:5]), axis=0)).min(axis=0)  # below the radius, as a rule
    columns = moments.high - moments.low > CRUSHING * root * np.maximum(gap / 4, least)
    if len(samples) < 10 or not columns.any():
        return
    centre, radius, differing = _usual(samples, columns)
    reach = root * np.hypot(radius, least)  # one value this far out adds a radius to the spread
    columns &= (reach > 0) & ((differing > 1) | (samples.some.step > 1))
    for j, _, sides in _beyond(samples, moments, centre, CRUSHING * reach, columns):
        # Outliers of different classes hold the weight at 0, and the spread is right for that.
        columns[j] = all(len(np.unique(samples.y[side])) <= 1 for side in sides)
    if columns.any():
        for share in (0.1, 1, 10):  # after a longer stride, what is left to gain looks level
            yield _clipped(samples, centre, share * CRUSHING * reach, columns)


def without_outliers(
    samples: Samples, moments: Moments, past: Moments | None, refuses_codes: bool
) -> Samples:
    """For minibatch steps: the samples, or a copy in which their few outliers are clipped."""
    columns = moments.variance > 0
    if past:
        columns = np.maximum(moments.high - past.mean, past.mean - moments.low) > 12 * past.spread
    centre, radius, differing = _usual(samples, columns)
    if past and len(samples) < 16 <= past.count:  # too few rows to tell what is usual
        centre, radius = past.mean, 3 * past.spread
        columns &= radius > 0
    else:
        columns &= differing >= 8
    reach = GAP * radius
    for j, values, _ in _beyond(samples, moments, centre, reach, columns):
        distances = abs(values - centre[j])
        edge = _before_gap(distances, radius[j])
        rows, reach[j] = np.flatnonzero(distances > edge), GAP / 2 * edge
        columns[j] = (
            0 < len(rows) <= max(3, len(samples) // 100)
        )  # more are data, not to be blurred
        is_code = len(np.unique(values[rows])) == 1 and distances.max() > CRUSHING * radius[j]
        if refuses_codes and is_code and not columns[j]:
            row = rows[0] if samples.numbers is None else samples.numbers[rows[0]]
            raise ValueError(
                f"X has {values[rows[0]]:.10g} at {place((row, j), samples.names)} and in "
                f"{len(rows) - 1} more rows, where values are otherwise {centre[j]:.3g} ± "
                f"{radius[j]:.3g}. That would hide them from the network: if it stands for "
                "'missing', fill those entries first"
            )
    return _clipped(samples, centre, reach, columns) if columns.any() else samples


def _before_gap(distances: Array, radius: float) -> float:
    """The last distance before the first gap. A long tail has none, and is left as it is."""
    tail = np.append(radius, np.sort(distances[distances > radius]))
    return float(tail[np.argmax(np.append(tail[1:] > GAP * tail[:-1], True))])


def _usual(samples: Samples, columns: Array) -> tuple[Array, Array, Array]:
    """In a sample of rows: the median, a radius for 90% of the values off it, and their count."""
    centre, radius, differing = np.zeros((3, len(columns)))
    some = samples.X[samples.some]
    if issparse(some):  # this keeps the dense part small
        columns = columns & (np.bincount(some.indices, minlength=len(columns)) >= 8)
    if columns.any() and some.shape[0] > 2:
        values = np.sort(dense(some[:, columns]), axis=0)
        centre[columns] = median = values[len(values) // 2]
        distances = np.sort(abs(values - median), axis=0)
        differing[columns] = count = np.count_nonzero(distances, axis=0)
        radius[columns] = distances[-2 - count // 10, np.arange(len(count))]
    return centre, radius, differing


def _beyond(
    samples: Samples, moments: Moments, centre: Array, reach: Array, columns: Array
) -> Iterator[tuple[int, Array, tuple[Array, Array]]]:
    """Narrow `columns` to those with outliers. Give each with its values, and which are out."""
    columns &= (moments.low < centre - reach) | (moments.high > centre + reach)
    if not columns.any():
        return
    X, numbers = samples.X, np.flatnonzero(columns).tolist()
    chosen = X[:, numbers].tocsc() if issparse(X) else None
    for i, j in enumerate(numbers):
        values = dense(X[:, j]) if chosen is None else dense(chosen[:, i : i + 1])[:, 0]
        yield j, values, (values < centre[j] - reach[j], values > centre[j] + reach[j])


def _clipped(samples: Samples, centre: Array, reach: Array, columns: Array) -> Samples:
    reach, X = np.where(columns, reach, np.inf), samples.X.astype(float_type(samples.X))
    values, at = (X.data, X.indices) if issparse(X) else (X, ...)
    np.clip(values, (centre - reach)[at], (centre + reach)[at], out=values)
    return replace(samples, X=X)
