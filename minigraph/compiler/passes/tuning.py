"""Rewrites that suit NumPy on a CPU. Each changes a result by rounding at most."""

import numpy as np

from .program import LARGE, Builder, Program, Rewrite, Step, rewritten, table

SHORT_ROW = 64  # NumPy pays for each row of a reduction, which shows when rows are this short
MANY_ROWS = 32
TOY = 100  # entries; an example this small is for reading, and keeps its `@` and its `.sum()`
LONG_SUM = 4096  # beyond this many terms, NumPy's pairwise sum is more accurate than BLAS


def tuned(program: Program, assume_finite: bool) -> Program:
    """Apply the rewrites. Those that assume finite values leave a test for that."""
    columns = {step.inputs[0].shape for step in program.steps if _is_short_row_extreme(step)}
    rewrites = table(
        *[(where_as_product, ["where"])] * assume_finite,
        (parts_in_place, ["scatter_parts"]),
        (picks_in_place, ["scatter_add"]),
        (sum_of_products, ["sum"]),
        (sum_as_product, ["sum"]),
        (by_columns(columns), ["matmul", "zeros"]),
        (small_product, ["matmul"]),
    )
    return rewritten(program, rewrites)


def where_as_product(build: Builder, step: Step) -> Step | None:
    """where(mask, g, 0) is g × mask if g is finite, as a gradient nearly always is.

    `np.where` branches on every entry, and is five to ten times slower than arithmetic.
    """
    mask, a, b = step.inputs
    g = a if b.equals(0) else b if a.equals(0) else None
    if g is None or not g.gradient_of or g.dtype != step.dtype or step.size < LARGE // 8:
        return None
    build.make("require_finite", g, like=g)
    mask = mask if g is a else build.make("invert", mask, like=mask)
    return build.make("multiply", g, mask, like=g)


def parts_in_place(build: Builder, step: Step) -> Step | None:
    """Add each part straight into the result, or assign it if no two of them overlap."""
    if not step.shape or (len(step.inputs) >= 8 and not any(x.shape for x in step.inputs)):
        return None  # single numbers are gathered by `vectorize`
    keys, covered = step.params["keys"], np.zeros(step.shape, bool)
    for key in keys:
        covered[key] = True
    count = np.count_nonzero(covered)
    assigns = bool(count == sum(part.size for part in step.inputs))
    total = build.make("empty" if assigns and count == step.size else "zeros", like=step)
    total.take_name_of(step)
    for key, part in zip(keys, step.inputs, strict=True):
        total = build.make("add_at", total, part, like=step, key=key, assigns=assigns)
    return total


def picks_in_place(build: Builder, step: Step) -> Step | None:
    """The gradient of z[rows, labels] is assigned into zeros, if no row is picked twice."""
    values, *arrays = step.inputs
    if any(x.dtype == bool or x.shape != values.shape for x in arrays):
        return None
    known = (x.known for x in arrays if x.known is not None)
    if not any((rows >= 0).all() and np.unique(rows).size == rows.size for rows in known):
        return None
    values = values.inputs[0] if values.op == "broadcast_to" else values  # assignment broadcasts
    zeros, key = build.make("zeros", like=step), step.params["key"]
    return build.make("add_at", zeros, values, *arrays, like=step, key=key, assigns=True)


def sum_of_products(build: Builder, step: Step) -> Step | None:
    """sum(x * y) over all entries needs no array of the products."""
    (x,), axes = step.inputs, step.params["axis"]
    if x.op != "multiply" or not build.is_used_once(x) or x.dtype.char not in "fd" or not x.shape:
        return None
    if any((y.shape, y.dtype) != (x.shape, step.dtype) or y.op == "broadcast_to" for y in x.inputs):
        return None
    if len(axes) < len(x.shape) or (x.dtype.char == "f" and x.size > LONG_SUM):
        return None
    return build.reshaped(build.add(Step("vdot", x.inputs, {}, (), x.dtype)), step.shape)


def sum_as_product(build: Builder, step: Step) -> Step | None:
    """Sum the rows or the columns of matrices as a product with ones, which runs on BLAS."""
    (x,), axes = step.inputs, step.params["axis"]
    is_toy = len(x.shape) < 2 and x.size < TOY
    if is_toy or len(axes) != 1 or x.dtype.char not in "fd" or x.op == "broadcast_to":
        return None
    length, side, is_stack = x.shape[axes[0]], axes[0] + 2 - len(x.shape), len(x.shape) > 2
    if side < 0 or not 1 < length <= LONG_SUM or (is_stack and x.shape[-2] < MANY_ROWS):
        return None
    if step.params["keepdims"] and len(x.shape) == 1:
        return None
    shape = ((1, length), (length, 1))[side] if step.params["keepdims"] else (length,)
    ones = build.constant(np.ones(shape, x.dtype), "ones")
    return build.make("matmul" if is_stack else "dot", *((ones, x), (x, ones))[side], like=step)


def small_product(build: Builder, step: Step) -> Step | None:
    """`.dot` starts in half the time of `@`."""
    is_small = TOY <= max(x.size for x in step.inputs) <= 4 * LARGE
    if is_small and all(len(x.shape) <= 2 for x in step.inputs):
        return build.make("dot", *step.inputs, like=step, **step.params)
    return None


def _is_short_row_extreme(step: Step) -> bool:
    if step.native or step.op not in ("max", "min") or step.params["axis"] != (1,):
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
