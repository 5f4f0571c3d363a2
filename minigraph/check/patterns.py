"""Recognise the usual slips in a wrong gradient, and say where it is wrong."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core import Array
from .claim import Layout
from .compare import Comparison, Probe

SAMPLE = 10  # entries that are measured one by one in an array too large to measure whole
Data = Sequence[tuple[str, tuple[int, ...]]]  # the name and shape of each array that f uses


@dataclass(frozen=True)
class Pattern:
    """What the wrong entries have in common.

    `kind` is "shape", "error" (a rule raised), "nan", "upstream" (a rule mishandles its g),
    "zeros", "transposed", "sign", "factor" or "penalty" (a term in proportion to x). If none
    fits, it says only where the errors are: "entry", "rows", "columns" or "argument".
    """

    kind: str
    text: str
    factor: float | None = None  # claimed / measured, for "sign" and "factor"
    batch_size: int | None = None  # if the factor is that, or one over that
    arguments: tuple[str, ...] = ()  # those seen to be wrong
    rows: tuple[int, ...] = ()  # of the one wrong argument, if all its other rows are right
    columns: tuple[int, ...] = ()

    @property
    def is_slip(self) -> bool:
        """Whether it says how the gradient is wrong, and not only where."""
        return self.kind not in ("entry", "rows", "columns", "argument")


def pattern_of(comparison: Comparison, data: Data) -> Pattern | None:
    """The pattern of a failed comparison, if it has one."""
    layout, probes = comparison.claim.layout, _single_entries(comparison)
    wrong = [i for i, probe in probes.items() if probe.wrong or not math.isfinite(probe.claimed)]
    if not wrong:
        return None
    numbers = sorted({layout.locate(entry)[0] for entry in wrong})
    place, inside = _place(comparison, probes, wrong, numbers)
    seen = {entry: probe for entry, probe in probes.items() if inside[entry]}
    slip = _slip(comparison, seen, inside, numbers, data)
    if slip and place and slip.kind != "transposed":
        text = f"{place.text} {slip.text}"
        slip = replace(slip, text=text, rows=place.rows, columns=place.columns)
    found = slip or place
    return found and replace(found, arguments=tuple(layout.names[k] for k in numbers))


def _single_entries(comparison: Comparison) -> dict[int, Probe]:
    """A probe of each entry; in a large array, of a sample around the worst one."""
    singles = {int(p.line.entries[0]): p for p in comparison.probes if p.line.entries.size == 1}
    if comparison.grouped and (worst := comparison.outcome.probe):
        layout, random = comparison.claim.layout, np.random.default_rng(5)
        span = layout.span(layout.locate(worst.line.entries[0])[0])
        entries = comparison.entries
        own = entries[(span.start <= entries) & (entries < span.stop)]
        others = np.setdiff1d(entries, own, assume_unique=True)
        for pool, count in ((own, SAMPLE), (others, SAMPLE // 2)):
            for entry in random.choice(pool, min(count, pool.size), replace=False):
                singles[int(entry)] = comparison.probe(np.array([entry]))
    return singles


def _place(
    comparison: Comparison, probes: dict[int, Probe], wrong: list[int], numbers: list[int]
) -> tuple[Pattern | None, Array]:
    """The narrowest description of where the errors are, and a mask of the entries it covers."""
    everything = np.arange(comparison.x.size)
    places = _places(comparison.claim.layout, wrong, numbers)
    for place, entries in sorted(places, key=lambda place: place[1].size):
        if _right_outside(comparison, probes, inside := np.isin(everything, entries)):
            return place, inside
    return None, everything >= 0


def _places(
    layout: Layout, wrong: list[int], numbers: list[int]
) -> Iterator[tuple[Pattern, Array]]:
    """Each way to describe a part that holds the wrong entries, with all the entries in it."""
    grids = layout.split(np.arange(layout.x.size))
    names, grid = [layout.names[k] for k in numbers], grids[numbers[0]]
    if len(numbers) < len(grids):
        entries = np.concatenate([grids[k].ravel() for k in numbers])
        yield (
            Pattern("argument", f"Only {_listed('arguments', names)} {_are(names)} wrong."),
            entries,
        )
    if len(numbers) > 1:
        return
    indices = [layout.locate(entry)[1] for entry in wrong]
    if len(wrong) == 1 < grid.size:
        yield Pattern("entry", f"Only {names[0]}{list(indices[0])} is wrong."), np.array(wrong)
    for kind, axis in (("rows", 0), ("columns", -1)) if grid.ndim > 1 else ():
        lines = tuple(sorted({index[axis] for index in indices}))
        if len(lines) < grid.shape[axis]:
            text = f"Only {_listed(kind, lines)} of {names[0]} {_are(lines)} wrong."
            rows, columns = ((), lines) if axis else (lines, ())
            yield Pattern(kind, text, rows=rows, columns=columns), grid.take(lines, axis)


def _right_outside(comparison: Comparison, probes: dict[int, Probe], inside: Array) -> bool:
    rest = comparison.entries[~inside[comparison.entries]]
    if all(int(entry) in probes for entry in rest):
        return all(probes[int(entry)].agrees for entry in rest)
    return comparison.probe(rest).agrees


def _listed(plural: str, items: Sequence[object]) -> str:
    if len(items) == 1:
        return f"{plural[:-1]} {items[0]}"
    shown = [str(item) for item in items[:12]]
    last = shown.pop() if len(items) <= 12 else f"{len(items) - 12} more"
    return f"{plural} {', '.join(shown)} and {last}"


def _are(items: Sequence[object]) -> str:
    return "is" if len(items) == 1 else "are"


def _slip(
    comparison: Comparison, seen: dict[int, Probe], inside: Array, numbers: list[int], data: Data
) -> Pattern | None:
    """How the claimed slopes relate to the measured ones, within the place of the errors."""
    gradient = comparison.gradient[inside]
    if non_finite := int(np.sum(~np.isfinite(gradient))):
        what = "NaN" if np.isnan(gradient).any() else "inf"
        text = (
            f"The gradient has {what} in {non_finite} of {inside.size} entries, though f is finite."
        )
        return Pattern("nan", f"{text} Look for 0/0, 0 × inf or an overflow.")
    if not comparison.claim.linear:
        text = "The result is not in proportion to the upstream gradient"
        return Pattern("upstream", f"{text}: does a rule forget to multiply by g?")
    if not gradient.any():
        text = "The claimed gradient is all zeros" if gradient.size > 1 else "The claim is zero"
        return Pattern("zeros", f"{text}: nothing flowed back.")
    seen = {entry: probe for entry, probe in seen.items() if probe.measured.error < math.inf}
    entries = np.array(list(seen))
    claimed, measured, slack = np.transpose(
        [(probe.claimed, probe.measured.slope, probe.allowance) for probe in seen.values()]
    )
    turned = _transposed(comparison, numbers)
    close = slack + 1e-5 * np.abs(measured)
    if np.all(np.abs(turned[entries] - measured) <= close) and np.any(
        np.abs(claimed - measured) > close
    ):
        return Pattern("transposed", "The gradient is transposed: entry [i, j] belongs at [j, i].")
    if (factor := _ratio(claimed, measured, slack)) is not None:
        # One number is always some multiple of another, so it takes a telling one.
        pattern = _factor(factor, data)
        if np.sum(np.abs(measured) > slack) > 1 or _whole(factor) or _whole(1 / factor):
            return pattern
    missing = _ratio(measured - claimed, comparison.x[entries], slack)
    if missing is not None and np.unique(comparison.x[entries]).size > 2:
        return Pattern(
            "penalty",
            f"The measured gradient is the claimed one plus {missing:.4g} times the argument: "
            "is a penalty on the squared weights in only one of f and its gradient?",
        )
    return None


def _transposed(comparison: Comparison, numbers: list[int]) -> Array:
    """The gradient with each wrong square matrix turned over."""
    parts = comparison.claim.layout.split(comparison.gradient)
    for k in numbers:
        if parts[k].ndim >= 2 and parts[k].shape[-1] == parts[k].shape[-2]:
            parts[k] = parts[k].swapaxes(-1, -2)
    return np.concatenate([part.ravel() for part in parts])


def _ratio(top: Array, bottom: Array, slack: Array) -> float | None:
    """The number c with top = c × bottom in every entry, if there is one."""
    clearest = np.argmax(np.abs(bottom) / (slack + 1e-300))
    ratio = top[clearest] / bottom[clearest]
    doubt = slack[clearest] / min(abs(top[clearest]), abs(bottom[clearest]))
    fits = np.abs(top - ratio * bottom) <= max(1, abs(ratio)) * slack + 2 * doubt * np.abs(top)
    return float(ratio) if doubt < 1e-2 and fits.all() else None


def _whole(number: float) -> int:
    """The whole number that |number| is, or 0."""
    nearest = round(abs(number)) if abs(number) < 1e7 else 0
    return nearest if abs(abs(number) - nearest) <= min(1e-4 * nearest, 0.05) else 0


def _factor(factor: float, data: Data) -> Pattern:
    size, count = abs(factor), _whole(factor) or _whole(1 / factor)
    if count:
        factor = math.copysign(count if size > 1 else 1 / count, factor)
    if factor == -1:
        return Pattern("sign", "The sign is flipped: is a subtraction the wrong way round?", -1.0)
    if not count or count == 1:
        text = f"The claim is off by a constant factor of {factor:.6g}."
        n = _whole(np.reciprocal(1 - min(size, 1 / size)))
        if n > 1 and any(shape[:1] == (n,) for _, shape in data):
            text += f" That is the ratio of {n} to {n - 1}: is a count off by one?"
        return Pattern("factor", text, factor)
    direction = "large" if size > 1 else "small"
    text = f"The claim is off by a constant factor: {count} times too {direction}"
    text += ", with its sign flipped." if factor < 0 else "."
    slip = "a division by it is missing" if size > 1 else "there is one division by it too many"
    if count == 2:  # too common a slip to blame on some array that happens to have two rows
        return Pattern("factor", f"{text} Was the 2 of a square lost, or counted twice?", factor)
    if batch := next((name for name, shape in data if shape[:1] == (count,)), None):
        text += f" That is the batch size ({batch} has length {count}): {slip}."
        return Pattern("factor", text, factor, count)
    if array := next((name for name, shape in data if math.prod(shape) == count), None):
        text += f" That is the number of entries of {array}: {slip}."
    return Pattern("factor", text, factor)
