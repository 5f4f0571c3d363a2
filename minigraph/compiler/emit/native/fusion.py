"""Gather the native steps of a program into kernels, between the steps that NumPy runs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ...passes import LARGE, Program, Step, has_arrays, without_dead_code
from ..expressions import noun
from .kernel import kernel
from .support import ELEMENTWISE, is_view, mark

CALL = 30  # calling a kernel takes as long as this many operations on single numbers
PASS = 15  # what a kernel saves on one NumPy call that starts quickly, in the same unit
_BARRIERS = ("for", "end", "store")  # no step may move past one of these


def fused(program: Program, defined: dict[str, Any]) -> Program:
    """The same program, with a call of a kernel in the place of each group of native steps.

    Each kernel is entered in `defined`.
    """
    for step in program.steps:
        match step:  # a loop that stays in Python can still call kernels
            case Step("scan", params={"body": body}, native=False) if has_arrays(body):
                mark(body)
                step.params = {**step.params, "body": fused(body, defined)}
    groups = list(_groups(program.steps))
    group_of = {step: group for _, group in groups for step in group}
    shared = set(map(_viewed, program.outputs))  # what is read outside its own group
    for step in itertools.filterfalse(is_view, program.steps):
        shared.update(x for x in map(_viewed, step.inputs) if group_of[x] is not group_of[step])
    steps: list[Step] = []
    for is_kernel, group in groups:
        steps += _as_call(group, shared, defined) if is_kernel else group
    return without_dead_code(program.with_steps([*dict.fromkeys(steps)]))


def _as_call(group: list[Step], shared: set[Step], defined: dict[str, Any]) -> list[Step]:
    """The steps that make empty arrays for a group's results, and call a kernel to fill them.

    A kernel returns nothing. So it puts a single number into an array with one entry.
    """
    arrays = {}
    for x in filter(shared.__contains__, group):
        x.hint = noun(x)
        arrays[x] = x if x.shape else Step("empty", (), {}, (1,), x.dtype, hint=x.hint)
    call = kernel(group, arrays, defined)
    for x, array in arrays.items():
        if x.shape:
            x.become("empty")
        else:
            x.become("getitem", array, key=(0,))
    constants = [x for x in call.inputs if x.op == "constant"]  # those of a loop's body are new
    return [*constants, *arrays.values(), call, *arrays]


def _groups(steps: list[Step]) -> Iterator[tuple[bool, list[Step]]]:
    """The steps in groups, each with whether it is to be a kernel."""
    for _, run in itertools.groupby(steps, lambda step: step.op in _BARRIERS):
        turn_of = _turns(run)
        saving: Counter[int] = Counter()
        for step, turn in turn_of.items():
            saving[turn] += _saving(step)
        groups: dict[int, list[Step]] = defaultdict(list)
        for step, turn in turn_of.items():
            if step.native and saving[turn] < CALL:
                turn += 1  # a kernel would not pay, so NumPy's next turn takes the step
            groups[turn].append(step)
        for turn, group in sorted(groups.items()):
            yield turn % 2 == 1, group


def _turns(steps: Iterator[Step]) -> dict[Step, int]:
    """The first turn in which each step can run. NumPy has the even turns, and kernels the odd."""
    turn_of: dict[Step, int] = {}
    for step in steps:
        sources = map(_viewed, step.inputs) if step.native else step.inputs
        turn = max((turn_of.get(x, 0) for x in sources), default=0)
        parity = 1 if step.native else 0
        if turn % 2 != parity:
            turn += 1
        turn_of[step] = turn
    return turn_of


def _viewed(step: Step) -> Step:
    """The array that a view looks into. A kernel reads that array, and never makes the view."""
    while is_view(step):
        (step,) = step.inputs
    return step


def _saving(step: Step) -> int:
    """The time that a kernel saves on a step, in the unit of `CALL`.

    One step on a large array never pays for a kernel, since both must pass over the memory once.
    """
    size = max(x.size for x in (step, *step.inputs))
    if step.op == "require_finite":
        return 1
    if step.op in (*ELEMENTWISE, "matmul"):
        return 1 if size == 1 else PASS
    return CALL if size < LARGE or step.op == "scan" else PASS
