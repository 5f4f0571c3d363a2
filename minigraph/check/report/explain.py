"""Put the numbers, and the location of a failure, together as a report."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..locate.rules import Fault
from ..numeric import Comparison, Result, Table, jacobian_table, table_of
from ..problem import UnusableGradient
from . import wording
from .patterns import Pattern, listed, pattern_of
from .plot import curve_of
from .report import Entry, Report


def report_on(result: Result, fault: Fault | None = None, line: Any = None) -> Report:
    """The report on a check, with the op or the line that is to blame, if one was found."""
    problem, found = result.problem, result.found
    report = _measured(result, found) if isinstance(found, Comparison) else unusable(found)
    if fault:
        report = _with_fault(report, fault)
    if line:
        report = _with(
            report,
            "Line" if line[0] else "Near",
            f"{line[0]}\n{line[1]}" if line[0] else line[1],
            line=line[0],
        )
    for heading, text in problem.details:
        report = _with(report, heading, text)
    report = _with(report, "Note", " ".join(_notes(result, report.worst)))
    if problem.unchecked:
        text = f"{listed(problem.unchecked)} (held fixed)"
        report = _with(report, "Not checked", text, unchecked=problem.unchecked)
    return replace(report, evaluations=result.evaluations, checked=tuple(problem.point.names))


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
    if probe:
        label, worst = wording.entry_of(comparison, probe)
        curve = curve_of(probe, comparison.sizes, label)
        report = _with(
            report, "Worst", f"{label}: {wording.slopes(probe)}", worst=worst, _curve=curve
        )
    if outcome.verdict == "inconclusive":
        advice = wording.REASONS[str(outcome.reason)][1]
        return _with(report, "What to do", advice, reason=outcome.reason)
    if outcome.verdict == "pass":
        return report
    table = table_of(comparison)
    if matrix := jacobian_table(comparison):
        report = _with_entry(replace(report, details=()), comparison, matrix)
    pattern = pattern_of(matrix or table, result)
    return _with(report, "Pattern", pattern.text if pattern else "", pattern=pattern)


def _with_entry(report: Report, comparison: Comparison, table: Table) -> Report:
    """Speak of a Jacobian's own entries, and not of their weighted sums."""
    miss = np.nan_to_num(np.abs(table.claimed - table.measured), nan=math.inf)
    i = int(np.argmax(np.where(table.wrong, miss, 0)))
    numbers = float(table.claimed[i]), float(table.measured[i]), float(table.allowance[i])
    worst, point = Entry("J", table.layout.locate(i)[1], *numbers), comparison.total.point
    (row, column), counts = worst.index, f" in {table.wrong.sum()} of {table.claimed.size} entries"
    k, index = point.locate(column)
    report = replace(
        report, summary=f"the Jacobian is wrong{'' if comparison.grouped else counts}."
    )
    report = _with(report, "Worst", f"{worst.label}: {wording.mismatch(*numbers)}", worst=worst)
    where = f"the slope of output {row} in {point.names[k]}{list(index) or ''}"
    return _with(report, "Where", f"row {row}, column {column}: {where}")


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


def _notes(result: Result, worst: Entry | None) -> Iterator[str]:
    found = result.found
    if not isinstance(found, Comparison):
        return
    if result.verdict == "pass":
        if found.outcome.reason or not found.largest:
            yield "The gradient is zero here, and so is any multiple of it."
            yield (
                "A point close by passes too." if result.nearby == "pass" else "Try another point."
            )
        return
    if result.nearby:
        yield wording.NEARBY
    if result.verdict == "fail" and not any(probe.measured.slope for probe in found.probes):
        yield "f does not change with its arguments here. If it keeps its weights, use model=."
    if found.total.upstream.size > 1 and worst and worst.argument != "J":
        yield "f has several outputs, so these are slopes of a randomly weighted sum."
    elif found.total.upstream[0] == -2:
        yield "These numbers are for an upstream gradient of -2."
