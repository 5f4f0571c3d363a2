"""The checker's entry points. Each makes a problem, and `check` takes it from there."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import Array, Node
from .inputs.arguments import Function
from .inputs.calls import Call
from .inputs.script.running import script_problem
from .locate import find_fault, find_line
from .numeric import examine
from .problem import Problem, UnusableGradient
from .report import Report, report_on, unusable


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
    with _quietly():
        try:
            with Call(f, args, given, argnums, model).problem() as problem:
                return check(problem)
        except UnusableGradient as error:
            return unusable(error)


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
    progress: Callable[[int], None] = lambda count: None,
) -> Report:
    """Check the gradients of a training script as it stands, as `minigraph check` does.

    The script runs in this process, with its output hidden, up to the first pass of the innermost
    loop that trains weights. That pass is the step that is checked.

    Args:
        source: The text of a script, or of a notebook if `filename` ends in `.ipynb`.
        filename: What to call it in the report. Modules are imported from its folder.
        loss: An expression for the loss of one pass, in the loop's variables, if it has none.
        progress: Called before each evaluation of the loss, with the number so far.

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
    with _quietly(), script_problem(source, filename, loss) as problem:
        return check(problem, progress)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """A check calls the code far more often, and at stranger points, than its owner would."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def check(problem: Problem, progress: Callable[[int], None] = lambda count: None) -> Report:
    """Measure, then find what is to blame, then report."""
    counter = itertools.count(1)

    def f(arrays: Sequence[Array]) -> list[Array]:
        progress(next(counter))
        return problem.f(arrays)

    result, evaluations = examine(replace(problem, f=f)), next(counter) - 1
    if result.verdict == "pass" and problem.objection:
        raise problem.objection
    is_by_hand = problem.files and result.verdict == "fail"
    line = find_line(result.problem, result.upstreams) if is_by_hand else None
    return replace(report_on(result, find_fault(result), line), evaluations=evaluations)
