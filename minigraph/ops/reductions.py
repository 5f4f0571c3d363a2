"""Ops that combine the entries along some axes. Each rule spreads the gradient over them."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core import Array, Kind, Node, Primitive
from . import kernels
from .elementwise import radial, typed
from .kernels import Axes, count
from .registry import BuiltIn
from .shapes import along, with_axis

SMALL = 4096  # up to here, filling an array is quicker than setting up a broadcast view


def axes_of(x: Node, axis: Any) -> Axes:
    """Turn None, one axis or several into a sorted tuple of axes, none of them negative."""
    if axis is None:
        return tuple(range(x.raw.ndim))
    if type(axis) is int:  # the usual case, which is several times quicker
        return (normalize_axis_index(axis, x.raw.ndim),)
    return tuple(sorted(normalize_axis_tuple(axis, x.ndim)))


def _with_axes_kept(reduced: Array, x: Array, axis: Axes) -> Array:
    """Give a reduced array its lost axes back, with length 1, so that it lines up with x."""
    if reduced.ndim in (0, x.ndim):
        return reduced
    return reduced.reshape(kernels.reduced_shape(x, axis, keepdims=True))


def _sum_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    g = _with_axes_kept(g, x, axis)
    if type(x) is not np.ndarray or x.size > SMALL:
        return np.broadcast_to(g, x.shape)
    spread = np.empty(x.shape, g.dtype)
    spread[...] = g
    return spread


def _extreme_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    """The entries that tie for the maximum (or minimum) share the gradient evenly."""
    winners = x == _with_axes_kept(out, x, axis)
    ones = winners.astype(np.promote_types(g.dtype, np.float32))  # float16 counts to 2,048 only
    ties = _sum.within_rule(ones, axis=axis, keepdims=True)
    return kernels.choose(winners, _with_axes_kept(g, x, axis) / ties, 0.0)


def product_of_others(x: Array) -> Array:
    """For each entry, the product of all the others on the last axis.

    To divide the whole product by the entry would fail at a 0. So we multiply the product of the
    entries before it by the product of the entries after it.
    """
    one = np.ones_like(x[..., :1])
    before = np.concatenate([one, x[..., :-1]], axis=-1).cumprod(axis=-1)
    after = np.concatenate([one, x[..., :0:-1]], axis=-1).cumprod(axis=-1)
    return before * after[..., ::-1]


def _prod_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    kept = x.ndim - len(axis)
    last = tuple(range(kept, x.ndim))
    moved = np.moveaxis(x, axis, last)
    rows = moved.reshape((*moved.shape[:kept], count(x, axis)))
    others = np.moveaxis(product_of_others(rows).reshape(moved.shape), last, axis)
    return _with_axes_kept(g, x, axis) * others


def _length_rule(g: Array, out: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    return radial.within_rule(_with_axes_kept(g, x, axis), x, _with_axes_kept(out, x, axis))


def _cumsum_rule(g: Array, out: Array, x: Array, axis: int) -> Array:
    """An entry is in its own sum and all later ones."""
    backwards = along(axis, slice(None, None, -1))
    return g[backwards].cumsum(axis=axis)[backwards]


def _cumprod_rule(g: Array, out: Array, x: Array, axis: int) -> Array:
    """The gradient of entry i is the product of the entries before it, times later[i].

    Here later[i] = g[i] + x[i + 1] later[i + 1]. Each round of the loop doubles the number of
    terms that `later` holds. Nothing is divided, so zeros are no trouble.
    """
    later, out, factors = (each.swapaxes(0, axis) for each in (g, out, x))
    factors, span = factors[1:], 1
    while span < len(later):
        later = np.concatenate([later[:-span] + factors * later[span:], later[-span:]])
        factors, span = factors[:-span] * factors[span:], 2 * span
    return np.concatenate([later[:1], out[:-1] * later[1:]]).swapaxes(0, axis)


_sum = BuiltIn(Kind.REDUCTION, "sum", kernels.total, _sum_rule)
_max = BuiltIn(Kind.REDUCTION, "max", functools.partial(kernels.extreme, "max"), _extreme_rule)
_min = BuiltIn(Kind.REDUCTION, "min", functools.partial(kernels.extreme, "min"), _extreme_rule)
_prod = BuiltIn(Kind.REDUCTION, "prod", lambda x, **how: x.prod(**how), _prod_rule)
_length = BuiltIn(
    Kind.REDUCTION, "norm", lambda x, **how: np.sqrt(kernels.total(x * x, **how)), _length_rule
)
_cumsum = BuiltIn(Kind.ALONG_AXIS, "cumsum", np.cumsum, _cumsum_rule)
_cumprod = BuiltIn(Kind.ALONG_AXIS, "cumprod", np.cumprod, _cumprod_rule)


def _reduced(op: Primitive, a: Any, axis: Any, keepdims: bool, dtype: Any = None) -> Node:
    x = typed(a, dtype)
    return typed(op(x, axis=axes_of(x, axis), keepdims=keepdims), dtype)


def _accumulated(op: Primitive, a: Any, axis: int | None, dtype: Any) -> Node:
    x, axis = with_axis(typed(a, dtype), axis)
    return typed(op(x, axis=axis), dtype)


def sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    """The sum over some axes; all by default.

    Args:
        a: A node, an array or a list.
        axis: An axis, a tuple of axes, or None for all.
        dtype: The type of the result; by default as in NumPy.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        A node without the reduced axes.

    Example:
        >>> print(mg.sum([[1.0, 2.0], [3.0, 4.0]], axis=0).value)
        [4. 6.]
    """
    return _reduced(_sum, a, axis, keepdims, dtype)


def prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    """The product over some axes; all by default.

    Args:
        a: A node, an array or a list.
        axis: An axis, a tuple of axes, or None for all.
        dtype: The type of the result; by default as in NumPy.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        A node without the reduced axes.
    """
    return _reduced(_prod, a, axis, keepdims, dtype)


def max(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """The largest entry over some axes; all by default.

    Args:
        a: A node, an array or a list.
        axis: An axis, a tuple of axes, or None for all.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        A node without the reduced axes. Entries that tie share the gradient evenly.
    """
    return _reduced(_max, a, axis, keepdims)


def min(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """The smallest entry over some axes; all by default.

    Args:
        a: A node, an array or a list.
        axis: An axis, a tuple of axes, or None for all.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        A node without the reduced axes. Entries that tie share the gradient evenly.
    """
    return _reduced(_min, a, axis, keepdims)


def length(x: Node, axis: Any, keepdims: bool) -> Node:
    """The root of the sum of squares. Its slope at 0 is 0, where the chain rule has 0 × inf."""
    return _reduced(_length, x, axis, keepdims)


def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Node:
    """The running sum along an axis, or through all the entries.

    Args:
        a: A node, an array or a list.
        axis: The axis, or None for the flattened array.
        dtype: The type of the result; by default as in NumPy.

    Returns:
        A node of the same shape, or a vector if there is no axis.
    """
    return _accumulated(_cumsum, a, axis, dtype)


def cumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Node:
    """The running product along an axis, or through all the entries.

    Args:
        a: A node, an array or a list.
        axis: The axis, or None for the flattened array.
        dtype: The type of the result; by default as in NumPy.

    Returns:
        A node of the same shape, or a vector if there is no axis.
    """
    return _accumulated(_cumprod, a, axis, dtype)
