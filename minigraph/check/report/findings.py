"""Put what a comparison found into words."""

import functools
import inspect
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core import Node
from ...core.arrays import raw_of
from ...core.foreign import is_pandas
from ...core.text import printable
from ..inputs.claim import library_of, on_host
from ..numeric.compare import Comparison, Probe
from .patterns import Data
from .report import Entry

REASONS = {
    "kink": (
        "f has a kink or a jump at this point, so it has no single slope there.",
        "Move the point a little, for example by adding small random numbers, and check again.",
    ),
    "edge": (
        "this point is at the edge of f's domain: a short step away, f raises or is not finite.",
        "Check at a point further inside the domain.",
    ),
    "noise": (
        "rounding noise in f hides slopes of this size.",
        "Take any large constant out of f, compute it in float64, and check where it is steeper: "
        "away from a minimum, and from saturation.",
    ),
    "rounded": (
        "a part of f is rounded, so short steps miss a slope that longer steps show.",
        "Compute all of f in float64, with no rounding and no cast to float32.",
    ),
    "unsteady": (
        "the claimed gradient is too unsteady to compare: it moves with the last digits of x.",
        "Check in float64, away from a minimum or a kink. If the gradient function is random, or "
        "adds to its last result, make it give the same numbers on every call.",
    ),
    "random": (
        "f is random: it gives different values at the same point.",
        "Draw the random numbers once, outside f, or seed the generator inside f.",
    ),
    "non-finite": (
        "f or its argument is inf or NaN at this point, so there is no slope.",
        "Check at a point where f is finite.",
    ),
}
ZERO = "The gradient is zero here, and so is any multiple of it."


def entry_of(comparison: Comparison, probe: Probe) -> Entry | None:
    """The entry that a probe measured, if it measured only one."""
    if probe.line.entries.size > 1:
        return None
    layout = comparison.claim.layout
    k, index = layout.locate(int(probe.line.entries[0]))
    return Entry(layout.names[k], index, probe.claimed, probe.measured.slope, probe.allowance)


def label_of(comparison: Comparison, probe: Probe) -> str:
    """What to call a probe."""
    entry = entry_of(comparison, probe)
    return (
        printable(entry.label) if entry else f"a random mix of {probe.line.entries.size:,} entries"
    )


def numbers_of(comparison: Comparison, probe: Probe) -> str:
    """A probe's two slopes."""
    found, label = probe.measured, label_of(comparison, probe)
    text = f"{label}: claimed {probe.claimed:.6g}".replace("claimed nan", "claimed NaN")
    if not math.isfinite(found.error):
        return f"{text}, and the slope cannot be measured"
    if found.gap:
        left, right = (_tidy(found.slope + side * found.gap, found.gap) for side in (-0.5, 0.5))
        return f"{text}; the slope is {left:.4g} to the left and {right:.4g} to the right"
    if probe.wrong:
        return f"{label}: {mismatch(probe.claimed, found.slope, found.error)}"
    return f"{text}, measured {found.slope:.6g} ± {found.error:.1g}"


def mismatch(claimed: float, measured: float, error: float) -> str:
    """Two slopes that differ, with digits enough to show that it is not by rounding."""
    relative = abs(claimed - measured) / max(abs(claimed), abs(measured))
    if not 0 < relative < 0.01:
        return f"claimed {claimed:.6g}, measured {measured:.6g} ± {error:.1g}".replace("nan", "NaN")
    digits = max(6, 3 - math.floor(math.log10(relative)))
    return (
        f"claimed {claimed:.{digits}g}, measured {measured:.{digits}g} ± {error:.1g}. The relative "
        f"difference, {relative:.2g}, is more than rounding can explain."
    )


def _tidy(slope: float, gap: float) -> float:
    return 0.0 if abs(slope) < 1e-4 * abs(gap) else slope


def summary_of(comparison: Comparison) -> str:
    """The report's first line."""
    outcome, count = comparison.outcome, comparison.entries.size
    if outcome.verdict == "inconclusive":
        return REASONS[str(outcome.reason)][0]
    if outcome.verdict == "fail":
        wrong = sum(probe.wrong for probe in comparison.probes)
        counted = count > 1 and wrong and not comparison.grouped
        return "the gradient is wrong" + (f" in {wrong} of {count} entries." if counted else ".")
    how = ", tried in groups" if comparison.grouped else ""
    entries = f" in all {count:,} entries" if count > 1 else ""
    return f"the gradient matches finite differences{entries}{how}."


def arrays_of(given: dict[str, Any], *functions: Any) -> Data:
    """The arrays that are given, or that some functions refer to, with their names."""
    found = itertools.chain(given.items(), *(_referred_to(f, depth=3) for f in functions))
    return [(name, array) for name, value in found if (array := _array(value)) is not None]


def _array(value: Any) -> Any:
    if isinstance(value, np.ndarray | Node):
        return raw_of(value)
    whole_numbers = isinstance(value, list) and value and all(type(n) is int for n in value)
    return on_host(value) if whole_numbers or is_pandas(value) or library_of(value) else None


def _referred_to(thing: Any, depth: int) -> Iterator[tuple[str, Any]]:
    named: dict[str, Any] = {}
    if isinstance(thing, functools.partial):
        named = {"f": thing.func, **thing.keywords}
        named |= {f"argument {i}": value for i, value in enumerate(thing.args)}
    elif inspect.ismethod(thing):
        named = {"self": thing.__self__, "f": thing.__func__}
    elif inspect.isfunction(thing):
        code, parameters = thing.__code__, inspect.signature(thing).parameters
        named = {name: parameter.default for name, parameter in parameters.items()}
        named |= {name: thing.__globals__.get(name) for name in code.co_names}
        for name, cell in zip(code.co_freevars, thing.__closure__ or (), strict=True):
            named[name] = _contents(cell)
    elif isinstance(thing, dict):
        named = {str(key): value for key, value in itertools.islice(thing.items(), 20)}
    elif isinstance(thing, tuple):  # such as a batch (X, y)
        named = {f"item {i} of a tuple": value for i, value in enumerate(thing[:20])}
    elif not (inspect.ismodule(thing) or inspect.isclass(thing)):
        named = dict(getattr(thing, "__dict__", {}))
    yield from named.items()
    for value in named.values() if depth > 1 else ():
        yield from _referred_to(value, depth - 1)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has not been assigned yet
        return None
