"""Rewrites that regroup sums and products, so that fewer passes go over the arrays.

They change a result by rounding, unless a step overflows. So they are only for the code that
assumes finite values, which gives up at an overflow.
"""

import math

import numpy as np

from ...core import Array
from .program import LARGE, Builder, Step, table

MODERATE = 1e9  # a factor beyond this may be there to keep a value in range, so it stays
MANY_TERMS = 4


# Constant factors


def _factored(step: Step) -> tuple[float, Step]:
    """A step as a number times another step."""
    if not step.shape or step.dtype.char not in "fd":
        return 1, step
    if step.op == "negative":
        return -1, step.inputs[0]
    if step.op in ("multiply", "divide"):
        for x, y in (step.inputs, step.inputs[::-1])[: 1 + (step.op == "multiply")]:
            is_number = y.known is not None and not y.shape and x.dtype == step.dtype
            if is_number and 1 / MODERATE < abs(number := float(y.known)) < MODERATE:
                return number if step.op == "multiply" else 1 / number, x
    return 1, step


def _scaled(build: Builder, factor: float, x: Step) -> Step:
    if abs(factor) == 1:
        return x if factor == 1 else build.make("negative", x, like=x)
    return build.make("multiply", build.constant(x.dtype.type(factor)), x, like=x)


def merged_factors(build: Builder, step: Step) -> Step | None:
    """a (b x) is (a b) x."""
    outer, x = _factored(step)
    inner, core = _factored(x)
    return None if core is x else _scaled(build, outer * inner, core)


def factor_out(build: Builder, step: Step) -> Step | None:
    """(a x) y is a (x y), where a can meet other factors, or fewer entries."""
    if _factored(step)[1] is not step or step.dtype.char not in "fd":
        return None
    for i, source in enumerate(step.inputs):
        factor, core = _factored(source)
        if core is not source and build.is_used_once(source) and step.size <= source.size:
            inputs = (*step.inputs[:i], core, *step.inputs[i + 1 :])
            rest = build.add(Step(step.op, inputs, step.params, step.shape, step.dtype))
            return _scaled(build, 1 / factor if step.op == "divide" and i else factor, rest)
    return None


def factor_in(build: Builder, step: Step) -> Step | None:
    """a (x y) is (a x) y, if x is the smallest of the three arrays."""
    factor, product = _factored(step)
    if product is step or product.op not in ("multiply", "matmul"):
        return None
    small = min(product.inputs, key=lambda x: x.size)
    if not (build.is_used_once(product) and small.size < step.size and small.dtype == step.dtype):
        return None
    inputs = [_scaled(build, factor, x) if x is small else x for x in product.inputs]
    is_square = product.inputs[0] is product.inputs[1]
    return None if is_square else build.make(product.op, *inputs, like=step)


def minus_abs(build: Builder, step: Step) -> Step | None:
    """x where(x >= 0, -1, 1), as sigmoid and softplus have it, if no gradient needs that sign."""
    x, sign = step.inputs
    if sign.op != "where" or not build.is_used_once(sign) or x.dtype != sign.dtype:
        return None
    test, a, b = sign.inputs
    if test.op == "greater_equal" and test.inputs[0] is x and test.inputs[1].equals(0):
        is_sign = a.equals(-1) and b.equals(1)
        return _scaled(build, -1, build.make("abs", x, like=x)) if is_sign else None
    return None


def common_factor(build: Builder, step: Step) -> Step | None:
    """a x + a y is a (x + y)."""
    (a, x), (b, y) = map(_factored, step.inputs)
    if abs(a) != abs(b) or x in step.inputs or y in step.inputs or x.dtype != y.dtype:
        return None
    if not all(build.is_used_once(term) and term.size == step.size for term in step.inputs):
        return None
    op = "add" if (a == b) == (step.op == "add") else "subtract"
    return _scaled(build, a, build.make(op, x, y, like=step))


# Factors that are broadcast. In a Jacobian or under vmap, a batch of directions T meets one small
# array after another. Those can meet each other first, so that T is gone through only once.


def _is_batch(step: Step) -> bool:
    return len(step.shape) > 1 and step.size >= LARGE // 8 and step.dtype.char in "fd"


def _of_batch(build: Builder, step: Step, like: Step) -> tuple[Step, Step]:
    """A step as a small factor times a batch."""
    if step.shape == like.shape:
        if step.op == "negative":
            return build.constant(step.dtype.type(-1)), step.inputs[0]
        for a, batch in (step.inputs, step.inputs[::-1]) if step.op == "multiply" else ():
            if a.dtype == batch.dtype and batch.shape == step.shape and 4 * a.size <= step.size:
                return a, batch
    return build.constant(like.dtype.type(1)), step


def _regrouped(build: Builder, step: Step, batch: Step, *small: Step) -> Step | None:
    """`batch` times what the step's op makes of the small arrays, if that is small too."""
    size = math.prod(np.broadcast_shapes(*(x.shape for x in small)))
    if (batch.shape, batch.dtype) != (step.shape, step.dtype) or 4 * size > step.size:
        return None
    return build.make("multiply", batch, build.make(step.op, *small, like=step), like=step)


def small_factors_first(build: Builder, step: Step) -> Step | None:
    """(T a) b is T (a b), (T a) / b is T (a / b), and -(T a) is T (-a)."""
    orders = (step.inputs, step.inputs[::-1]) if step.op == "multiply" else (step.inputs,)
    for product, *others in orders if _is_batch(step) else ():
        a, batch = _of_batch(build, product, step)
        if batch is not product and (a.shape or any(b.shape for b in others)):
            return _regrouped(build, step, batch, a, *others)
    return None


def common_batch(build: Builder, step: Step) -> Step | None:
    """T a + T b is T (a + b). Likewise for a choice between them, where 0 is T 0 for a finite T."""
    *mask, x, y = step.inputs
    terms = [term for term in (x, y) if not (mask and term.equals(0))]
    if not _is_batch(step) or not terms or x.dtype != y.dtype:
        return None
    pairs = {term: _of_batch(build, term, step) for term in terms}
    if len(batches := {batch for _, batch in pairs.values()}) > 1:
        return None
    (batch,) = batches
    if len(terms) == 1 and terms[0] is batch and not build.is_for_gradient:
        return None  # a mask such as np.tril's may well hide NaN
    better = _regrouped(build, step, batch, *mask, *(pairs.get(z, (z,))[0] for z in (x, y)))
    if better and mask and any(z.equals(0) for z in (x, y)):
        build.make("require_finite", batch, like=batch)
    return better


def identity_matrix(build: Builder, step: Step) -> Step | None:
    """The directions of a Jacobian are the identity matrix, and I A is A."""
    for eye, other in (step.inputs, step.inputs[::-1]):
        if (other.shape, other.dtype) == (step.shape, step.dtype) and _is_identity(eye.known):
            build.make("require_finite", other, like=other)
            return other
    return None


def _is_identity(value: Array) -> bool:
    is_square = type(value) is np.ndarray and value.shape == (len(value),) * 2
    return is_square and (value.diagonal() == 1).all() and np.count_nonzero(value) == len(value)


# Sums


def joined_branches(build: Builder, step: Step) -> Step | None:
    """where(m, x, 0) + where(m, 0, y), as the branches of a choice send back, is where(m, x, y)."""
    if not all(x.op == "where" and x.dtype == step.dtype for x in step.inputs) or not step.shape:
        return None
    (mask, a, b), (other, c, d) = (x.inputs for x in step.inputs)
    sign = 1 if step.op == "add" else -1
    if mask is not other or step.dtype.kind != "f" or len({x.dtype for x in (a, b, c, d)}) > 1:
        return None
    if b.equals(0) and c.equals(0):
        return build.make("where", mask, a, _scaled(build, sign, d), like=step)
    if a.equals(0) and d.equals(0):
        return build.make("where", mask, _scaled(build, sign, c), b, like=step)
    return None


def shared_by_terms(build: Builder, step: Step) -> Step | None:
    """A gradient sum(x / s), where all the terms have the same s, is sum(x) / s."""
    (terms,), axes = step.inputs, step.params["axis"]
    if terms.op not in ("multiply", "divide") or not build.is_used_once(terms):
        return None
    x, shared = terms.inputs
    fits = (x.shape, x.dtype) == (terms.shape, step.dtype) and shared.shape == step.shape
    if not (fits and step.params["keepdims"] and axes and build.is_for_gradient):
        return None
    total = build.make("sum", x, like=step, **step.params)
    return build.make(terms.op, total, shared, like=step)


def stacked_products(build: Builder, step: Step) -> Step | None:
    """The gradient of weights that a loop uses many times, Σ xᵢᵀ gᵢ, is one product Xᵀ G."""
    users = build.users.get(step)
    if len(step.shape) != 2 or not users or [user and user.op for user in users] == ["add"]:
        return None
    pairs, rest, stack = [], [], list(step.inputs)
    while stack:
        term = stack.pop()
        is_part = build.is_used_once(term) and (term.shape, term.dtype) == (step.shape, step.dtype)
        if is_part and term.op == "add":
            stack += term.inputs
        elif is_part and (pair := _as_rows(term)):
            pairs.append(pair)
        else:
            rest.append(term)
    if len(pairs) < MANY_TERMS:
        return None
    left, right = (_piled(build, side) for side in zip(*pairs, strict=True))
    total = build.make("matmul", build.transposed(left), right, like=step)
    for term in rest:
        total = build.make("add", total, term, like=step)
    return total


def _as_rows(term: Step) -> tuple[Step, Step] | None:
    """The x and g of xᵀ g: two vectors, or two matrices of few rows."""
    if term.op not in ("multiply", "matmul") or any(x.dtype != term.dtype for x in term.inputs):
        return None
    x, g = term.inputs
    if term.op == "matmul":
        is_short = x.op == "transpose" and x.size + g.size <= 2 * term.size
        return (x.inputs[0], g) if is_short and len(x.shape) == len(g.shape) == 2 else None
    rows, columns = term.shape
    if x.shape != (rows, 1):
        x, g = g, x
    if x.shape != (rows, 1) or g.shape not in ((columns,), (1, columns)):
        return None
    x, g = _vector(x), _vector(g)
    return (x, g) if len(x.shape) == len(g.shape) == 1 else None


def _vector(x: Step) -> Step:
    """What stood before an axis of length 1 was added."""
    adds_axis = x.op == "reshape" or (
        x.op == "getitem" and all(part in (None, ..., slice(None)) for part in x.params["key"])
    )
    return x.inputs[0] if adds_axis else x


def _piled(build: Builder, parts: tuple[Step, ...]) -> Step:
    width, dtype = parts[0].shape[-1], parts[0].dtype
    shape = (sum(math.prod(x.shape[:-1]) for x in parts), width)
    if all(len(x.shape) == 1 for x in parts):
        return build.add(Step("stack", parts, {"axis": 0}, shape, dtype))
    matrices = tuple(build.reshaped(x, (math.prod(x.shape[:-1]), width)) for x in parts)
    return build.add(Step("concatenate", matrices, {"axis": 0}, shape, dtype))


def shared_powers(build: Builder, step: Step) -> Step | None:
    """x³ is x² x, so that it shares x² with its own slope and with x⁴."""
    x, y = step.inputs
    if not (step.shape and x.dtype == step.dtype and any(map(y.equals, range(3, 9)))):
        return None
    power = int(y.known)
    parts = (power // 2,) * 2 if power % 2 == 0 else (power - 1, 1)
    factors = (
        build.make("power", x, build.constant(np.array(n, x.dtype)[()]), like=x) for n in parts
    )
    return build.make("multiply", *factors, like=step)


ALGEBRA = table(
    (merged_factors, ["multiply", "divide", "negative"]),
    (minus_abs, ["multiply"]),
    (factor_in, ["multiply", "divide", "negative"]),
    (factor_out, ["multiply", "divide", "matmul", "sum"]),
    (joined_branches, ["add", "subtract"]),
    (common_factor, ["add", "subtract"]),
    (small_factors_first, ["multiply", "divide", "negative"]),
    (common_batch, ["add", "subtract", "where"]),
    (identity_matrix, ["matmul"]),
    (shared_by_terms, ["sum"]),
    (stacked_products, ["add"]),
    (shared_powers, ["power"]),
)
