"""Rewrites that suit NumPy on a CPU. Each changes a result by rounding at most."""

from typing import Any

import numpy as np

from ...ops.indexing import ARRAY
from .program import LARGE, Builder, Program, Rewrite, Step, rewritten, table

SHORT_ROW = 64  # NumPy pays for each row of a reduction, which shows when rows are this short
MANY_ROWS = 32
MANY_PRODUCTS = 16
TOY = 100  # entries; an example this small is for reading, and keeps its `@` and its `.sum()`
LONG_SUM = 4096  # beyond this many terms, NumPy's pairwise sum is more accurate than BLAS


def tuned(program: Program, assume_finite: bool) -> Program:
    """Apply the rewrites. Those that assume finite values leave a test for that."""
    columns = {step.inputs[0].shape for step in program.steps if _is_short_row_extreme(step)}
    products = sum(step.op == "matmul" for step in program.steps)
    rewrites = table(
        (where_as_sign, ["where"]),
        *[(where_as_product, ["where"])] * assume_finite,
        (parts_in_place, ["scatter_parts"]),
        (sparse_addition, ["add"]),
        (joined_scatters, ["add"]),
        (sum_of_products, ["sum"]),
        (sum_as_product, ["sum"]),
        (tall_product, ["matmul"]),
        (by_columns(columns), ["matmul", "scatter_add"]),
        (narrow_broadcast(columns), ["add", "subtract", "multiply", "divide"]),
        (small_product(TOY if products < MANY_PRODUCTS else 0), ["matmul"]),
    )
    return rewritten(program, rewrites)


# `np.where` branches on every entry, and is five to ten times slower than arithmetic.


def where_as_ufunc(build: Builder, step: Step) -> Step | None:
    """The choices in relu and softplus are each a maximum."""
    condition, a, b = step.inputs
    if condition.op not in ("less_equal", "greater_equal") or not condition.inputs[1].equals(0):
        return None
    x = condition.inputs[0]
    if x.dtype != step.dtype or x.shape != step.shape or not step.shape:
        return None
    if condition.op == "less_equal":
        return (
            build.make("maximum", x, _zeros(build, x), like=x) if a.equals(0) and b is x else None
        )
    return build.make("fmax", x, b, like=x) if a is x and b.equals(0) else None


def _zeros(build: Builder, x: Step) -> Step:
    """`np.maximum` is vectorised against a row, and not against a single number."""
    row = x.shape[-1:] if SHORT_ROW <= x.shape[-1] <= LARGE else ()
    return build.constant(np.zeros(row, x.dtype), "zeros")


AS_UFUNCS = table((where_as_ufunc, ["where"]))


def where_as_sign(build: Builder, step: Step) -> Step | None:
    """where(mask, -1, 1) is 1 - 2 mask."""
    mask, a, b = step.inputs
    if not (a.equals(-1) and b.equals(1) and mask.dtype == bool and step.size >= LARGE // 8):
        return None
    twice = build.make("multiply", mask, build.constant(step.dtype.type(2)), like=step)
    return build.make("subtract", build.constant(step.dtype.type(1)), twice, like=step)


def where_as_product(build: Builder, step: Step) -> Step | None:
    """where(mask, g, 0) is g × mask if g is finite, as a gradient nearly always is."""
    mask, a, b = step.inputs
    g = a if b.equals(0) else b if a.equals(0) else None
    if g is None or not (g.gradient_of or g.known is not None) or step.size < LARGE // 8:
        return None
    if mask.dtype != bool or g.dtype != step.dtype:
        return None
    if g.known is None:
        build.make("require_finite", g, like=g)
    elif not np.isfinite(g.known).all():
        return None
    return build.make(
        "multiply", g, mask if g is a else build.make("invert", mask, like=mask), like=g
    )


# The gradients of slices and of other indices


def parts_in_place(build: Builder, step: Step) -> Step | None:
    """Add each part straight into the result, or assign it if no two of them overlap."""
    if len(step.inputs) >= 8 and not any(x.shape for x in step.inputs):
        return None  # single numbers are gathered by `vectorize`
    parts: dict[str, tuple[Any, Step]] = {}
    for key, part in zip(step.params["keys"], step.inputs, strict=True):
        if repr(key) in parts:
            part = build.make("add", parts[repr(key)][1], part, like=part)
        parts[repr(key)] = key, part
    covered = np.zeros(step.shape, bool)
    for key, _ in parts.values():
        covered[key] = True
    count = np.count_nonzero(covered)
    assigns = bool(count == sum(part.size for _, part in parts.values()))
    total = build.make("empty" if assigns and count == step.size else "zeros", like=step)
    total.take_name_of(step)
    for key, part in parts.values():
        total = build.make("add_at", total, part, like=step, key=key, assigns=assigns)
    return total


def sparse_addition(build: Builder, step: Step) -> Step | None:
    """Add scattered values straight into the other array, with no zeros in between."""
    for dense, sparse in (step.inputs, step.inputs[::-1]):
        if (dense.shape, dense.dtype) != (sparse.shape, sparse.dtype) or step.size < LARGE:
            return None
        if sparse.op == "scatter_add" and step.size >= 8 * sparse.inputs[0].size:
            return build.make("add_at", dense, *sparse.inputs, like=step, key=sparse.params["key"])
        parts = []
        while sparse.op == "add_at" and build.is_used_once(sparse):
            parts.append(sparse)
            sparse = sparse.inputs[0]
        if parts and sparse.op in ("zeros", "empty"):
            for part in parts:
                dense = build.make(
                    "add_at", dense, *part.inputs[1:], like=step, key=part.params["key"]
                )
            return dense
    return None


def joined_scatters(build: Builder, step: Step) -> Step | None:
    """The gradients of two look-ups in one table fill one array."""
    for x in step.inputs:
        is_rows = x.op == "scatter_add" and x.params["key"] == (ARRAY,) and build.is_used_once(x)
        if not is_rows or (x.shape, x.dtype) != (step.shape, step.dtype) or step.size < LARGE:
            return None
        values, index = x.inputs
        if len(index.shape) != 1 or index.dtype != np.intp or values.size > step.size:
            return None
    joined = [
        build.add(
            Step(
                "concatenate", (a, b), {"axis": 0}, (a.shape[0] + b.shape[0], *a.shape[1:]), a.dtype
            )
        )
        for a, b in zip(*(x.inputs for x in step.inputs), strict=True)
    ]
    return build.make("scatter_add", *joined, like=step, key=(ARRAY,), shape=step.shape)


# Sums and products


def sum_of_products(build: Builder, step: Step) -> Step | None:
    """sum(x * y), over all entries or along the rows, needs no array of the products."""
    (x,), axes = step.inputs, step.params["axis"]
    if x.op != "multiply" or not build.is_used_once(x) or x.dtype.char not in "fd" or not x.shape:
        return None
    if any((y.shape, y.dtype) != (x.shape, step.dtype) or y.op == "broadcast_to" for y in x.inputs):
        return None
    if x.dtype.char == "f" and x.size > LONG_SUM * step.size:
        return None
    if len(axes) == len(x.shape):
        return build.reshaped(build.add(Step("vdot", x.inputs, {}, (), x.dtype)), step.shape)
    if axes == (len(x.shape) - 1,) and x.shape[-1] >= SHORT_ROW:
        return build.reshaped(
            build.add(Step("vecdot", x.inputs, {}, x.shape[:-1], x.dtype)), step.shape
        )
    return None


def sum_as_product(build: Builder, step: Step) -> Step | None:
    """Sum the rows or the columns of matrices as a product with ones, which runs on BLAS."""
    (x,), axes = step.inputs, step.params["axis"]
    if (
        (len(x.shape) < 2 and x.size < TOY)
        or len(axes) != 1
        or x.dtype.char not in "fd"
        or x.op == "broadcast_to"
    ):
        return None
    length, side, is_stack = x.shape[axes[0]], axes[0] + 2 - len(x.shape), len(x.shape) > 2
    if side < 0 or not 1 < length <= LONG_SUM or (is_stack and x.shape[-2] < MANY_ROWS):
        return None
    if step.params["keepdims"] and len(x.shape) == 1:
        return None
    shape = ((1, length), (length, 1))[side] if step.params["keepdims"] else (length,)
    ones = build.constant(np.ones(shape, x.dtype), "ones")
    return build.make("matmul" if is_stack else "dot", *((ones, x), (x, ones))[side], like=step)


def small_product(smallest: int) -> Rewrite:
    """`.dot` starts in half the time of `@`."""

    def rewrite(build: Builder, step: Step) -> Step | None:
        is_small = smallest <= max(x.size for x in step.inputs) <= 4 * LARGE
        if is_small and all(len(x.shape) <= 2 for x in step.inputs):
            return build.make("dot", *step.inputs, like=step, **step.params)
        return None

    return rewrite


def tall_product(build: Builder, step: Step) -> Step | None:
    """Xᵀ G, for big data X and a narrow G, is faster on BLAS as (Gᵀ X)ᵀ."""
    a, g = step.inputs
    if a.op != "transpose" or len(a.shape) != 2 or len(g.shape) != 2:
        return None
    if a.size < 1 << 21 or a.shape[0] < 16 * g.shape[1]:
        return None
    inputs = (build.transposed(g), *a.inputs)
    return build.transposed(build.add(Step("matmul", inputs, {}, step.shape[::-1], step.dtype)))


def _is_short_row_extreme(step: Step) -> bool:
    if step.op not in ("max", "min") or step.params["axis"] != (1,):
        return False
    shape = step.inputs[0].shape
    return len(shape) == 2 and shape[0] >= MANY_ROWS and 1 < shape[1] <= SHORT_ROW


def by_columns(shapes: set[tuple[int, ...]]) -> Rewrite:
    """Store tall, narrow matrices column by column.

    Each loop in NumPy then runs down a long column, not along many short rows. Elementwise ops
    keep that layout, so it is enough to set it where such a matrix is first made.
    """

    def rewrite(build: Builder, step: Step) -> None:
        if step.shape in shapes:
            step.params = {**step.params, "order": "F"}

    return rewrite


def narrow_broadcast(by_columns: set[tuple[int, ...]]) -> Rewrite:
    """A broadcast over many points in 2 or 3 dimensions goes down each column in turn."""

    def rewrite(build: Builder, step: Step) -> None:
        if len(step.shape) < 2 or step.shape in by_columns or step.size < LARGE:
            return
        rows, columns = step.shape[-2:]
        is_broadcast = any(x.size > 1 and x.shape[-2:] != (rows, columns) for x in step.inputs)
        if is_broadcast and 1 < columns <= 3 and rows >= 8 * MANY_ROWS and step.dtype.kind == "f":
            step.params = {"narrow": True}

    return rewrite
