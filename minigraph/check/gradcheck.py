"""The checker's entry points. Each makes a problem, and `check` takes it from there."""

import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Node
from .inputs import float64_and_gradients, problem_of
from .locate.rules import find_fault
from .numeric import Result, examine
from .problem import Problem, UnusableGradient, joined
from .report import Report, report_on, unusable

Function = Callable[..., Any]


def gradcheck(
    f: Function | Node,
    *args: Any,
    grad: Function | bool | Mapping[Node, Any] | None = None,
    backward: Function | None = None,
    jac: Function | bool | None = None,
    argnums: int | Sequence[int] | None = None,
) -> Report:
    """Check a gradient against finite differences, with no step or tolerance to choose.

    With no keyword, the gradient is that of minigraph, PyTorch or JAX, whichever f is built
    from. A check leaves the arguments, the weights and the random generators as they were.

    Args:
        f: A function, or a node, whose graph is checked for each of its variables.
        *args: The arguments of f: numbers, arrays, tensors, or tuples, lists, dicts and
            dataclasses of them. Those with no gradient are held fixed, and listed.
        grad: For a scalar f: a function of the same arguments that gives the gradient, or True
            if f returns `(value, gradient)`. Several gradients come as a tuple, or as a dict
            with keys such as `W`, `dW` or `grad_W`. For a node: a dict from any nodes of its
            graph to their gradients.
        backward: For a layer: `backward(upstream, cache)` if f returns `(out, cache)`, and
            otherwise `backward(upstream, *args)` or `backward(upstream)`.
        jac: For an f that gives an array: a function that gives its Jacobian, or True if f
            returns `(value, jacobian)`.
        argnums: The positions of the arguments that the gradients are for. By default they go
            to the first float arguments whose shapes they have.

    Returns:
        A `Report`, which is truthy only on a pass. Print it for an explanation.

    Raises:
        TypeError: If the call cannot be read. The message shows the right one.
        ValueError: If there is nothing to check, or a gradient fits no argument.

    Example:
        >>> def f(x):
        ...     y = np.sin(x)
        ...     dy = 2 * y
        ...     dx = dy * np.cos(x)
        ...     return np.sum(y**2), dx
        >>> mg.gradcheck(f, [1.0, 2.0], grad=True).verdict
        'pass'
        >>> cube = mg.primitive("cube", lambda x: x**3, lambda g, out, x: g * x**2)
        >>> report = mg.gradcheck(lambda x: mg.sum(cube(mg.sin(x))), [1.0, 2.0])
        >>> report.verdict, report.culprit, report.pattern.kind
        ('fail', 'cube', 'factor')
    """
    keywords = {"grad": grad, "backward": backward, "jac": jac}
    given = {name: v for name, v in keywords.items() if v is not None and v is not False}
    # The check calls f far more often, and at stranger points, than its owner would.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
        with float64_and_gradients():
            try:
                return check(problem_of(f, args, given, argnums))
            except UnusableGradient as error:
                return unusable(error)
            finally:
                np.random.set_state(numpy_state)
                random.setstate(python_state)


def assert_gradients(f: Function | Node, *args: Any, **keywords: Any) -> None:
    """Run `gradcheck` in a test.

    Args:
        f: As for `gradcheck`.
        *args: As for `gradcheck`.
        **keywords: As for `gradcheck`.

    Raises:
        AssertionError: With the report's text, unless it is a pass.

    Example:
        >>> mg.assert_gradients(lambda x: np.sum(x**2), [1.0, 2.0], grad=lambda x: 2 * x)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if not (report := gradcheck(f, *args, **keywords)):
        raise AssertionError(str(report))


def check(problem: Problem) -> Report:
    """Measure, then find what is to blame, then report."""
    result = examine(problem)
    if result.verdict == "pass":
        if problem.objection:
            raise problem.objection
        return report_on(result)
    line = _wrong_line(result) if problem.files and result.verdict == "fail" else None
    return report_on(result, find_fault(result), line)


def _wrong_line(result: Result) -> Any:
    from .locate.nudging import Forward
    from .locate.trace import Budget, TracedRun
    from .locate.wrong_line import Search

    problem, budget, files = result.problem, Budget(15), set(result.problem.files)
    x, upstream = problem.point.x, joined(result.upstreams)
    try:
        forward = TracedRun(lambda: problem.values(x), budget, files)
        backward = TracedRun(
            lambda: joined(problem.vjp(problem.point.inputs(x), result.upstreams)), budget, files
        )
        return Search(Forward(forward, upstream), backward, x, problem.values).find()
    except Exception:
        return None
