"""The gradient checker: `gradcheck` and `assert_gradients`.

A call becomes a `problem`, by way of `by_graph` or `by_hand`. `compare` holds its claim against
the slopes that `differences` measures, allowing for `noise`. `explain` then writes the report.
"""

import contextlib
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Node
from ..core.containers import leaves
from .inputs import libraries
from .inputs.arguments import Arguments
from .inputs.by_graph import ByFunction, ByNodes, Variables, of_node
from .inputs.by_hand import ByHand
from .inputs.claim import Unusable, on_host
from .inputs.forms import Form, Function, value_and_rest, with_backward, with_derivative
from .inputs.jacobian import ByJacobian
from .inputs.matching import reading_of
from .report import explain
from .report.report import Report


def gradcheck(
    f: Function | Node,
    *args: Any,
    grad: Function | bool | Mapping[Node, Any] | None = None,
    backward: Function | None = None,
    jac: Function | bool | None = None,
    argnums: int | Sequence[int] | None = None,
) -> Report:
    """Check a gradient against finite differences, with no step or tolerance to choose.

    - `gradcheck(f, W, X, y, grad=True)`: f returns (value, gradient).
    - `gradcheck(f, w, X, y, grad=df)`: f is a scalar function, and df gives its gradient.
    - `gradcheck(forward, x, W, backward=backward)`: a layer, with or without a cache.
    - `gradcheck(f, x, jac=J)`: f gives an array, and J its Jacobian.
    - `gradcheck(f, tensor)`: the backward pass of PyTorch or JAX.
    - `gradcheck(f, x, y)`: f is built from minigraph's ops, and every argument is checked.
    - `gradcheck(loss)`: a graph, for each of its variables; `grad={node: gradient}` for yours.

    Gradients by hand go to the leading float arguments, or to those that `argnums` names.
    The report's `verdict` is "pass", "fail" or "inconclusive". Print it for an explanation.

    >>> def f(x):
    ...     y = np.sin(x)
    ...     dy = 2 * y
    ...     dx = dy * np.cos(y)
    ...     return np.sum(y**2), dx
    >>> mg.gradcheck(f, [1.0, 2.0], grad=True).line.text
    'dx = dy * np.cos(y)'
    >>> cube = mg.primitive("cube", lambda x: x**3, lambda g, out, x: g * x**2)
    >>> report = mg.gradcheck(lambda x: mg.sum(cube(mg.sin(x))), [1.0, 2.0])
    >>> report.verdict, report.culprit, report.pattern.kind
    ('fail', 'cube', 'factor')
    """
    keywords = {"grad": grad, "backward": backward, "jac": jac}
    given = {name: v for name, v in keywords.items() if v is not None and v is not False}
    if len(given) > 1:
        raise TypeError(f"give the derivative in one way, not as {'= and '.join(given)}=")
    with _leaving_no_trace():
        if isinstance(f, Node):
            return _check_node(f, args, given)
        if not callable(f):
            raise TypeError(f"gradcheck needs a function or a node, and got {type(f).__name__}")
        chosen = _chosen(args, argnums)
        if not given:
            return _check_function(f, args, chosen)
        kind = ByJacobian if "jac" in given else ByHand
        form = _form(f, *given.popitem())
        return _check_by_hand(kind, form, args, chosen, libraries.library_in(args))


def assert_gradients(f: Function | Node, *args: Any, **keywords: Any) -> None:
    """Run `gradcheck`, and raise AssertionError with its explanation unless it is a pass.

    >>> mg.assert_gradients(lambda x: np.sum(x**2), [1.0, 2.0], grad=lambda x: 2 * x)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if not (report := gradcheck(f, *args, **keywords)):
        raise AssertionError(str(report))


@contextlib.contextmanager
def _leaving_no_trace() -> Iterator[None]:
    """The check calls f far more often, and at stranger points, than its owner would."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _chosen(args: Sequence[Any], argnums: int | Sequence[int] | None) -> list[int] | None:
    if not args:
        raise ValueError(
            "there is nothing to check: give f's arguments, as in gradcheck(f, x), or pass a "
            "graph to check its variables, as in gradcheck(f())"
        )
    if argnums is None:
        return None
    numbers = np.atleast_1d(argnums).tolist()
    if not numbers or not all(type(k) is int and -len(args) <= k < len(args) for k in numbers):
        raise ValueError(f"argnums must be positions among the {len(args)} arguments: {argnums!r}")
    return [k % len(args) for k in numbers]


def _form(f: Function, keyword: str, value: Any) -> Form:
    if keyword == "backward" and callable(value):
        return with_backward(f, value)
    if keyword != "backward" and (value is True or callable(value)):
        return with_derivative(f, value, keyword)
    raise TypeError(
        f"{keyword}= takes a function, not the derivative's value: for one that is computed "
        "already, call gradcheck(f, x, grad=lambda x: dx)"
    )


def _check_node(output: Node, args: Sequence[Any], given: dict[str, Any]) -> Report:
    if not args and isinstance(gradients := given.get("grad"), Mapping):
        return explain.report_on(ByNodes(output, gradients))
    if args or given:
        raise TypeError(
            "a graph is checked at its variables' values: call gradcheck(node), or "
            "gradcheck(node, grad={inner: gradient})"
        )
    return explain.report_on(of_node(output))


def _check_by_hand(
    kind: type[ByHand],
    code: Form | Function,
    args: Sequence[Any],
    chosen: list[int] | None,
    library: str | None,
) -> Report:
    """Check the user's form of a gradient, or else the one that the library gives a function."""

    def problem(wide: bool) -> ByHand:
        form = code if isinstance(code, Form) else libraries.own_backward(str(library), code, wide)
        return kind(form, libraries.converted(library, args, wide), chosen)

    with libraries.settings_for(library):
        found = None
        with contextlib.suppress(Exception):  # f may hold float32 weights, and take nothing else
            found = problem(wide=True) if library else None
        try:
            return explain.report_on(found or problem(wide=False))
        except Unusable as error:
            return explain.unusable(error)


def _check_function(f: Function, args: Sequence[Any], chosen: list[int] | None) -> Report:
    """Check the graph that f builds, unless there are signs that another gradient is meant."""
    with libraries.settings_for(libraries.library_in(args)):
        plain, result = Arguments(f, f, args, chosen), None
    library = libraries.library_in(args) or libraries.library_called(lambda: plain.filled(f, {}))
    with libraries.settings_for(library), contextlib.suppress(Exception):  # f may need nodes
        result = plain.filled(f, plain.wrapped(plain.layout().inputs(plain.layout().x)))
    if library := library or libraries.library_in([result]):
        _refuse_pair(plain, result)
        return _check_by_hand(ByHand, f, args, chosen, library)
    try:
        graph = ByFunction(f, Variables(f, f, args, chosen))
    except Exception:
        _refuse_pair(plain, result)
        raise
    report = explain.report_on(graph)
    if not report.culprit:
        _refuse_pair(plain, graph.result)
    error = graph.other_meaning(result) if report and result is not None else None
    return explain.unusable(error) if error else report


def _refuse_pair(arguments: Arguments, result: Any) -> None:
    """As two outputs, a value and a wrong gradient would pass."""
    if isinstance(result, dict):  # such as {"loss": ..., "grad": ...}
        keys = sorted(result, key=lambda key: str(key).startswith("grad"))
        result = [result[key] for key in keys] if keys and str(keys[-1]).startswith("grad") else ()
    if not (isinstance(result, tuple | list) and len(result) > 1):
        return
    value, rest = value_and_rest(result)

    def fits(part: Any, i: int) -> bool:
        return bool(on_host(part).size == arguments.arrays[i].size)

    try:
        parts = reading_of(arguments, rest, fits)(rest)
        is_pair = [on_host(leaf).size for leaf in leaves(value)] == [1]
    except ValueError:
        return
    if is_pair and any(fits(part, i) for i, part in parts.items() if i in arguments.arrays):
        raise TypeError(
            "f seems to return a value and its gradient. To check that gradient, return "
            "(value, gradient) and call gradcheck(f, ..., grad=True). If they are separate "
            "outputs, return them in a dict under other keys"
        )
