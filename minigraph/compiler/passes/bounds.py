"""Test for inf and NaN where that is cheapest.

`mg.grad` returns no loss, and yet warns if the loss is not finite. It need not be computed for
that: a sum of n products is finite if each factor is below the root of (the largest float / n).
"""

import math

import numpy as np

from ...core import Kind
from .program import LARGE, Program, Step

ROOM = 1e4  # how large a typical entry must be allowed to be
MANY_SCALARS = 50  # among these, a test costs more than the arithmetic that it saves


def with_cheaper_tests(program: Program) -> Program:
    """Move the tests back from steps that only they need. Further back, several may become one."""
    if all(step.op != "require_finite" for step in program.steps):
        return program
    choices = (_with_tests_moved(program, past_needed) for past_needed in (False, True))
    return min(choices, key=_cost_of_tests)


def _cost_of_tests(program: Program) -> int:
    return sum(LARGE + x.inputs[0].size for x in program.steps if x.op == "require_finite")


def _with_tests_moved(program: Program, past_needed: bool) -> Program:
    scalars = sum(bool(step.inputs) and not step.shape for step in program.steps)
    needed, limits, kept = set(program.outputs), dict[Step, float](), []
    for step in reversed(program.steps):
        if step.op == "require_finite":
            limits.setdefault(step.inputs[0], math.inf)
            continue
        if step in limits:
            limit = min(limits[step], float(np.finfo(step.dtype).max))
            grows = any(_is_much_larger(x, step) for x in step.inputs)
            may_move = (
                (past_needed and not grows)
                if step in needed
                else step.shape or scalars < MANY_SCALARS
            )
            if may_move and (moved := _operand_limits(step, limit)) is not None:
                for source, bound in moved:
                    limits[source] = min(bound, limits.get(source, math.inf))
            elif step.known is None or not np.abs(step.known).max(initial=0) < limits[step]:
                below = {"below": limits[step]} if limits[step] < math.inf else {}
                kept.append(Step("require_finite", (step,), below, (), step.dtype))
                needed.add(step)
        if step in needed:
            needed.update(step.inputs)
            kept.append(step)
    return Program(program.arguments, kept[::-1], program.outputs)


def _operand_limits(step: Step, limit: float) -> list[tuple[Step, float]] | None:
    """Limits on the operands' sizes that keep a step within its own; None if there are none."""
    operands, numbers = step.inputs, [_number(x) for x in step.inputs]
    match step.op:
        case "add" | "subtract" | "scatter_parts":
            limit /= len(operands)
        case "sum" | "scatter_add":
            operands = operands[:1]
            limit /= max(operands[0].size, 1)
        case "multiply" if any(numbers):
            operands = tuple(x for x, number in zip(operands, numbers, strict=True) if not number)
            limit /= max(*numbers, 1)
        case "divide" if numbers[1]:
            operands, limit = operands[:1], limit * min(numbers[1], 1)
        case "multiply" | "square":
            limit **= 1 / 2
        case "power" if any(map(operands[1].equals, range(2, 9))):
            operands, limit = operands[:1], limit ** (1 / numbers[1])
        case "where":
            operands = operands[1:]
        case "getitem" if len(operands) == 1 and not _is_much_larger(operands[0], step):
            pass
        case "log1p" if operands[0].op == "exp":
            pass
        case op if op not in ("negative", "abs", "sin", "cos", "tanh"):
            if step.kind not in (Kind.LAYOUT, Kind.JOIN):
                return None
    if any(x.dtype != step.dtype or limit < ROOM * math.sqrt(x.size + 1) for x in operands):
        return None
    return [(x, 10.0 ** math.floor(math.log10(limit))) for x in operands]


def _is_much_larger(source: Step, step: Step) -> bool:
    return source.size > 2 * step.size + 64


def _number(step: Step) -> float:
    """The size of a finite constant number; 0 for anything else."""
    is_number = step.known is not None and not step.shape and math.isfinite(step.known)
    return abs(float(step.known)) if is_number else 0
