"""Faster ways to compute a few ops on large host arrays. Each differs by rounding at most.

They see plain arrays alone, so unlike a rule they may look at the values.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Array

SHORT_ROW = 32  # NumPy pays for each row of a reduction, which shows when rows are this short
PAIRWISE = 128  # NumPy sums a longer row in pairs, which is more accurate than BLAS


def _is_large(x: Array, size: int) -> bool:
    """Whether this is a host array of a BLAS type, with enough entries to repay some setting up."""
    return type(x) is np.ndarray and x.size >= size and x.dtype.char in "fd"


def power(x: Array, y: Array) -> Array:
    """x ** y. A few multiplications are some 50 times faster than a general power."""
    if not _is_large(x, 32) or y.ndim or y.dtype != x.dtype or y not in (-4, -3, -2, 3, 4, 5, 6):
        return x**y
    result = x * x
    for _ in range(abs(int(y)) - 2):
        result *= x
    return result if y > 0 else 1 / result


def choose(condition: Array, x: Array, y: Array) -> Array:
    """`np.where`, which is slow on single numbers, and on a mask that a CPU cannot predict."""
    if type(condition) is np.bool_ and {type(x), type(y)} <= {np.float64, float}:
        return np.float64(x if condition else y)
    if type(condition) is not np.ndarray or condition.size < 2048 or condition.dtype != bool:
        return np.where(condition, x, y)
    is_plain = _is_large(x, 0) or _is_large(y, 0) or {type(x), type(y)} <= {np.float32, np.float64}
    if not is_plain or (dtype := np.result_type(x, y)).char not in "fd":
        return np.where(condition, x, y)
    # Multiply the floats' bits, as integers: unlike inf × 0, that gives an exact 0.
    a, b = (np.asarray(z, dtype).view(f"i{dtype.itemsize}") for z in (x, y))
    if not b.ndim and not b:
        return (a * condition).view(dtype)
    if not a.ndim and not a:
        return (b * ~condition).view(dtype)
    return ((a ^ b) * condition ^ b).view(dtype)


# Along axes


def _as_matrix(x: Array, axis: tuple[int, ...]) -> tuple[Array, int] | None:
    """x as a matrix and the one axis to reduce, if that needs no copy."""
    if not _is_large(x, 1024) or not x.flags.c_contiguous or not 0 < len(axis) < x.ndim:
        return None
    length = math.prod([x.shape[i] for i in axis])
    if axis == tuple(range(len(axis))):
        return x.reshape(length, -1), 0
    return (x.reshape(-1, length), 1) if axis == tuple(range(x.ndim))[-len(axis) :] else None


def _reduced_shape(x: Array, axis: tuple[int, ...], keepdims: bool) -> list[int]:
    return [1 if i in axis else n for i, n in enumerate(x.shape) if keepdims or i not in axis]


def total(x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    """A sum. Over the first or the last axes it is a product with ones, which runs on BLAS."""
    matrix, along = _as_matrix(x, axis) or (None, 0)
    if matrix is None or matrix.shape[1] == 1 or (along and matrix.shape[1] > PAIRWISE):
        return x.sum(axis=axis, keepdims=keepdims)
    ones = np.ones(matrix.shape[along], x.dtype)
    return (matrix @ ones if along else ones @ matrix).reshape(_reduced_shape(x, axis, keepdims))


def extreme(name: str, x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    """`max` or `min`. Many short rows are searched far faster if they are stored by columns."""
    matrix, along = _as_matrix(x, axis) or (None, 0)
    if matrix is None or matrix.shape[1] > SHORT_ROW:
        return getattr(x, name)(axis=axis, keepdims=keepdims)
    extremes = getattr(np.asfortranarray(matrix), name)(along)
    return extremes.reshape(_reduced_shape(x, axis, keepdims))


def argsort(x: Array, axis: int) -> Array:
    """A stable argsort. NumPy's default is several times faster, and the same if nothing ties."""
    if _is_large(x, 2048):
        order = np.argsort(x, axis)
        if (np.diff(np.take_along_axis(x, order, axis), axis=axis) > 0).all():
            return order
    return np.argsort(x, axis=axis, kind="stable")


# Einstein sums


@functools.lru_cache(1024)
def _plan(subscripts: str, *shapes: tuple[int, ...]) -> Any:
    """For two operands, the transposes and reshapes around one `matmul`; else an `optimize`."""
    left, result = subscripts.split("->")
    terms = left.split(",")
    sizes = dict(zip("".join(terms), (n for shape in shapes for n in shape), strict=True))
    if len(terms) == 1 or math.prod(sizes.values()) < 2048:
        return False
    if len(terms) > 2:
        blanks = (np.broadcast_to(0.0, shape) for shape in shapes)
        return np.einsum_path(subscripts, *blanks, optimize="greedy")[0]
    a, b = terms
    stack, rows, columns = (
        [letter for letter in result if (letter in a, letter in b) == has]
        for has in [(True, True), (True, False), (False, True)]
    )
    inner = [letter for letter in a if letter in b and letter not in result]
    if len(stack + rows + columns + inner) < len(sizes):  # one operand has a sum of its own
        return True
    if not inner or (stack and not rows + columns):  # BLAS has nothing to offer
        return False

    def layout(term: str, *groups: list[str]) -> tuple[list[int], list[int]]:
        axes = [term.index(letter) for group in groups for letter in group]
        return axes, [math.prod([sizes[letter] for letter in group]) for group in groups]

    product = stack + rows + columns
    back = [sizes[letter] for letter in product], [product.index(letter) for letter in result]
    return layout(a, stack, rows, inner), layout(b, stack, inner, columns), back


def einsum(*values: Array, subscripts: str) -> Array:
    """`np.einsum`, planned once for each set of shapes."""
    plan = _plan(subscripts, *(value.shape for value in values))
    if not isinstance(plan, tuple):
        return np.einsum(subscripts, *values, optimize=plan)
    *layouts, (shape, order) = plan
    a, b = (x.transpose(axes).reshape(to) for x, (axes, to) in zip(values, layouts, strict=True))
    return (a @ b).reshape(shape).transpose(order)


# Scattering


def scatter_rows(values: Array, index: Sequence[Any], shape: tuple[int, ...]) -> Array | None:
    """Zeros with values added at an index, if it picks whole rows by arrays that stand together.

    That is a sparse matrix of ones times the values, and up to 30 times faster than `np.add.at`.
    """
    places = [i for i, part in enumerate(index) if type(part) is np.ndarray]
    picks_rows = 0 < len(places) < len(shape)  # on single entries np.add.at is as fast
    if not _is_large(values, 4096) or not picks_rows or places[-1] - places[0] >= len(places):
        return None
    arrays, others = [index[i] for i in places], [*index[: places[0]], *index[places[-1] + 1 :]]
    if any(a.dtype == bool for a in arrays) or any(p not in (..., slice(None)) for p in others):
        return None
    first = places[0] + (len(shape) - len(index)) * (... in others[: places[0]])
    picked = range(first, first + len(arrays))
    sizes, rest = [shape[i] for i in picked], [n for i, n in enumerate(shape) if i not in picked]
    positions = [np.arange(n)[array] for n, array in zip(sizes, arrays, strict=True)]  # checks them
    rows = np.ravel_multi_index(positions, sizes)
    values = np.moveaxis(values, range(first, first + rows.ndim), range(rows.ndim))
    from scipy.sparse import csc_array

    ones = np.ones(rows.size, values.dtype), rows.ravel(), np.arange(rows.size + 1)
    sums = csc_array(ones, (math.prod(sizes), rows.size)) @ values.reshape(rows.size, -1)
    return np.moveaxis(sums.reshape(sizes + rest), range(len(sizes)), picked)
