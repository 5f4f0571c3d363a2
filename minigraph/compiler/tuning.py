"""Rewrites that suit NumPy on a CPU. Each changes a result by rounding at most."""

import numpy as np

from .program import LARGE, Builder, Program, Rewrite, Step, rewritten, table

SHORT_ROW = 64  # NumPy pays for each row of a reduction, which shows when rows are this short
MANY_ROWS = 32
LONG_SUM = 4096  # beyond this many terms, NumPy's pairwise sum is more accurate than BLAS


def tuned(program: Program, assume_finite: bool) -> Program:
    """Apply the rewrites. Those that assume finite values leave a test for that."""
    columns = {step.inputs[0].shape for step in program.steps if _is_short_row_extreme(step)}
    rewrites = table(
        (where_as_ufunc, ["where"]),
        *[(finite_peak, ["where"]), (where_as_product, ["where"])] * assume_finite,
        (sparse_addition, ["add"]),
        (sum_as_product, ["sum"]),
        (tall_product, ["matmul"]),
        (by_columns(columns), ["matmul", "scatter_add"]),
    )
    if not any(step.shape and rewrites(step.op) for step in program.steps):
        return program
    return rewritten(program, rewrites)


# `np.where` branches on every entry, and is five to ten times slower than arithmetic.


def where_as_ufunc(build: Builder, step: Step) -> Step | None:
    """The choices in relu, sigmoid and softplus are a maximum and an absolute value."""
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
    if a is x and b.op == "negative" and b.inputs[0] is x:
        return build.make("abs", x, like=x)
    return build.make("fmax", x, b, like=x) if a is x and b.equals(0) else None


def _zeros(build: Builder, x: Step) -> Step:
    """`np.maximum` is vectorised against a row, and not against a single number."""
    row = x.shape[-1:] if SHORT_ROW <= x.shape[-1] <= LARGE else ()
    return build.constant(np.zeros(row, x.dtype), "zeros")


def finite_peak(build: Builder, step: Step) -> Step | None:
    """where(isfinite(peak), peak, 0) is the peak, unless a whole row is masked."""
    condition, x, _ = step.inputs
    if condition.op != "isfinite" or condition.inputs[0] is not x or x.op != "max":
        return None
    if (x.shape, x.dtype) != (step.shape, step.dtype):
        return None
    build.make("require_finite", x, like=x)
    return x


def where_as_product(build: Builder, step: Step) -> Step | None:
    """where(mask, g, 0) is g × mask if g is finite, as a gradient nearly always is."""
    mask, a, b = step.inputs
    g = a if b.equals(0) else b if a.equals(0) else None
    if g is None or not g.gradient_of or step.size < LARGE // 8:
        return None
    if mask.dtype != bool or g.dtype != step.dtype:
        return None
    build.make("require_finite", g, like=g)
    return build.make(
        "multiply", g, mask if g is a else build.make("invert", mask, like=mask), like=g
    )


# Sums and products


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


def sum_as_product(build: Builder, step: Step) -> Step | None:
    """Sum a matrix along one axis as a product with ones, which runs on BLAS."""
    (x,), axes = step.inputs, step.params["axis"]
    if len(x.shape) != 2 or len(axes) != 1 or x.dtype.char not in "fd" or x.op == "broadcast_to":
        return None
    length = x.shape[axes[0]]
    if not 1 < length <= LONG_SUM:
        return None
    shape = ((1, length), (length, 1))[axes[0]] if step.params["keepdims"] else (length,)
    ones = build.constant(np.ones(shape, x.dtype), "ones")
    return build.make("dot", *((x, ones) if axes[0] else (ones, x)), like=step)


def tall_product(build: Builder, step: Step) -> Step | None:
    """Xᵀ G, for big data X and a narrow G, is faster on BLAS as (Gᵀ X)ᵀ."""
    a, g = step.inputs
    if a.op != "transpose" or len(a.shape) != 2 or len(g.shape) != 2:
        return None
    if a.size < 1 << 21 or a.shape[0] < 16 * g.shape[1]:
        return None
    g_t = build.add(Step("transpose", (g,), {"axes": (1, 0)}, g.shape[::-1], g.dtype))
    product = build.add(Step("matmul", (g_t, *a.inputs), {}, step.shape[::-1], step.dtype))
    return build.make("transpose", product, like=step, axes=(1, 0))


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
