"""Means, spreads and the median, composed from sums and sorting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Node, as_nodes, composite
from ..textbook import guard, rearranged
from .discrete import isnan
from .elementwise import as_arrays, astype, floats, sqrt, square, typed, where
from .guards import requirement
from .rearranging import sort
from .reductions import axes_of, count, sum
from .shapes import atleast_2d, broadcast_to, concatenate, expand_dims, moveaxis, squeeze


def root_of(total: Callable[..., Node], *operands: Node, degree: float = 2) -> Node:
    """The root of a sum of powers. Where the chain rule has 0 × inf, its slope is 0."""

    def root(y: Node) -> Node:
        return sqrt(y) if degree == 2 else y ** (1 / degree)

    def safe(*operands: Node) -> Node:
        y = total(*operands)
        zero = y == 0
        result = root(guard(where(zero, 1, y), "a root is infinitely steep at 0"))
        return guard(where(zero, 0, result), "slope 0 at 0, as abs has")

    return rearranged(lambda *operands: root(total(*operands)), safe, *operands)


@composite
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    """The mean over some axes; all by default."""
    x = floats(typed(a, dtype))
    if x.dtype == np.float16:  # its sums and counts would overflow at 65,504
        return astype(mean(x, axis, np.float32, keepdims=keepdims), x.dtype)
    return typed(sum(x, axis, keepdims=keepdims) / count(x, axes_of(x, axis)), dtype)


@composite
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The weighted mean, and if `returned` the sum of the weights too.

    `weights` has the shape of `a`, or the lengths of the axes that are given.
    """
    x, w = as_arrays(a, np.True_ if weights is None else weights)
    x = floats(x)
    w = typed(w, np.result_type(x.dtype, w.dtype))
    if weights is not None and w.shape != x.shape:
        axes = () if axis is None else tuple(np.ravel(axis))
        if not axes or w.shape != tuple(x.shape[i] for i in axes):
            raise ValueError(f"weights of shape {w.shape} do not fit shape {x.shape}, {axis=}")
        w = moveaxis(w.reshape(w.shape + (1,) * (x.ndim - w.ndim)), range(w.ndim), axes)
    total = sum(broadcast_to(w, x.shape), axis, keepdims=keepdims)
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
    else:
        result = sum(x * w, axis, keepdims=keepdims) / total
    return (result, total) if returned else result


_mean = mean


@composite
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    mean: Any = None,
    correction: float | None = None,
) -> Node:
    """The variance. It centres first, since mean(x²) - mean(x)² cancels its digits away."""
    if ddof and correction is not None:
        raise ValueError("ddof and correction are two names for one number: give only one")
    x = floats(typed(a, dtype))
    squares = square(x - (_mean(x, axis, keepdims=True) if mean is None else mean))
    freedom = max(count(x, axes_of(x, axis)) - (correction or ddof), 0)
    return sum(squares, axis, keepdims=keepdims) / float(freedom)


@composite
def std(a: Any, axis: Any = None, dtype: Any = None, *, mean: Any = None, **keywords: Any) -> Node:
    """The standard deviation. It takes the keywords of `var`."""
    operands = as_nodes(a) if mean is None else as_nodes(a, mean)
    return root_of(lambda x, mean=None: var(x, axis, dtype, mean=mean, **keywords), *operands)


@composite
def median(
    a: Any, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False
) -> Node:
    """The middle entry, or the mean of the middle two."""
    x = floats(a)
    axes = axes_of(x, axis)
    n, moved = count(x, axes), moveaxis(x, axes, range(len(axes)))
    rising = sort(moved.reshape(n, *moved.shape[len(axes) :]), 0)
    middle = mean(rising[(n - 1) // 2 : n // 2 + 1], 0)
    middle = where(isnan(rising[-1:]).any(0), np.nan, middle)  # a NaN sorts last
    return expand_dims(middle, axes) if keepdims else middle


_check_weights = requirement(
    "check_weights", ValueError, "weights cannot be negative, and fweights must be whole numbers"
)


@composite
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Node:
    """The covariance matrix. Each row is a variable, or each column unless `rowvar`."""
    given = as_arrays(*(part for part in (m, y) if part is not None))
    if any(part.ndim > 2 for part in given):
        raise ValueError("cov takes vectors or matrices")
    rows = concatenate([atleast_2d(part if rowvar else part.T) for part in given])
    rows = typed(rows, np.float64 if dtype is None else dtype)
    ddof = 1 - bias if ddof is None else ddof
    if fweights is None and aweights is None:
        weighted = centred = rows - mean(rows, 1, keepdims=True)
        freedom: Any = float(max(rows.shape[1] - ddof, 0))
    else:
        _, often, weight = as_arrays(rows, *(1 if w is None else w for w in (fweights, aweights)))
        w = _check_weights(floats(often * weight), (weight >= 0) & (abs(often) // 1 == often))
        centred = rows - average(rows, 1, w, keepdims=True)
        weighted, freedom = centred * w, np.maximum(sum(w) - ddof * sum(w * weight) / sum(w), 0)
    return squeeze(centred @ weighted.T / freedom)
