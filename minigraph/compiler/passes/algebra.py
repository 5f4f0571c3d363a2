"""Rewrites that hold only for finite values, and then up to rounding.

They are for the code that assumes finite values, which gives up at an overflow. The first
makes its tests for inf and NaN cheaper, and the others save passes over arrays.
"""

import math

import numpy as np

from ...core import Array
from .program import LARGE, Builder, Program, Step, table

MODERATE = {"f": 1e9, "d": 1e76}  # for each type, a size whose fourth power is finite
_POLYNOMIAL = ("add", "subtract", "multiply", "negative", "square", "sum", "scatter_parts")
MANY_TERMS = 4  # fewer products than this are faster one by one


def without_unused_loss(program: Program) -> Program:
    """`mg.grad` tests a loss that it does not return. Test what that is made of instead.

    Sums and products of moderate numbers are finite, so those at the end of the loss are not run.
    """
    needed, tested, kept = set(program.outputs), dict[Step, bool](), []
    for step in reversed(program.steps):
        if step.op == "require_finite":
            tested.setdefault(step.inputs[0], False)
        elif step in tested and step not in needed and _is_polynomial(step):
            tested.update((x, True) for x in step.inputs if x.known is None)
        elif step in tested or step in needed:
            if step in tested:
                limit = {"below": MODERATE[step.dtype.char]} if tested[step] else {}
                kept.append(Step("require_finite", (step,), limit, (), step.dtype))
            needed.update(step.inputs)
            kept.append(step)
    return Program(program.arguments, kept[::-1], program.outputs)


def _is_polynomial(step: Step) -> bool:
    """Whether a step is moderate if its operands are, for a few steps in a row."""
    if step.dtype.char not in MODERATE or any(x.dtype != step.dtype for x in step.inputs):
        return False
    known = [x.known for x in step.inputs if x.known is not None]
    if not all(np.all(abs(value) < MODERATE[step.dtype.char]) for value in known):
        return False
    if step.op == "log1p":  # softplus
        return step.inputs[0].op == "exp"
    if step.op == "divide":  # a mean
        return step.inputs[1].known is not None and bool(np.all(known[-1] >= 1))
    return step.op in (*_POLYNOMIAL, "reshape")


def merged_factors(build: Builder, step: Step) -> Step | None:
    """a (b x) is (a b) x, for numbers a and b. The chain rule leaves many such pairs."""
    outer, x = _factored(step)
    inner, core = _factored(x)
    if core is x:
        return None
    return build.make("multiply", build.constant(step.dtype.type(outer * inner)), core, like=step)


def _factored(step: Step) -> tuple[float, Step]:
    """A step as a number times an array. An extreme factor may keep it in range, and so stays."""
    if not step.shape or step.dtype.char not in "fd":
        return 1, step
    for x, y in (step.inputs, step.inputs[::-1]) if step.op == "multiply" else ():
        is_number = y.known is not None and not y.shape and x.dtype == step.dtype
        if is_number and 1e-9 < abs(y.known) < 1e9:
            return float(y.known), x
    return (-1, step.inputs[0]) if step.op == "negative" else (1, step)


def one_more_part(build: Builder, step: Step) -> Step | None:
    """The gradients of x and of its slices are added into one array."""
    for x, parts in (step.inputs, step.inputs[::-1]):
        is_alike = (x.shape, x.dtype) == (parts.shape, parts.dtype) and x.size >= LARGE
        if parts.op == "scatter_parts" and is_alike and build.is_used_once(parts):
            keys = (*parts.params["keys"], ())
            return build.make(parts.op, *parts.inputs, x, like=x, keys=keys, shape=x.shape)
    return None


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
    keeps_all = all(part in (None, ..., slice(None)) for part in x.params.get("key", ()))
    return x.inputs[0] if x.op in ("reshape", "getitem") and keeps_all else x


def _piled(build: Builder, parts: tuple[Step, ...]) -> Step:
    width, dtype = parts[0].shape[-1], parts[0].dtype
    shape = (sum(math.prod(x.shape[:-1]) for x in parts), width)
    if all(len(x.shape) == 1 for x in parts):
        return build.add(Step("stack", parts, {"axis": 0}, shape, dtype))
    matrices = tuple(build.reshaped(x, (math.prod(x.shape[:-1]), width)) for x in parts)
    return build.add(Step("concatenate", matrices, {"axis": 0}, shape, dtype))


ALGEBRA = table(
    (merged_factors, ["multiply", "negative"]),
    (identity_matrix, ["matmul"]),
    (one_more_part, ["add"]),
    (stacked_products, ["add"]),
)
