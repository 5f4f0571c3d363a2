"""Machine code cannot warn as NumPy does, so NumPy's code repeats any call that might warn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....core import Array
from ...passes import Program, Step
from ..runtime import NotFinite
from .support import mark

PAUSE = 20  # calls that go straight to NumPy after such a call, so that little time is lost


def with_tests(program: Program) -> Program:
    """Test for inf and NaN wherever NumPy's code would warn; the same program if it does already.

    That is in the results. A NaN that vanishes on the way is warned of too, unless there is a
    `where` or a gradient, which make harmless ones.
    """
    tested = {step.inputs[0] for step in program.steps if step.op == "require_finite"}
    wanted = {x.inputs[0] if x.op == "transpose" else x for x in {*program.outputs} - tested}
    if not tested and all(step.op != "where" for step in program.steps):
        lossy = (step for step in program.steps if not step.native or step.dtype.kind != "f")
        for scan in (step for step in program.steps if step.op == "scan" and step.native):
            mark(scan.params["body"])
            scan.params = scan.params | {"body": with_tests(scan.params["body"])}
        wanted.update(x for step in lossy for x in step.inputs if x.native and x.op != "scan")
    tests = [
        Step("require_finite", (x,), {}, (), x.dtype, native=x.native)
        for x in program.steps
        if x in wanted and x not in tested and x.inputs and x.dtype.kind == "f"
    ]
    return Program(program.arguments, program.steps + tests, program.outputs) if tests else program


def with_fallback(
    native: Callable[..., Any], plain: Callable[..., Any], has_more_tests: bool
) -> Callable[..., Any]:
    """Run `native`, and `plain` if that gives up where `plain` might not."""
    errors = (np.linalg.LinAlgError, *[NotFinite] * has_more_tests)  # Numba's LAPACK refuses a NaN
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
