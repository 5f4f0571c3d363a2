"""Run the check of a problem, and write its report with whatever explains a failure."""

import inspect
from dataclasses import replace

import numpy as np

from ...core import Array, in_order
from ...ops import BUILT_IN
from ..inputs.by_graph import ByFunction, ByGraph
from ..inputs.by_hand import ByHand
from ..inputs.claim import Unusable, joined
from ..inputs.jacobian import ByJacobian
from ..inputs.libraries import library_in
from ..inputs.problem import FEW_GROUPS, Problem
from ..locate.culprit import Fault, counts_at, fault_in
from ..locate.nudging import Forward
from ..locate.trace import Budget, OutOfTime, TracedRun
from ..locate.wrong_line import Search, source_of
from ..numeric.compare import Comparison
from . import findings
from .guards import guards_in
from .patterns import SOFTMAX, Pattern, pattern_of, table_of
from .plot import curve_of
from .report import Report

SECONDS = 1.5  # after which the search for the wrong line gives up


def report_on(problem: Problem) -> Report:
    """The whole check."""
    try:
        problem, comparison = _examined(problem)
    except Unusable as error:
        report = unusable(error)
        if isinstance(problem, ByGraph):
            return _with_fault(report, problem, fault_in(problem, None))
        return report
    report = _measured(comparison)
    if report.verdict == "fail":
        report = _explained(report, problem, comparison)
    elif isinstance(problem, ByGraph) and not report and problem.warning:
        report = _with(report, "Cause", problem.warning[0].upper() + problem.warning[1:])
    elif isinstance(problem, ByJacobian) and report:
        report = replace(report, summary="the Jacobian matches finite differences.", details=())
    notes = list(problem.notes.values())
    if problem.values.size > 1 and report.worst and not report and report.worst.argument != "J":
        notes.append("f has several outputs, so these are slopes of a randomly weighted sum.")
    report = _with(report, "Checked", _whose(problem) if report else "")
    report = _with(report, "Note", " ".join(notes))
    if held := _held(problem):
        report = _with(report, "Not checked", f"{', '.join(held)} (held fixed)")
    return replace(report, evaluations=comparison.evaluations)


def unusable(error: Unusable) -> Report:
    """The report on a gradient that could not even be compared."""
    report = Report(verdict="fail", summary="the gradient cannot be used.")
    return _with_pattern(report, Pattern(error.kind, error.text))


def _examined(problem: Problem) -> tuple[Problem, Comparison]:
    """The check at x, or the one at a point close by if only that fails."""
    comparison = problem.examine()
    if comparison.outcome.verdict != "pass":
        return problem, comparison
    if nearby := problem.nearby(comparison):
        moved, second = nearby
        second.evaluations = comparison.evaluations = second.evaluations + comparison.evaluations
        if second.outcome.verdict == "fail":
            moved.notes["nearby"] = _NEARBY
            return moved, second
    if comparison.outcome.reason or not comparison.largest:
        seen = nearby and nearby[1].outcome.verdict == "pass"
        advice = "A point close by passes too." if seen else "Check another point too."
        problem.notes["zero"] = f"{findings.ZERO} {advice}"
    return problem, comparison


def _measured(comparison: Comparison) -> Report:
    outcome, probe = comparison.outcome, comparison.outcome.probe
    report = Report(verdict=outcome.verdict, summary=findings.summary_of(comparison))
    if probe:
        curve = curve_of(probe, comparison.sizes, findings.label_of(comparison, probe))
        report = replace(report, worst=findings.entry_of(comparison, probe), _curve=curve)
        report = _with(report, "Worst", findings.numbers_of(comparison, probe))
    if outcome.verdict == "inconclusive":
        advice = findings.REASONS[str(outcome.reason)][1]
        report = _with(replace(report, reason=outcome.reason), "What to do", advice)
    return report


def _whose(problem: Problem) -> str:
    """Whose gradient has passed, if that is not the user's own."""
    if isinstance(problem, ByGraph):
        ours = all(node.op in BUILT_IN.values() for node in problem.replay.steps)
        return _OURS if ours else ""
    if isinstance(problem, ByHand) and problem.form.library:
        return f"{problem.form.library}'s backward pass from f's result to its arguments."
    return ""


def _held(problem: Problem) -> list[str]:
    """What a reader might think was checked, and was not."""
    if not isinstance(problem, ByHand):
        return problem.arguments.held if isinstance(problem, ByFunction) else []
    f = problem.form.functions[0]
    is_layer = inspect.ismethod(f) and not inspect.isclass(f.__self__)
    return problem.arguments.held + ["any weights in self"] * (is_layer or hasattr(f, "parameters"))


def _explained(report: Report, problem: Problem, comparison: Comparison) -> Report:
    if isinstance(problem, ByJacobian) and problem.values.size > 1:
        return _with_entry(report, problem, comparison)
    fault = fault_in(problem, comparison) if isinstance(problem, ByGraph) else None
    data = counts_at(fault.node) if fault and fault.node is not None else problem.data()
    report = _with_pattern(report, pattern_of(table_of(comparison), data))
    if fault and isinstance(problem, ByGraph):
        return _with_fault(report, problem, fault)
    if not isinstance(problem, ByHand):
        return report
    if problem.guess:
        problem.notes["guess"] = problem.guess
    if not any(probe.measured.slope for probe in comparison.probes):
        problem.notes["constant"] = _CONSTANT
    if library_in(problem.arguments.args):
        return report
    try:
        return _with_line(report, problem, comparison)
    except OutOfTime:
        problem.notes["time"] = "Finding the wrong line took too long: try fewer samples or steps."
    except Exception:  # the code may not run in float64, or in the same way twice
        pass
    return report


def _with_pattern(report: Report, pattern: Pattern | None) -> Report:
    return _with(replace(report, pattern=pattern), "Pattern", pattern.text) if pattern else report


def _with_entry(report: Report, problem: ByJacobian, comparison: Comparison) -> Report:
    """Speak of the Jacobian's own entries, and not of their weighted sums."""
    table, worst = problem.table(comparison)
    if not worst:
        return _with_pattern(report, pattern_of(table_of(comparison), []))
    (row, column), counts = worst.index, f" in {table.wrong.sum()} of {table.claimed.size} entries"
    k, index = problem.layout.locate(column)
    argument = f"{problem.layout.names[k]}{list(index) or ''}"
    summary = f"the Jacobian is wrong{'' if comparison.grouped else counts}."
    numbers = findings.mismatch(worst.claimed, worst.measured, worst.allowance)
    report = replace(report, summary=summary, worst=worst, details=())
    report = _with(report, "Worst", f"{worst.label}: {numbers}")
    where = f"row {row}, column {column}: the slope of output {row} in {argument}"
    report = _with(report, "Where", where)
    pattern = pattern_of(table, [])
    if not (pattern and pattern.is_slip) and problem.is_softmax_diagonal():
        pattern = Pattern("softmax", SOFTMAX)
    return _with_pattern(report, pattern)


def _with_line(report: Report, problem: ByHand, comparison: Comparison) -> Report:
    x, budget = problem.layout.x, Budget(SECONDS)
    upstream = problem.upstream * (-2 if "rescaled" in problem.notes else 1)
    files = {f.__code__.co_filename for f in problem.form.functions if hasattr(f, "__code__")}

    def results(point: Array) -> Array:
        return joined(problem.results(point))

    forward = TracedRun(lambda: results(x), budget, files)
    backward = TracedRun(lambda: problem.gradient(x, upstream, wide=True), budget, files)
    if (guarded := _with_guard(report, problem, comparison, [forward, backward])) is not None:
        return guarded
    if found := Search(Forward(forward, upstream), backward, x, results).find():
        line, text = found
        if line is None:
            return _with(report, "Near", text)
        return _with(replace(report, line=line), "Line", f"{line}\n{text}")
    return report


def _with_guard(
    report: Report, problem: ByHand, comparison: Comparison, traces: list[TracedRun]
) -> Report | None:
    """A guard is to blame if the miss is slight, or is gone where no value is extreme."""
    pattern, miss = report.pattern, _relative_miss(comparison)
    if pattern and pattern.is_slip and abs((pattern.factor or 0) - 1) > 1e-2:
        return None
    for step, what, size in (guard for trace in traces for guard in guards_in(trace, miss)):
        if miss > 1e3 * size and not any(
            _miss_near_mean(problem, share) <= 1e3 * size for share in (1 / 8, 1 / 64)
        ):
            return None
        text = (
            f"{what} here is in only one of f and its gradient, and it matters at this point. "
            "Put it in both, or leave it out for the check."
        )
        details = tuple(detail for detail in report.details if detail[0] != "Pattern")
        report = replace(report, pattern=Pattern("guard", text), details=details)
        return _with(report, "Guard", f"{source_of(step.statement)}\n{text}")
    return None


def _relative_miss(comparison: Comparison) -> float:
    if (probe := comparison.outcome.probe) is None or comparison.outcome.verdict != "fail":
        return 0 if comparison.outcome.verdict == "pass" else np.inf
    return float(probe.miss / max(comparison.largest, abs(probe.measured.slope)))


def _miss_near_mean(problem: ByHand, share: float) -> float:
    """The miss with each array drawn towards its own mean."""
    parts = problem.layout.split(problem.layout.x)
    means = [part.mean() if part.size > 1 else 0 for part in parts]
    point = joined([mean + share * (part - mean) for part, mean in zip(parts, means, strict=True)])
    try:
        return _relative_miss(problem.at(problem.layout.at(point)).examine(0, FEW_GROUPS))
    except Exception:  # the point is outside the domain
        return np.inf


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


def _with(report: Report, heading: str, text: str) -> Report:
    return replace(report, details=(*report.details, (heading, text))) if text else report


_OURS = (
    "minigraph's own gradient, since only built-in ops took part. To check one that you wrote, "
    "pass it as grad=, backward= or jac=."
)
_CONSTANT = (
    "f does not change with its arguments here. Each call gets copies, so f must use what it is "
    "given: set net.W = W inside it."
)
_NEARBY = (
    "The point that you gave hides this mistake, as zeros, ones or a zero gradient can. These "
    "numbers are from a point close by."
)
