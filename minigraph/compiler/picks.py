"""Rewrites for picking one entry of each row, as a loss on labels does, and for its gradient."""

import numpy as np

from ..ops.indexing import ARRAY
from .program import LARGE, Builder, Step


def _picks_from_each_row(step: Step, shape: tuple[int, ...]) -> bool:
    """Whether the index is [arange(rows), labels], into a matrix of that shape."""
    if len(shape) != 2 or step.params["key"] != (ARRAY, ARRAY):
        return False
    rows, labels = step.inputs[1:]
    if rows.known is None or labels.dtype == bool or not rows.shape == labels.shape == shape[:1]:
        return False
    return rows.dtype != bool and np.array_equal(rows.known, np.arange(shape[0]))


def picked_difference(build: Builder, step: Step) -> Step | None:
    """(x - column)[rows, labels]: pick first, and subtract from the picks alone."""
    x = step.inputs[0]
    if x.op != "subtract" or x.size < LARGE or not _picks_from_each_row(step, x.shape):
        return None
    matrix, column = x.inputs
    if matrix.shape != x.shape or column.shape != (x.shape[0], 1) or matrix.dtype != x.dtype:
        return None
    picks = build.make("getitem", matrix, *step.inputs[1:], like=step, **step.params)
    flat = build.make("reshape", column, like=column, shape=step.shape)
    return build.make("subtract", picks, flat, like=step)


def row_sums_of_picks(build: Builder, step: Step) -> Step | None:
    """A row that holds one scattered value sums to that value."""
    (x,) = step.inputs
    if x.op != "scatter_add" or step.params["axis"] != (1,) or x.dtype != step.dtype:
        return None
    if not _picks_from_each_row(x, x.shape):
        return None
    values = x.inputs[0]
    if values.op == "broadcast_to" and not values.inputs[0].shape:
        return build.stretched(values.inputs[0], step.shape)
    return build.make("reshape", build.stretched(values, x.shape[:1]), like=step, shape=step.shape)


def sparse_addition(build: Builder, step: Step) -> Step | None:
    """Add a few scattered values straight into the other array, with no zeros in between."""
    for dense, sparse in (step.inputs, step.inputs[::-1]):
        alike = dense.shape == sparse.shape and dense.dtype == sparse.dtype
        if (
            alike
            and sparse.op == "scatter_add"
            and step.size >= max(LARGE, 8 * sparse.inputs[0].size)
        ):
            return build.make("add_at", dense, *sparse.inputs, like=step, key=sparse.params["key"])
    return None


PICKS = [(picked_difference, ["getitem"]), (row_sums_of_picks, ["sum"]), (sparse_addition, ["add"])]
