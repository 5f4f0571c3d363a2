"""Gather the native steps of a program into kernels, between the steps that NumPy runs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ...passes import LARGE, Program, Step, without_dead_code
from ..expressions import noun
from .kernel import kernel
from .support import ELEMENTWISE, is_view

CALL = 30  # a kernel's call takes as long as this many operations on single numbers


def fused(program: Program) -> Program:
    """The same program with calls of kernels. A step that one fills becomes an empty array."""
    groups, steps, defined = list(_groups(program.steps)), list[Step](), dict[str, Any]()
    group_of = {step: k for k, (_, group) in enumerate(groups) for step in group}
    shared = set(map(_viewed, program.outputs))  # what is read outside its own group
    for step in itertools.filterfalse(is_view, program.steps):
        shared.update(x for x in map(_viewed, step.inputs) if group_of[x] != group_of[step])
    for is_kernel, group in groups:
        if not is_kernel:
            steps += group
            continue
        outputs = [x for x in group if x in shared]
        arrays = [
            x if x.shape else Step("empty", (), {}, (1,), x.dtype, hint=noun(x)) for x in outputs
        ]
        call = kernel(group, dict(zip(outputs, arrays, strict=True)), defined)
        for x, array in zip(outputs, arrays, strict=True):
            x.hint, x.op, x.inputs, x.params = noun(x), "empty", (), {}
            if not x.shape:
                x.op, x.inputs, x.params = "getitem", (array,), {"key": (0,)}
        steps += [*(x for x in call.inputs if x.op == "constant"), *arrays, call, *outputs]
    return without_dead_code(Program(program.arguments, [*dict.fromkeys(steps)], program.outputs))


def _groups(steps: list[Step]) -> Iterator[tuple[bool, list[Step]]]:
    """NumPy and kernels take turns. No step moves into or out of a loop over blocks."""
    for _, run in itertools.groupby(steps, lambda step: step.op in ("for", "end", "store")):
        turn, work = dict[Step, int](), Counter[int]()  # the odd turns are for kernels
        for step in run:
            sources = map(_viewed, step.inputs) if step.native else step.inputs
            earliest = max((turn.get(x, 0) for x in sources), default=0)
            turn[step] = earliest + (earliest % 2 != step.native)
            work[turn[step]] += _saving(step)
        groups = defaultdict[int, list[Step]](list)
        for step, number in turn.items():  # NumPy's next turn takes what is not worth a kernel
            groups[number + (number % 2 and work[number] < CALL)].append(step)
        yield from ((number % 2 == 1, groups[number]) for number in sorted(groups))


def _viewed(step: Step) -> Step:
    return _viewed(step.inputs[0]) if is_view(step) else step


def _saving(step: Step) -> int:
    """What a kernel saves on a step, in the unit of `CALL`. One pass over memory saves nothing."""
    size = max(x.size for x in (step, *step.inputs))
    if step.op in (*ELEMENTWISE, "matmul", "require_finite"):  # NumPy starts these quickly
        return 1 if size == 1 or step.op == "require_finite" else CALL // 2
    return CALL if size < LARGE or step.op == "scan" else CALL // 2
