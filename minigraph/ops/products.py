"""Matrix products, and the other sums of products."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core import Array, Kind, Node, as_nodes, composite
from ..core.arrays import unbroadcast
from .indexing import diagonal
from .reductions import sum
from .registry import built_in


def flipped(x: Array) -> Array:
    """Each matrix of a stack, transposed."""
    return x.T if x.ndim == 2 else x.swapaxes(-1, -2)


def _matmul_left_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    """G Bᵀ. A vector on the left stands for a row, and one on the right for a column."""
    if b.ndim == 1:
        return g[..., None] * b if g.ndim else g * b
    if a.ndim == 1:
        return unbroadcast(b @ g if b.ndim == 2 else (b @ g[..., None])[..., 0], a.shape)
    return unbroadcast(g @ flipped(b), a.shape)


def _matmul_right_rule(g: Array, out: Array, a: Array, b: Array) -> Array:
    """Aᵀ G."""
    if a.ndim == 1:
        return a[:, None] * g[..., None, :] if g.ndim else g * a
    if b.ndim <= 2 < a.ndim:  # one b serves the whole stack, so the stack is just more rows
        rows = math.prod(a.shape[:-1])
        a, g = a.reshape((rows, a.shape[-1])), g.reshape((rows, *b.shape[1:]))
    return unbroadcast(flipped(a) @ g, b.shape)


matmul = built_in(Kind.PRODUCT, "matmul", operator.matmul, _matmul_left_rule, _matmul_right_rule)


@composite
def tensordot(a: Any, b: Any, axes: Any = 2) -> Node:
    """Sum the products over pairs of axes, as one matrix product."""
    x, y = as_nodes(a, b)
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = normalize_axis_tuple(left, x.ndim), normalize_axis_tuple(right, y.ndim)
    summed = [x.shape[i] for i in left]
    if summed != [y.shape[i] for i in right]:
        raise ValueError(f"axes {left} of {x.shape} do not match axes {right} of {y.shape}")
    x = x.transpose([*(i for i in range(x.ndim) if i not in left), *left])
    y = y.transpose([*right, *(i for i in range(y.ndim) if i not in right)])
    rows, columns = x.shape[: x.ndim - len(left)], y.shape[len(right) :]
    x = x.reshape(math.prod(rows), math.prod(summed))
    y = y.reshape(math.prod(summed), math.prod(columns))
    return (x @ y).reshape(rows + columns)


def dot(a: Any, b: Any) -> Node:
    """Sum the products over a's last axis and b's second to last."""
    x, y = as_nodes(a, b)
    if 0 in (x.ndim, y.ndim):
        return x * y
    return x @ y if y.ndim <= 2 else tensordot(x, y, (-1, -2))


@composite
def inner(a: Any, b: Any) -> Node:
    """Sum the products over the last axes."""
    x, y = as_nodes(a, b)
    return x * y if 0 in (x.ndim, y.ndim) else tensordot(x, y, (-1, -1))


@composite
def outer(a: Any, b: Any) -> Node:
    """Every entry of a times every entry of b."""
    x, y = as_nodes(a, b)
    return x.reshape(x.size, 1) * y.reshape(1, y.size)


@composite
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Node:
    """The sum of a diagonal."""
    return sum(diagonal(a, offset, axis1, axis2), axis=-1)
