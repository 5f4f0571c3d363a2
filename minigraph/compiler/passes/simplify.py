"""Rewrites that remove work and change no result, inf and NaN included.

So x * 0 and x - x stay, since x may be inf, and so does x + 0, since x may be -0.
"""

import numpy as np

from ...core import Kind
from ...core.arrays import is_sparse
from ...ops import BUILT_IN
from .program import Builder, Step, table

# Constants


def fold_constants(build: Builder, step: Step) -> Step | None:
    """Compute now what would be the same on every call."""
    op = step.params["primitive"] if step.op == "custom" else BUILT_IN.get(step.op)
    if op is None or any(source.known is None for source in step.inputs):
        return None
    params = step.params["params"] if step.op == "custom" else step.params
    return build.constant(op.compute([source.known for source in step.inputs], params))


def uniform_constant(build: Builder, step: Step) -> Step | None:
    """An array of one number is that number broadcast, which later rewrites can see through."""
    values = step.known
    if not step.shape or not step.size or is_sparse(values):
        return None
    first, last = values[(0,) * values.ndim], values[(-1,) * values.ndim]
    if first != last or (values != first).any() or (first == 0 and np.signbit(values).any()):
        return None
    return build.stretched(build.constant(first), step.shape)


# Needless broadcasts and reshapes


def unchanged(build: Builder, step: Step) -> Step | None:
    """An op that gives its input back."""
    x = step.inputs[0]
    return x if (x.shape, x.dtype) == (step.shape, step.dtype) else None


def broadcast_last(build: Builder, step: Step) -> Step | None:
    """NumPy broadcasts by itself: work on the small arrays, and stretch only the result."""
    if not step.shape or all(source.op != "broadcast_to" for source in step.inputs):
        return None
    small = [x.inputs[0] if x.op == "broadcast_to" else x for x in step.inputs]
    return build.stretched(build.make(step.op, *small, like=step, **step.params), step.shape)


def merged_shapes(build: Builder, step: Step) -> Step | None:
    """Of two reshapes in a row, or two broadcasts, only the second matters."""
    (x,) = step.inputs
    if x.op != step.op:
        return None
    return build.make(step.op, *x.inputs, like=step, shape=step.shape)


def broadcast_constant(build: Builder, step: Step) -> Step | None:
    """A broadcast constant is known, and stays a broadcast so that it takes no memory."""
    (x,) = step.inputs
    return build.stretched(x, step.shape) if x.known is not None and step.known is None else None


def merged_transposes(build: Builder, step: Step) -> Step | None:
    """Two transposes are one, and one that moves nothing is none."""
    (x,), axes = step.inputs, step.params["axes"]
    if x.op == "transpose":
        axes = tuple(x.params["axes"][i] for i in axes)
        return build.make("transpose", *x.inputs, like=step, axes=axes)
    return x if list(axes) == sorted(axes) else None


def result_of_loop(build: Builder, step: Step) -> Step | None:
    """A slice of a loop's flat array is one of its results, so that array is never made."""
    x, key = step.inputs[0], step.params["key"]
    parts = zip(x.inputs, x.params.get("spans", ()), strict=False)
    return next((part for part, span in parts if key == (span,)), None)


# Algebra


def _as_result(build: Builder, x: Step, step: Step) -> Step | None:
    return build.stretched(x, step.shape) if x.dtype == step.dtype else None


def neutral_operand(build: Builder, step: Step) -> Step | None:
    """x * 1, 1 * x, x / 1 and x ** 1 are x."""
    x, y = step.inputs
    if y.equals(1):
        return _as_result(build, x, step)
    return _as_result(build, y, step) if step.op == "multiply" and x.equals(1) else None


def small_power(build: Builder, step: Step) -> Step | None:
    """A small whole power is a few multiplications, which x⁴ and its slope 4 x³ can share."""
    x, y = step.inputs
    if x.dtype != step.dtype or not any(map(y.equals, range(-8 * (x.dtype.kind == "f"), 9))):
        return None
    if (n := int(y.known)) == 0:  # even for an inf or a NaN
        return build.stretched(build.constant(x.dtype.type(1)), step.shape)
    op, exponents = ("divide", (0, -n)) if n < 0 else ("multiply", (n // 2, n - n // 2))
    parts = [build.make("power", x, build.constant(x.dtype.type(k)), like=x) for k in exponents]
    return build.make(op, *parts, like=x)


def added_negative(build: Builder, step: Step) -> Step | None:
    """x + (-y) is x - y, and x - (-y) is x + y."""
    for x, y in (step.inputs, step.inputs[::-1])[: 1 + (step.op == "add")]:
        if y.op == "negative" and y.dtype.kind == "f":
            return build.make("subtract" if step.op == "add" else "add", x, *y.inputs, like=step)
    return None


def decided_choice(build: Builder, step: Step) -> Step | None:
    """A `where` whose condition is a constant."""
    condition, x, y = step.inputs
    if condition.known is None or condition.shape:
        return None
    return _as_result(build, x if condition.known else y, step)


SIMPLIFY = table(
    (unchanged, [Kind.IDENTITY, "astype", "reshape", "broadcast_to"]),
    (broadcast_last, [Kind.ELEMENTWISE]),
    (fold_constants, [*{*Kind} - {Kind.LAYOUT}, "reshape", "transpose"]),
    (uniform_constant, ["constant"]),
    (merged_shapes, ["reshape", "broadcast_to"]),
    (broadcast_constant, ["broadcast_to"]),
    (merged_transposes, ["transpose"]),
    (result_of_loop, ["getitem"]),
    (neutral_operand, ["multiply", "divide", "power"]),
    (small_power, ["power"]),
    (added_negative, ["add", "subtract"]),
    (decided_choice, ["where"]),
)
