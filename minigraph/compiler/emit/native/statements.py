"""Turn each step into statements on single entries, such as `out[i] += a[i, j] * b[j]`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...passes import Step
from ..expressions import Names, Text, expression, noun
from .indices import Entry, entry, loop_index, sliced
from .support import ELEMENTWISE, LINALG, MOVES, extents

START = {"sum": "0.0", "max": "-np.inf", "min": "np.inf"}  # of each reduction
FINITE = Step("flag", (), {}, (), np.dtype(bool))  # whether every `require_finite` has held
_FORMULAS = {"where": "{1} if {0} else {2}", "sech_squared": "1 / np.cosh({0}) ** 2"}
_FORMULAS["astype"] = "{0}"


class Statement(NamedTuple):
    """`target = formula(operands)`, inside nested loops of these lengths."""

    target: Entry
    formula: str
    operands: list[Entry]
    loops: tuple[int, ...]
    reduction: str = ""  # how the value joins what the target holds: "sum", "max", "min" or "all"


def statements(step: Step) -> Iterator[Statement]:
    """What computes a step. A reduction's target is set to its `START` beforehand."""
    if step.op in ELEMENTWISE:
        yield _elementwise(step)
    elif step.op in MOVES:
        yield from _moves(step)
    elif step.op in LINALG:
        yield from _library_call(step)
    elif step.op == "require_finite":
        test = f"abs({{0}}) < {step.params.get('below', 'np.inf')}"
        yield _for_each(step.inputs[0], Entry(FINITE), test, "all")
    elif step.op == "matmul":
        yield max((_product(step, k) for k in range(len(step.shape), -1, -1)), key=_along_rows)
    else:
        (x,), keeps = step.inputs, step.params["keepdims"]
        index = enumerate(loop_index(x.shape))
        kept = [i for axis, i in index if keeps or axis not in step.params["axis"]]
        yield _for_each(x, entry(step, kept), "{0}", step.op)


def _for_each(x: Step, target: Entry, formula: str, reduction: str) -> Statement:
    return Statement(target, formula, [entry(x, loop_index(x.shape))], extents(x.shape), reduction)


def copy(x: Step, target: Step, key: tuple[object, ...] = (), reduction: str = "") -> Statement:
    """`target[key] = x`."""
    place = Entry(target, sliced(key, target.shape, loop_index(x.shape)))
    return _for_each(x, place, converted("{0}", x.dtype, target.dtype), reduction)


def like(x: Step, op: str = "empty") -> Step:
    """A new array of a step's shape and type."""
    return Step(op, (), {}, x.shape, x.dtype, hint=noun(x))


def _elementwise(step: Step) -> Statement:
    """The formula is the one that NumPy's code would have for single numbers."""
    common = np.result_type(*(x.dtype for x in step.inputs)) if step.dtype == bool else step.dtype
    slots = [converted(f"{{{k}}}", x.dtype, common) for k, x in enumerate(step.inputs)]
    if step.op in _FORMULAS:
        formula = _FORMULAS[step.op].format("{0}" if step.op == "where" else slots[0], *slots[1:])
    else:
        scalar = Step(step.op, (FINITE,) * len(slots), {}, (), step.dtype)
        formula = expression(scalar, [*map(Text, slots)], Names()).code
    if step.dtype == np.float32 and step.op in ("reciprocal", "sech_squared"):
        formula = f"np.float32({formula})"  # Numba widens it next to a literal
    index = loop_index(step.shape)
    operands = [entry(x, index) for x in step.inputs]
    return Statement(Entry(step, index), formula, operands, extents(step.shape))


def converted(text: str, old: DTypeLike, dtype: np.dtype[np.generic]) -> str:
    """Numba promotes types in its own way, so each conversion is written out."""
    return text if dtype == old else f"np.{dtype.name}({text})"


def _moves(step: Step) -> Iterator[Statement]:
    """Put each input into its part of the result."""
    before, start = (slice(None),) * step.params.get("axis", 0), 0
    for k, x in enumerate(step.inputs):
        if step.op == "stack":
            yield copy(x, step, (*before, k))
        elif step.op == "concatenate":
            yield copy(x, step, (*before, slice(start, None)))
            start += x.shape[len(before)]
        else:
            key = step.params["key"] if step.op == "scatter_add" else step.params["keys"][k]
            yield copy(x, step, key, "sum")


def _library_call(step: Step) -> Iterator[Statement]:
    """LAPACK takes whole arrays, and gives a new one."""
    operands, result = [like(x) for x in step.inputs], like(step, "returned")
    yield from map(copy, step.inputs, operands)
    call = f"{step.op}({'{0}, {1}' if step.op == 'solve' else '{0}'})"
    formula = "np.linalg." + ("slogdet({0})[1]" if step.op == "logabsdet" else call)
    yield Statement(Entry(result), formula, [*map(Entry, operands)], ())
    yield copy(result, step)


def _product(step: Step, place: int) -> Statement:
    """A matrix product, with the loop over the summed axis at that place among the others."""
    a, b = step.inputs
    shape = (*step.shape[:place], a.shape[-1], *step.shape[place:])
    index = list(loop_index(shape))
    inner, columns = index.pop(place), len(index) - (len(b.shape) > 1)
    stack = index[: columns - (len(a.shape) > 1)]
    operands = [entry(a, [*index[:columns], inner]), entry(b, [*stack, inner, *index[columns:]])]
    formula = f"{converted('{0}', a.dtype, step.dtype)} * {converted('{1}', b.dtype, step.dtype)}"
    return Statement(entry(step, index), formula, operands, extents(shape), "sum")


def _along_rows(statement: Statement) -> int:
    """How many entries the innermost loop goes through in the order that they lie in memory."""
    innermost, entries = loop_index(statement.loops)[-1:], (statement.target, *statement.operands)
    return sum(x.array.size for x in entries if x.position[-1:] == innermost)
