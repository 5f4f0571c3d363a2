"""Put the numbers, and the location of a failure, together as a report."""

import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...core.text import printable
from ..mend import Fault, Line
from ..numeric import Comparison, Probe, Result, table_of, wrong_row
from ..problem import Problem, UnusableGradient
from ..symptoms import Symptom
from .patterns import Pattern, listed, pattern_of
from .report import Entry, Report, curve_of

REASONS: dict[str | None, tuple[str, str]] = {  # why a check is inconclusive, and what to do
    "kink": ("f has a kink or a jump here, and so no single slope.", "Move the point a little."),
    "edge": ("a short step away, f raises or is not finite.", "Check further inside its domain."),
    "noise": (
        "rounding noise in f hides slopes of this size.",
        "Take any large constant out of f, compute it in float64, and check where it is steeper.",
    ),
    "rounded": ("a part of f is rounded, so short steps miss its slope.", "Use float64 in all f."),
    "unsteady": (
        "the claimed gradient moves with the last digits of x, or from call to call.",
        "Check in float64, away from a minimum or a kink, with the same result on every call.",
    ),
    "random": ("f gives different values at one point.", "Draw its random numbers outside it."),
    "non-finite": ("f or its argument is inf or NaN here.", "Check at a point where f is finite."),
}
MOVED = {
    "pass": "Kinks or rounding left a doubt at the given point, so this is one close by.",
    "fail": "The given point hides this mistake, as zeros or ones can, so this is one close by.",
}
_NO_FIX = "No fix was found, so the slip is probably on {}."
_NO_SOURCE = "No line can be named, since Python has no source of yours for this code as it ran."
_FORWARD_FIRST = "Mend the forward pass, and check again. The backward pass may then be right."
_UNUSABLE = "the gradient cannot be used."


def report_on(result: Result, fault: Fault | None = None, line: Line | None = None) -> Report:
    """The report on a check, with the op or the line that is to blame, if one was found."""
    problem, found = result.problem, result.found
    report = _measured(result, found) if isinstance(found, Comparison) else unusable(found)
    report = _with_fault(report, fault) if fault else report
    count = 1 if problem.jacobian else problem.point.x.size
    report = _with_line(report, line, count) if line else report
    details = tuple(row for row in problem.details if row[1])
    report = replace(report, details=report.details + details)
    if isinstance(found, Comparison):
        report = _with(report, "Note", " ".join(_notes(result, found, bool(report.line))))
    if unchecked := problem.unchecked:
        report = _with(report, "Not checked", f"{listed(unchecked)} (held fixed)")
    return replace(
        report, checked=tuple(problem.point.names), unchecked=unchecked, rate=problem.rate
    )


def _with_line(report: Report, line: Line, count: int) -> Report:
    """Add the wrong line of the user's code to the report.

    If a fix was found, show each wrong line with its fix, in place of the measured numbers.
    Otherwise keep the numbers, and add the lines that may hold the mistake.
    """
    if not line.fix:
        near = "\n".join(map(str, line.between))
        advice = _NO_FIX.format("one of these lines" if line.between[1:] else "this line")
        return _with(report, "Near", f"{near}\n{advice} {line.reason}".strip(), near=line)
    rows = []
    for each in (line, *line.others):
        start = " " * len(f"{each.place}   ")
        fix = re.sub(r"^pass\b.*", "(remove this line)", each.fix)
        rows += [("Line", f"{each}\n"), ("Fix", textwrap.indent(fix, start) + "\n")]
    which = "these lines" if line.others else "this line"
    result = f"all {count:,} entries are" if count > 1 else "the derivative is"
    rows[-1] = ("Fix", f"{rows[-1][1]}With {which}, {result} right.")
    # What the code has raised is worth a row, even then.
    kept = report.details if report.summary == _UNUSABLE else ()
    return replace(report, line=line, details=(*rows, *kept))


def with_symptoms(report: Report, symptoms: tuple[Symptom, ...]) -> Report:
    """Put the symptoms right under the verdict. They take the place of a failure's numbers."""
    rows = [(x.kind.capitalize(), f"{x.line}\n{x.text}" if x.line else x.text) for x in symptoms]
    details = report.details
    if symptoms and report.verdict == "fail":
        rows.append(("Next", _FORWARD_FIRST))
        details = tuple(row for row in details if row[0] not in ("Worst", "Pattern"))
    return replace(report, symptoms=symptoms, details=(*rows, *details))


def unusable(error: UnusableGradient) -> Report:
    """The report on a gradient that could not even be compared."""
    report = Report(verdict="fail", summary=_UNUSABLE)
    return _with(report, "Problem", error.text, pattern=Pattern(error.kind, error.text))


def _with(report: Report, heading: str, text: str, **facts: Any) -> Report:
    """A report with one more detail, and with the facts that it states."""
    return replace(report, details=(*report.details, (heading, text)), **facts) if text else report


def _measured(result: Result, comparison: Comparison) -> Report:
    """The worst entry, and then the pattern of a failure or the reason for a doubt."""
    outcome, probe = comparison.outcome, comparison.outcome.probe
    report = Report(verdict=outcome.verdict, summary=_summary_of(comparison))
    report = _with_worst(report, result.problem, comparison, probe) if probe else report
    if outcome.verdict == "pass":
        return replace(report, details=())  # its worst entry says nothing
    if outcome.verdict == "inconclusive":
        advice = REASONS[outcome.reason][1]
        return _with(report, "What to do", advice, reason=outcome.reason)
    pattern = pattern_of(table_of(comparison), result)
    return _with(report, "Pattern", pattern.text, pattern=pattern) if pattern else report


def _with_worst(report: Report, problem: Problem, comparison: Comparison, probe: Probe) -> Report:
    """The entry that shows the verdict best. Where a whole matrix is claimed, one of its own."""
    label, worst = _entry_of(comparison, probe)
    curve = curve_of(probe, comparison.sizes, label, is_costly=bool(problem.true_gradient))
    report = replace(report, _curve=curve)
    if not (worst and probe.wrong and problem.jacobian):
        return _with(report, "Worst", f"{label}: {_slopes(probe)}", worst=worst)
    j = int(probe.line.entries[0])
    column = problem.jacobian(problem.point.inputs(comparison.x))[:, j]
    i, slope = wrong_row(comparison, probe, column)
    allowance = probe.allowance / abs(comparison.total.upstream[i])
    worst = Entry("J", (i, j), float(column[i]), slope, allowance)
    numbers = _mismatch(worst.claimed, slope, allowance)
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
        own = pattern_of(table_of(fault.alone.found), fault.alone)
        is_blurred = not report.pattern or report.pattern.kind == "argument"
        if own and own.kind != "argument" and is_blurred:
            return _with(report, "In the rule", own.text, pattern=own)
    return report


def _notes(result: Result, found: Comparison, has_fix: bool) -> Iterator[str]:
    if result.moved:
        yield MOVED[result.verdict]
    program = result.problem.program
    if result.verdict == "fail" and program and program.lacks_source:
        yield _NO_SOURCE
    if result.verdict == "pass":
        if "Loop" in dict(result.problem.details):
            yield "Only the first loop that trains is checked."
        if found.outcome.reason or not found.largest:
            yield "The gradient is zero here, and so is any multiple of it."
    elif result.verdict == "fail" and not any(probe.measured.slope for probe in found.probes):
        yield "f does not change with its arguments here. If it keeps its weights, use model=."
    elif (found.total.upstream != 1).any() and not (result.problem.jacobian or has_fix):
        yield "These are slopes of the outputs' sum, weighted by an upstream gradient of ours."


def _entry_of(comparison: Comparison, probe: Probe) -> tuple[str, Entry | None]:
    """What to call a probe, and the entry that it measured, if it measured only one."""
    if (count := probe.line.entries.size) > 1:
        return f"a random mix of {count:,} entries", None
    point = comparison.total.point
    k, index = point.locate(int(probe.line.entries[0]))
    entry = Entry(point.names[k], index, probe.claimed, probe.measured.slope, probe.allowance)
    return printable(entry.label), entry


def _slopes(probe: Probe) -> str:
    """The claimed and the measured slope."""
    found, text = probe.measured, f"claimed {probe.claimed:.6g}".replace("nan", "NaN")
    if found.trouble == "edge":
        return f"{text}, and the slope cannot be measured"
    if found.gap:
        sides = (found.slope - found.gap / 2, found.slope + found.gap / 2)
        left, right = (0 if abs(slope) < 1e-4 * abs(found.gap) else slope for slope in sides)
        return f"{text}; the slope is {left:.4g} to the left and {right:.4g} to the right"
    if probe.wrong:
        return _mismatch(probe.claimed, found.slope, found.error)
    return f"{text}, measured {found.slope:.6g} ± {found.error:.1g}"


def _mismatch(claimed: float, measured: float, error: float) -> str:
    """Two slopes, with digits enough to show that they do not differ by rounding."""
    digits = 10 if math.isclose(claimed, measured, rel_tol=1e-4) else 6
    return f"claimed {claimed:.{digits}g}, measured {measured:.{digits}g} ± {error:.1g}"


def _summary_of(comparison: Comparison) -> str:
    """The report's first line."""
    outcome, count = comparison.outcome, comparison.entries.size
    subject = "the gradient"
    if comparison.total.problem.jacobian:
        subject, count = "the Jacobian", 1  # its entries are not those that were measured
    if outcome.verdict == "inconclusive":
        return REASONS[outcome.reason][0]
    if outcome.verdict == "fail":
        wrong = sum(probe.wrong for probe in comparison.probes)
        counted = count > 1 and wrong and not comparison.grouped
        return f"{subject} is wrong" + (f" in {wrong} of {count} entries." if counted else ".")
    how = ", tried in groups" if comparison.grouped else ""
    entries = f" in all {count:,} entries" if count > 1 else ""
    return f"{subject} matches finite differences{entries}{how}."
