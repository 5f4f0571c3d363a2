"""The gradient checker: `gradcheck` and `assert_gradients`.

`by_hand` and `by_graph` turn a call into a `claim`. `compare` holds that against the slopes that
`differences` measures, allowing for `noise`. After a failure, `patterns` and `culprit` explain it.
"""

import contextlib
import random
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import Node, in_order
from . import findings
from .by_graph import ByFunction, ByGraph, of_node
from .by_hand import ByHand
from .claim import Unusable
from .compare import Comparison
from .culprit import Fault, counts_at, fault_in
from .patterns import Data, Pattern, pattern_of
from .plot import curve_of
from .report import Report

Function = Callable[..., Any]


def gradcheck(f: Function | Node, *args: Any, grad: Function | None = None) -> Report:
    """Check a gradient against finite differences, with no step or tolerance to choose.

    - `gradcheck(f, x, y)`: f is built from minigraph's ops, and every argument is checked.
    - `gradcheck(f, x, grad=df)`: f is a scalar function in plain NumPy, and df its gradient.
    - `gradcheck(loss)`: a graph, with respect to each of its variables.

    The report's `verdict` is "pass", "fail" or "inconclusive". Print it for an explanation.

    >>> mg.gradcheck(mg.softmax, [1.0, 2.0, 3.0]).verdict
    'pass'
    >>> cube = mg.primitive("cube", lambda x: x**3, lambda g, out, x: g * x**2)
    >>> report = mg.gradcheck(lambda x: mg.sum(cube(mg.sin(x))), [1.0, 2.0])
    >>> report.verdict, report.culprit, report.pattern.kind
    ('fail', 'cube', 'factor')
    """
    if isinstance(f, Node):
        if args or grad is not None:
            raise TypeError("a graph is checked at its variables' values: call gradcheck(node)")
    elif not callable(f):
        raise TypeError(f"gradcheck needs a function or a node, and got {type(f).__name__}")
    elif not args:
        raise ValueError(
            "there is nothing to check: give f's arguments, as in gradcheck(f, x), or pass a "
            "graph to check its variables, as in gradcheck(f())"
        )
    elif grad is not None and not callable(grad):
        raise TypeError("grad= takes a function of f's arguments, not the gradient's value")
    with _leaving_no_trace():
        if isinstance(f, Node):
            return _check_graph(of_node(f))
        if grad is not None:
            return _check_by_hand(ByHand(f, args, grad))
        graph = ByFunction(f, args)
        return _with_held(_check_graph(graph), graph.arguments.held)


def assert_gradients(f: Function | Node, *args: Any, grad: Function | None = None) -> None:
    """Run `gradcheck`, and raise AssertionError with its explanation unless it is a pass.

    >>> mg.assert_gradients(lambda x: np.sum(x**2), [1.0, 2.0], grad=lambda x: 2 * x)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if not (report := gradcheck(f, *args, grad=grad)):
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


def _check_by_hand(problem: ByHand) -> Report:
    try:
        comparison = problem.examine()
    except Unusable as error:
        return _unusable(error)
    arguments = problem.arguments
    shapes = [np.shape(leaf) if isinstance(leaf, np.ndarray) else () for leaf in arguments.leaves]
    data = [*findings.data_of(problem.f), *zip(arguments.names, shapes, strict=True)]
    return _with_held(_report(comparison, data), arguments.held)


def _check_graph(graph: ByGraph) -> Report:
    try:
        comparison = graph.examine()
    except Unusable as error:
        return _with_fault(_unusable(error), graph, fault_in(graph, None))
    fault = fault_in(graph, comparison) if comparison.outcome.verdict == "fail" else None
    data = counts_at(fault.node) if fault and fault.node is not None else []
    report = _report(comparison, data)
    if fault:
        report = _with_fault(report, graph, fault)
    elif report.verdict == "inconclusive" and graph.warning:
        report = _with(report, "Cause", graph.warning[0].upper() + graph.warning[1:])
    notes = list(graph.notes.values())
    if graph.size > 1 and report.worst and not report:
        notes.append("f has several outputs, so these are slopes of a randomly weighted sum.")
    return _with(report, "Note", " ".join(notes))


def _report(comparison: Comparison, data: Data) -> Report:
    outcome, probe = comparison.outcome, comparison.outcome.probe
    report = Report(verdict=outcome.verdict, summary=findings.summary_of(comparison))
    if probe:
        curve = curve_of(probe, comparison.sizes, findings.label_of(comparison, probe))
        report = replace(report, worst=findings.entry_of(comparison, probe), _curve=curve)
        report = _with(report, "Worst", findings.numbers_of(comparison, probe))
    if outcome.verdict == "fail" and (pattern := pattern_of(comparison, data)):
        report = _with(replace(report, pattern=pattern), "Pattern", pattern.text)
    elif outcome.verdict == "inconclusive":
        advice = findings.REASONS[str(outcome.reason)][1]
        report = _with(replace(report, reason=outcome.reason), "What to do", advice)
    elif outcome.verdict == "pass" and (outcome.reason or not comparison.largest):
        report = _with(report, "Note", findings.ZERO)
    return replace(report, evaluations=comparison.evaluations)


def _unusable(error: Unusable) -> Report:
    pattern = Pattern(error.kind, error.text)
    report = Report(verdict="fail", summary="the gradient cannot be used.", pattern=pattern)
    return _with(report, "Pattern", error.text)


def _with_fault(report: Report, graph: ByGraph, fault: Fault) -> Report:
    if (node := fault.node) is not None:
        output = next(out for out in graph.outputs if node in set(in_order([out])))
        report = replace(report, node=node, _output=output)
        if node.op and fault.input is not None:
            report = replace(report, culprit=node.op.name, culprit_input=fault.input)
    report = _with(report, "Culprit" if report.culprit else "Cause", fault.text)
    # On its own, a rule often shows a pattern that the rest of the graph has blurred.
    own, whole = fault.pattern, report.pattern
    if own and own.is_slip and not (whole and whole.is_slip):
        report = _with(replace(report, pattern=own), "In the rule", own.text)
    return report


def _with_held(report: Report, held: list[str]) -> Report:
    return _with(report, "Not checked", f"{', '.join(held)} (held fixed)" if held else "")


def _with(report: Report, heading: str, text: str) -> Report:
    return replace(report, details=(*report.details, (heading, text))) if text else report
