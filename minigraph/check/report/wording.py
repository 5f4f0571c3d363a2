"""The sentences of a report."""

import math

from ...core.text import printable
from ..numeric import Comparison, Probe
from .report import Entry

REASONS = {  # why a check is inconclusive, and what to do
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
RATE = "{:.4g}, found from the step. So a factor that all the gradients share cannot be seen."


def entry_of(comparison: Comparison, probe: Probe) -> tuple[str, Entry | None]:
    """What to call a probe, and the entry that it measured, if it measured only one."""
    if (count := probe.line.entries.size) > 1:
        return f"a random mix of {count:,} entries", None
    point = comparison.total.point
    k, index = point.locate(int(probe.line.entries[0]))
    entry = Entry(point.names[k], index, probe.claimed, probe.measured.slope, probe.allowance)
    return printable(entry.label), entry


def slopes(probe: Probe) -> str:
    """The claimed and the measured slope."""
    found, text = probe.measured, f"claimed {probe.claimed:.6g}".replace("nan", "NaN")
    if not math.isfinite(found.error):
        return f"{text}, and the slope cannot be measured"
    if found.gap:
        sides = (found.slope - found.gap / 2, found.slope + found.gap / 2)
        left, right = (0 if abs(slope) < 1e-4 * abs(found.gap) else slope for slope in sides)
        return f"{text}; the slope is {left:.4g} to the left and {right:.4g} to the right"
    if probe.wrong:
        return mismatch(probe.claimed, found.slope, found.error)
    return f"{text}, measured {found.slope:.6g} ± {found.error:.1g}"


def mismatch(claimed: float, measured: float, error: float) -> str:
    """Two slopes, with digits enough to show that they do not differ by rounding."""
    digits = 10 if math.isclose(claimed, measured, rel_tol=1e-4) else 6
    return f"claimed {claimed:.{digits}g}, measured {measured:.{digits}g} ± {error:.1g}"


def summary_of(comparison: Comparison) -> str:
    """The report's first line."""
    outcome, count = comparison.outcome, comparison.entries.size
    subject = "the gradient"
    if comparison.total.problem.jacobian:
        subject, count = "the Jacobian", 1  # its entries are not those that were measured
    if outcome.verdict == "inconclusive":
        return REASONS[str(outcome.reason)][0]
    if outcome.verdict == "fail":
        wrong = sum(probe.wrong for probe in comparison.probes)
        counted = count > 1 and wrong and not comparison.grouped
        return f"{subject} is wrong" + (f" in {wrong} of {count} entries." if counted else ".")
    how = ", tried in groups" if comparison.grouped else ""
    entries = f" in all {count:,} entries" if count > 1 else ""
    return f"{subject} matches finite differences{entries}{how}."
