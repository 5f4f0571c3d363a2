"""Machine code cannot warn as NumPy does. So NumPy's code repeats any call that might warn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....core import Array
from ...passes import Program, Step, finite_test, has_arrays
from ..runtime import NotFinite
from .support import mark

PAUSE = 20  # NumPy's code takes this many calls in a row, so that few calls have to run twice


def with_tests(program: Program, is_body: bool = False) -> Program:
    """Add a test for inf and NaN wherever NumPy's code would warn of one.

    It warns of those in the results. It also warns of a NaN that vanishes on the way, unless the
    program has a `where` or a gradient, since those make NaNs that are harmless. A `where` in the
    body of a loop does not count. If no test is missing, this returns the same program.
    """
    tested = {step.inputs[0] for step in program.steps if step.op == "require_finite"}
    wanted: set[Step] = set()
    for output in set(program.outputs) - tested:
        wanted.add(output.inputs[0] if output.op == "transpose" else output)
    allows_nan = tested or any(step.op == "where" for step in program.steps)
    if is_body or not allows_nan:
        wanted |= _where_nan_may_vanish(program)
    wanted -= tested
    missing = [x for x in program.steps if x in wanted]
    tests = [finite_test(x) for x in missing if x.inputs and x.is_float]
    return program.with_steps(program.steps + tests) if tests else program


def _where_nan_may_vanish(program: Program) -> set[Step]:
    """The native values that go into NumPy's code, or into an op such as `>` that gives no floats.

    A NaN may also vanish in the native code of a loop. So this adds tests to the bodies of loops.
    """
    found: set[Step] = set()
    for step in program.steps:
        match step:
            case Step("scan", params={"body": body}) if step.native or has_arrays(body):
                mark(body)
                step.params = {**step.params, "body": with_tests(body, is_body=True)}
        if not (step.native and step.is_float):
            found.update(x for x in step.inputs if x.native and x.op != "scan")
    return found


def with_fallback(
    native: Callable[..., Any], plain: Callable[..., Any], has_more_tests: bool
) -> Callable[..., Any]:
    """A function that runs `native`. If that gives up where `plain` might not, it runs `plain`."""
    errors: tuple[type[Exception], ...] = (np.linalg.LinAlgError,)  # Numba's LAPACK refuses a NaN
    if has_more_tests:
        errors = (*errors, NotFinite)
    paused = 0

    def run(*values: Array) -> Any:
        nonlocal paused
        if paused <= 0:
            try:
                return native(*values)
            except errors:
                paused = PAUSE
        paused -= 1
        return plain(*values)

    return run
