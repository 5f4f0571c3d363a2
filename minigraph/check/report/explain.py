"""Put the numbers, and the location of a failure, together as a report."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..locate import Fault, Line
from ..numeric import Comparison, Probe, Result, table_of, wrong_row
from ..problem import UnusableGradient
from . import wording
from .patterns import Pattern, listed, pattern_of
from .plot import curve_of
from .report import Entry, Report


def report_on(result: Result, fault: Fault | None = None, line: Line | None = None) -> Report:
    """The report on a check, with the op or the line that is to blame, if one was found."""
    problem, found = result.problem, result.found
    report = _measured(result, found) if isinstance(found, Comparison) else unusable(found)
    report = _with_fault(report, fault) if fault else report
    report = _with_line(report, line) if line else report
    report = replace(report, details=report.details + problem.details)
    if isinstance(found, Comparison):
        if problem.scaled:
            report = _with(report, "Rate", wording.RATE.format(problem.rate), rate=problem.rate)
        report = _with(report, "Note", " ".join(_notes(result, found)))
    if unchecked := problem.unchecked:
        report = _with(
            report, "Not checked", f"{listed(unchecked)} (held fixed)", unchecked=unchecked
        )
    return replace(report, checked=tuple(problem.point.names))


def _with_line(report: Report, line: Line) -> Report:
    heading = "Line" if line.proven else "Near"
    if not line.number:
        return _with(report, "No line", line.reason)
    return _with(report, heading, f"{line}\n{line.reason}", **{heading.lower(): line})


def unusable(error: UnusableGradient) -> Report:
    """The report on a gradient that could not even be compared."""
    report = Report(verdict="fail", summary="the gradient cannot be used.")
    return _with(report, "Pattern", error.text, pattern=Pattern(error.kind, error.text))


def _with(report: Report, heading: str, text: str, **facts: Any) -> Report:
    """A report with one more detail, and with the facts that it states."""
    return replace(report, details=(*report.details, (heading, text)), **facts) if text else report


def _measured(result: Result, comparison: Comparison) -> Report:
    """The worst entry, and then the pattern of a failure or the reason for a doubt."""
    outcome, probe = comparison.outcome, comparison.outcome.probe
    report = Report(verdict=outcome.verdict, summary=wording.summary_of(comparison))
    report = _with_worst(report, comparison, probe) if probe else report
    if outcome.verdict == "inconclusive":
        advice = wording.REASONS[str(outcome.reason)][1]
        return _with(report, "What to do", advice, reason=outcome.reason)
    pattern = pattern_of(table_of(comparison), result) if outcome.verdict == "fail" else None
    return _with(report, "Pattern", pattern.text, pattern=pattern) if pattern else report


def _with_worst(report: Report, comparison: Comparison, probe: Probe) -> Report:
    """The entry that shows the verdict best. Where a whole matrix is claimed, one of its own."""
    problem, (label, worst) = comparison.total.problem, wording.entry_of(comparison, probe)
    report = replace(report, _curve=curve_of(probe, comparison.sizes, label))
    if not (worst and probe.wrong and problem.jacobian):
        return _with(report, "Worst", f"{label}: {wording.slopes(probe)}", worst=worst)
    j = int(probe.line.entries[0])
    column = problem.jacobian(problem.point.inputs(comparison.x))[:, j]
    i, slope = wrong_row(comparison, probe, column)
    allowance = probe.allowance / abs(comparison.total.upstream[i])
    worst = Entry("J", (i, j), float(column[i]), slope, allowance)
    numbers = wording.mismatch(worst.claimed, slope, allowance)
    report = _with(report, "Worst", f"{worst.label}: {numbers}", worst=worst)
    return _with(report, "Where", f"row {i}, column {j}: the slope of output {i} in {label}")


def _with_fault(report: Report, fault: Fault) -> Report:
    report = replace(report, node=fault.node, _output=fault.output)
    if fault.node is None or fault.node.op is None or fault.input is None:
        return _with(report, "Cause", fault.text)
    culprit = fault.node.op.name
    report = _with(report, "Culprit", fault.text, culprit=culprit, culprit_input=fault.input)
    # On its own, a rule often shows a pattern that the rest of the graph has blurred.
    if fault.alone and isinstance(fault.alone.found, Comparison):
        own, whole = pattern_of(table_of(fault.alone.found), fault.alone), report.pattern
        if own and own.is_slip and (own.batch_size or not (whole and whole.is_slip)):
            return _with(report, "In the rule", own.text, pattern=own)
    return report


def _notes(result: Result, found: Comparison) -> Iterator[str]:
    if result.moved:
        yield wording.MOVED[result.verdict]
    if result.verdict == "pass":
        if found.outcome.reason or not found.largest:
            yield "The gradient is zero here, and so is any multiple of it."
    elif result.verdict == "fail" and not any(probe.measured.slope for probe in found.probes):
        yield "f does not change with its arguments here. If it keeps its weights, use model=."
    elif (found.total.upstream != 1).any() and not result.problem.jacobian:
        yield "These are slopes of the outputs' sum, weighted by an upstream gradient of ours."
