"""Write a loop as a Python `for`, in a function of its own.

A loop on single numbers is several times faster on Python's floats than on NumPy's. Those raise
an error where NumPy gives an inf or a NaN, or give one without a warning. So the function takes
`np` as an argument, and runs again on NumPy itself if either happens.
"""

import math
import struct
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...core import Array
from ...core.arrays import all_finite
from ..passes import Program, Step, tuned_for_python
from .expressions import AND, INFIX, Names, is_ufunc

Writer = Callable[[Program], tuple[list[str], list[str], list[str]]]
"""Gives the names of a program's arguments, its statements, and the code of its outputs."""

LONG = 500  # steps from which doubling is faster than a loop
_LINEAR_OPERANDS = {"add": 2, "subtract": 2, "multiply": 1, "negative": 1}
_IN_MATH = "exp expm1 log log1p log2 log10 sqrt pow sin cos tan sinh cosh tanh hypot"
FLOATS = SimpleNamespace(**vars(np) | {name: getattr(math, name) for name in _IN_MATH.split()})
FLOATS.float64, FLOATS.abs, FLOATS.square = float, math.fabs, lambda x: x * x
FLOATS.maximum = lambda x, y: float(x if x > y or x != x else y)
FLOATS.minimum = lambda x, y: float(x if x < y or x != x else y)
FLOATS.array = lambda items: np.frombuffer(bytearray(struct.pack(f"{len(items)}d", *items)))


def on_floats(loop: Callable[..., Any], *inputs: Array) -> Any:
    """Run a loop of single numbers on Python's floats or, if that is not the same, on NumPy's."""
    try:
        results = loop(FLOATS, *[x.data if x.ndim else x.item() for x in inputs])
        if all(map(all_finite, results := [np.asarray(x)[()] for x in results])):
            return results
    except (ArithmeticError, ValueError, NotImplementedError):
        pass
    return loop(np, *inputs)


def by_doubling(loop: Callable[..., Any], way: int, first: Array, xs: Array, *fixed: Array) -> Any:
    """Run a linear loop, c' = a c + b x, in log n passes: each doubles the terms that a c has.

    One step of the loop gives a, and one on the whole sequence gives each b x. If |a| > 1, the
    terms could cancel and lose all digits.
    """
    a, pushes = loop(np, 1.0, [0.0], *fixed)[0], loop(np, 0.0, [xs], *fixed)[0]
    if not (abs(a) <= 1 and all_finite(terms := np.append(first, pushes[::way]))):
        return on_floats(loop, first, xs, *fixed)
    for span in (2**k for k in range(len(xs).bit_length())):
        terms[span:] += a**span * terms[:-span]
    return [terms[-1], *(ys[0] for ys in loop(np, terms[:-1][::way], [xs], *fixed)[1:])]


def _is_linear(loop: Step) -> bool:
    """Whether a loop has one carry and one sequence, which it only adds up and scales."""
    body, counts = loop.params["body"], (loop.params["carries"], loop.params["sequences"])
    linear = {*body.arguments[:2], *(steps := [x for x in body.steps if x.inputs])}
    fits = (sum(x in linear for x in y.inputs) == _LINEAR_OPERANDS.get(y.op) for y in steps)
    return counts == (1, 1) and all(fits) and linear.issuperset(body.outputs)


def _works_on_floats(step: Step) -> bool:
    """Whether a step means the same for Python's numbers. True + True and ~True do not."""
    is_given = step.op in ("input", "constant", "where")
    if step.dtype == bool:
        return not step.shape and (is_given or (step.op in INFIX and INFIX[step.op][1] <= AND))
    return not step.shape and step.dtype == float and (is_given or is_ufunc(step))


def statements(loop: Step, name: str, given: list[str], names: Names, write: Writer) -> list[str]:
    """Define the loop's function, and give `name` to the results of calling it."""
    body, count, length = loop.params["body"], loop.params["carries"], loop.params["length"]
    on_numbers = all(map(_works_on_floats, [*body.steps, *body.arguments]))
    on_numbers &= all(y.dtype == float for y in body.outputs[count:])
    arguments, lines, outputs = write(tuned_for_python(body, on_numbers))
    carries, order = arguments[:count], "[::-1]" * loop.params["reverse"]
    sequences = {x: names.new(f"{x}s") for x in arguments[count : count + loop.params["sequences"]]}
    setup, parameters = list[str](), ["np"] * on_numbers + [sequences.get(x, x) for x in arguments]
    if not sequences or any(y.shape for y in body.outputs[count:]):
        sequences = {(t := names.new("t")): f"range({length})"} | sequences
    results = [c + ".copy()" * bool(body.outputs[k].shape) for k, c in enumerate(carries)]
    for y, code in zip(body.outputs[count:], outputs[count:], strict=True):
        ys, empty = names.new("ys"), f"np.empty({(length, *y.shape)}, np.{y.dtype.type.__name__})"
        setup.append(f"{ys} = {empty if y.shape else []}")
        lines.append(f"{ys}[{t}] = {code}" if y.shape else f"{ys}.append({code})")
        results.append(ys if y.shape else f"np.array({ys}){order}")
    lines += [f"{', '.join(carries)} = {', '.join(outputs[:count])}"] * bool(count)
    over = ", ".join(x + order for x in sequences.values())
    setup.append(f"for {', '.join(sequences)} in {f'zip({over})' if len(sequences) > 1 else over}:")
    inner = [*setup, *(f"    {line}" for line in lines), f"return [{', '.join(results)}]"]
    function = names.new("loop")
    call = f"{names.of(on_floats, 'on_floats')}({function}, " if on_numbers else f"{function}("
    if on_numbers and length > LONG and _is_linear(loop):
        call = f"{names.of(by_doubling, 'by_doubling')}({function}, {-1 if order else 1}, "
    definition = [f"def {function}({', '.join(parameters)}):", *(f"    {line}" for line in inner)]
    return [*definition, f"{name} = {call}{', '.join(given)})"]
