"""The checker's entry points. Each makes a problem, and `_check` takes it from there."""

import contextlib
import io
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core import Array, Node
from .costly import is_costly, recorded_gradient
from .inputs.arguments import Function
from .inputs.calls import Call
from .inputs.script.passes import ScriptError
from .inputs.script.running import script_problem
from .mend import Line, find_fault, find_line, mended
from .numeric import Result, examine
from .problem import Problem, UnusableGradient
from .record import drop_guards
from .record.graph import MOST_NODES
from .record.loss import Record, record_of
from .report import Report, report_on, unusable, with_symptoms
from .scratch import files_protected
from .symptoms import forward_symptoms, training_symptoms

Progress = Callable[[int], None]
_NO_GRAPH = (
    f"its loss cannot be shown as a graph: it takes over {MOST_NODES:,} operations, or a large one "
    "that minigraph has no op for"
)
_GUARD = "A small constant, as in log(p + 1e-8), was left out of f for this check."


def gradcheck(
    f: Function | Node,
    *args: Any,
    grad: Function | bool | Mapping[Node, Any] | None = None,
    backward: Function | None = None,
    jac: Function | bool | None = None,
    argnums: int | Sequence[int] | None = None,
    model: Any = None,
) -> Report:
    """Check a gradient against finite differences, with no step or tolerance to choose.

    With no keyword, the gradient is that of minigraph, PyTorch or JAX, whichever f is built
    from. A check leaves the arguments, the weights and the random generators as they were.

    What you give is read like this:

    - In a dict of gradients, a key names an argument or its entry: `W1`, `dW1`, `grad_W1`. Other
      keys are ignored. An argument whose gradient is None is listed as not checked.
    - A gradient with other axes of length 1 has its numbers compared. It fails if an update would
      stretch the weight.
    - A layer that returns `(h, c, cache)` has its backward called as `backward(dh, dc, cache)`.
      `backward(upstream, learning_rate)` gets a rate of 0.01, and its step is checked.
    - Integers are checked as floats, unless f needs them whole. float32 and float16 are checked in
      float64, and an inf or a NaN in the given type fails. A mask of -inf is skipped.
    - pandas objects and `np.matrix` are passed as they are. Beside a graph's variables, pandas
      objects are data. If some tensors have `requires_grad`, only those are checked.
    - `(value, gradient)` or `(out, cache)` with no keyword gives an error that shows the call.

    Args:
        f: A function, or a node, whose graph is checked for each of its variables.
        *args: The arguments of f: numbers, arrays, tensors, or tuples, lists, dicts and
            dataclasses of them. Those with no gradient are held fixed, and listed.
        grad: For a scalar f: a function of the same arguments that gives the gradient, or True
            if f returns `(value, gradient)`. Several gradients come as a tuple, or as a dict
            with keys such as `W`, `dW` or `grad_W`. For a node: a dict from any nodes of its
            graph to their gradients.
        backward: For a layer: `backward(upstream, cache)` if f returns `(out, cache)`, and
            otherwise `backward(upstream, *args)` or `backward(upstream)`. Weights that the layer
            keeps and gives a gradient are checked too. With `model`: `backward(*args)`, which is
            called right after `f(*args)`.
        jac: For an f that gives an array: a function that gives its Jacobian, or True if f
            returns `(value, jacobian)`.
        argnums: The positions of the arguments that the gradients are for. By default they go
            to the first float arguments whose shapes they have.
        model: What holds the weights, if they are no arguments: an object, a list of layers, a
            dict such as `globals()`, or a PyTorch module. f then runs the forward and the backward
            pass, maybe the update too, and returns the loss. The gradients are what it also
            returns, or else what it leaves beside the weights, or else the step that it takes.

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
    return _report_of(Call(f, args, given, argnums, model).problem())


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


def check_script(
    source: str,
    filename: str = "script.py",
    loss: str | None = None,
    progress: Progress = lambda count: None,
) -> Report:
    """Check the gradients of a training script as it stands, as `minigraph check` does.

    The script runs in this process, with its output hidden, up to the first pass of the innermost
    loop that trains weights. That pass is the step that is checked.

    Args:
        source: The text of a script, or of a notebook if `filename` ends in `.ipynb`.
        filename: What to call it in the report. Modules are imported from its folder.
        loss: An expression for the loss of one pass, in the loop's variables, if it has none.
        progress: Called before each run of the pass, with the number so far.

    Returns:
        A `Report`. Its `line.number` is the number of the wrong line, if one is named.

    Raises:
        ScriptError: If the script raises, or has no training loop or no loss.

    Example:
        >>> from minigraph.check import check_script
        >>> check_script('''
        ... w = 1.0
        ... for _ in range(1000):
        ...     loss = (w - 3) ** 2
        ...     w -= 0.1 * 2 * (w - 3)
        ... ''').verdict
        'pass'
    """
    runs = itertools.count(1)
    report = _report_of(script_problem(source, filename, loss, lambda: progress(next(runs))))
    return replace(report, mended=mended(source, filename, report.line))


def graph_of_script(source: str, filename: str = "script.py", loss: str | None = None) -> Node:
    """The loss of a training script as a graph, as in `report.graph`, but with no check.

    Args:
        source: As for `check_script`.
        filename: As for `check_script`.
        loss: As for `check_script`.

    Returns:
        The loss of the first pass, as a node with the script's own names.

    Raises:
        ScriptError: If the script has no training loop or no loss, or cannot be followed.
    """
    with _quietly(), script_problem(source, filename, loss) as problem:
        if problem.doubt and not problem.error:
            raise problem.doubt
        if record := record_of(problem, problem.point.x):
            return record.loss
    raise ScriptError(_NO_GRAPH)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """A check calls the code at stranger points than its owner would, so warnings are off."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _report_of(setting: contextlib.AbstractContextManager[Problem]) -> Report:
    try:
        with _quietly(), setting as problem:
            return _check(problem)
    except UnusableGradient as error:
        return unusable(error)


def _check(problem: Problem) -> Report:
    """Measure, then find what is to blame, then report."""
    counter = itertools.count(1)

    def f(arrays: Sequence[Array]) -> list[Array]:
        next(counter)
        return problem.f(arrays)

    # A graph that the code builds itself is recorded after the runs, since they may move it.
    record = None if problem.graph else record_of(problem, problem.point.x)
    problem = _with_true_gradient(problem, record)
    result = _examined(replace(problem, f=f))
    evaluations = next(counter) - 1
    if result.verdict == "pass" and problem.objection:
        raise problem.objection
    if problem.graph or (record and not record.weights):
        record = record_of(problem, problem.point.x)
    symptoms, line = forward_symptoms(record) if record else (), None
    if result.verdict == "fail" or problem.error or problem.is_unusual:
        # A backward pass is not to be mended to match a wrong forward pass.
        line = None if symptoms else _line_of(result)
    elif problem.training:
        symptoms += training_symptoms(problem, record)
    if problem.error:
        result = Result(problem, result.upstreams, UnusableGradient.raised(problem.error))
    report = with_symptoms(report_on(result, find_fault(result), line), symptoms)
    return replace(report, evaluations=evaluations, graph=record.loss if record else None)


def _with_true_gradient(problem: Problem, record: Record | None) -> Problem:
    """If f is costly, let the check take its gradient from the record."""
    if record and record.weights and is_costly(record):
        return replace(problem, true_gradient=partial(recorded_gradient, problem.point.x, record))
    return problem


def _examined(problem: Problem) -> Result:
    """The verdict. A failure gets a second chance without the constant in `log(p + 1e-8)`."""
    result, program, point = examine(problem), problem.program, problem.point

    def run() -> None:
        problem.values(point.x)
        with contextlib.suppress(UnusableGradient):
            problem.vjp(point.inputs(point.x), result.upstreams)

    if result.verdict == "fail" and program and drop_guards(program, run):
        return examine(replace(problem, details=(*problem.details, ("Constant", _GUARD))))
    return result


def _line_of(result: Result) -> Line | None:
    """The wrong line. If it is doubtful that there is one, only a single fix shows it."""
    problem, line = result.problem, None
    if problem.program and not problem.is_unusual:
        with (
            files_protected(),
            contextlib.redirect_stdout(io.StringIO()),
        ):  # an edit may do anything
            line = find_line(result)
    is_mended = line and line.fix and not line.others
    if problem.doubt and not is_mended:
        raise problem.doubt
    return line
