"""Recognise the usual slips in a wrong gradient, and say where it is wrong."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import Array
from ..inputs.claim import Layout, joined, on_host
from ..numeric.compare import Comparison

SAMPLE = 10  # entries that are measured one by one in an array too large to measure whole
Data = Sequence[tuple[str, Any]]  # each array that f uses, with its name
SOFTMAX = (
    "It has only the diagonal of softmax's Jacobian, p * (1 - p). Every output depends on every "
    "input: for an upstream g, the gradient is p * (g - sum(g * p))."
)


@dataclass(frozen=True)
class Pattern:
    """What the wrong entries have in common. docs/guides/wrong-gradient.md lists the kinds."""

    kind: str
    text: str
    factor: float | None = None  # claimed / measured, for "sign" and "factor"
    batch_size: int | None = None  # if the factor is that, or one over that
    arguments: tuple[str, ...] = ()  # those seen to be wrong
    rows: tuple[int, ...] = ()  # of the wrong arguments, if all their other rows are right
    columns: tuple[int, ...] = ()

    @property
    def is_slip(self) -> bool:
        """Whether it says how the gradient is wrong, and not only where."""
        return self.kind not in ("entry", "rows", "columns", "argument")


@dataclass(frozen=True, eq=False)
class Table:
    """Each entry of a gradient as claimed and as measured. What was not measured is NaN."""

    layout: Layout
    claimed: Array
    measured: Array
    allowance: Array
    agree: Callable[[Array], bool] = lambda entries: False  # measures several entries at once
    linear: bool = True

    @property
    def wrong(self) -> Array:
        """A mask of the entries that are seen to be wrong."""
        return ~np.isfinite(self.claimed) | (np.abs(self.claimed - self.measured) > self.allowance)

    def fits(self, gradient: Array, inside: Array) -> bool:
        """Whether another gradient would have been right, in some entries."""
        misses = np.abs(gradient - self.measured) > self.allowance + 1e-5 * np.abs(self.measured)
        return not misses[inside].any()


def table_of(comparison: Comparison) -> Table:
    """Measure each entry; in a large array, a sample around the worst one."""
    layout, entries = comparison.claim.layout, comparison.entries
    if comparison.grouped and (worst := comparison.outcome.probe):
        random = np.random.default_rng(5)
        span = layout.span(layout.locate(worst.line.entries[0])[0])
        own = (span.start <= entries) & (entries < span.stop)
        for pool, count in ((entries[own], SAMPLE), (entries[~own], SAMPLE // 2)):
            for entry in random.choice(pool, min(count, pool.size), replace=False):
                comparison.probe(np.array([entry]))
    measured, allowance = np.full((2, layout.x.size), math.nan)
    for probe in comparison.probes:
        if probe.line.entries.size == 1 and (probe.wrong or probe.agrees):
            measured[probe.line.entries] = probe.measured.slope
            allowance[probe.line.entries] = probe.allowance

    def agree(rest: Array) -> bool:
        rest = np.intersect1d(rest, entries)
        return not rest.size or comparison.probe(rest).agrees

    return Table(layout, comparison.gradient, measured, allowance, agree, comparison.claim.linear)


def pattern_of(table: Table, data: Data) -> Pattern | None:
    """The pattern of a wrong gradient, if it has one."""
    if not (wrong := np.flatnonzero(table.wrong).tolist()):
        return None
    numbers = sorted({table.layout.locate(entry)[0] for entry in wrong})
    place, inside = _place(table, wrong, numbers)
    slip = _repeated(table, data) or _slip(table, inside, place, data)
    if slip and place and slip.kind not in ("transposed", "softmax"):
        text = f"{place.text} {slip.text}"
        slip = replace(slip, text=text, rows=place.rows, columns=place.columns)
    found = slip or place
    return found and replace(found, arguments=tuple(table.layout.names[k] for k in numbers))


def _place(table: Table, wrong: list[int], numbers: list[int]) -> tuple[Pattern | None, Array]:
    """The narrowest description of where the errors are, and a mask of the entries it covers."""
    everything = np.arange(table.claimed.size)
    for place, entries in sorted(_places(table.layout, wrong, numbers), key=lambda p: p[1].size):
        inside = np.isin(everything, entries)
        unknown = everything[~inside & np.isnan(table.measured)]
        if not unknown.size or table.agree(unknown):
            return place, inside
    return None, everything >= 0


def _places(
    layout: Layout, wrong: list[int], numbers: list[int]
) -> Iterator[tuple[Pattern, Array]]:
    """Each way to describe a part that holds the wrong entries, with all the entries in it."""
    every = layout.split(np.arange(layout.x.size))
    names, grids = [layout.names[k] for k in numbers], [every[k] for k in numbers]
    if len(grids) < len(every):
        text = f"Only {_listed('arguments', names)} {_are(names)} wrong."
        yield Pattern("argument", text), np.concatenate(grids, axis=None)
    indices = [layout.locate(entry)[1] for entry in wrong]
    if len(wrong) == 1 < grids[0].size:
        yield Pattern("entry", f"Only {names[0]}{list(indices[0])} is wrong."), np.array(wrong)
    for kind, axis in (("rows", 0), ("columns", -1)) if all(g.ndim > 1 for g in grids) else ():
        lines = tuple(sorted({index[axis] for index in indices}))
        if all(len(lines) < grid.shape[axis] > lines[-1] for grid in grids):
            text = f"Only {_listed(kind, lines)} of {' and of '.join(names)} {_are(lines)} wrong."
            rows, columns = ((), lines) if axis else (lines, ())
            entries = np.concatenate([grid.take(lines, axis) for grid in grids], axis=None)
            yield Pattern(kind, text, rows=rows, columns=columns), entries


def _listed(plural: str, items: Sequence[object]) -> str:
    if len(items) == 1:
        return f"{plural[:-1]} {items[0]}"
    shown = [str(item) for item in items[:12]]
    last = shown.pop() if len(items) <= 12 else f"{len(items) - 12} more"
    return f"{plural} {', '.join(shown)} and {last}"


def _are(items: Sequence[object]) -> str:
    return "is" if len(items) == 1 else "are"


def _repeated(table: Table, data: Data) -> Pattern | None:
    """The wrong rows, or columns, are just those that an array of indices holds more than once."""
    found = [table.layout.locate(entry) for entry in np.flatnonzero(table.wrong).tolist()]
    k, first = found[0]
    if not first or any(other != k for other, _ in found):
        return None
    claimed, sampled = table.layout.split(table.claimed)[k], np.isnan(table.measured).any()
    whole = [(name, array) for name, array in data if array.dtype.kind in "iu" and array.size]
    for (name, array), axis in itertools.product(whole, (0, -1)):
        if not 0 <= array.min() <= array.max() < claimed.shape[axis]:
            continue
        counts = np.bincount(on_host(array).ravel(), minlength=claimed.shape[axis])
        wrong, twice = {index[axis] for _, index in found}, set(np.flatnonzero(counts > 1).tolist())
        unused = claimed.compress(counts == 0, axis)
        indexes = (counts == 1).any() or (unused.size and not unused.any())  # as labels do not
        if indexes and (wrong <= twice if sampled else wrong == twice):
            text = f"{name} holds {min(wrong)} more than once, and `d[{name}] += g` adds just once"
            return Pattern("repeated", f"{text} for each: write np.add.at(d, {name}, g).")
    return None


def _slip(table: Table, inside: Array, place: Pattern | None, data: Data) -> Pattern | None:
    """How the claimed slopes relate to the measured ones, within the place of the errors."""
    gradient = table.claimed[inside]
    if non_finite := int(np.sum(~np.isfinite(gradient))):
        what = "NaN" if np.isnan(gradient).any() else "inf"
        text = f"The gradient has {what} in {non_finite} of {inside.size} entries"
        return Pattern("nan", f"{text}, though f is finite. Look for 0/0, 0 × inf or an overflow.")
    if not table.linear:
        text = "The result is not in proportion to the upstream gradient"
        return Pattern("upstream", f"{text}: does a rule forget to multiply by g?")
    if not gradient.any():
        text = "The claimed gradient is all zeros" if gradient.size > 1 else "The claim is zero"
        return Pattern("zeros", f"{text}: nothing flowed back.")
    seen = inside & (table.allowance < math.inf)
    if table.wrong.sum() > 1 and not table.fits(table.claimed, seen):
        for pattern, gradient in _corrections(table):
            if table.fits(gradient, table.allowance < math.inf):
                return pattern
    claimed, measured, slack = table.claimed[seen], table.measured[seen], table.allowance[seen]
    # One number is always some multiple of another, so it takes a telling one.
    if (factor := _ratio(claimed, measured, slack)) is not None and (
        np.sum(np.abs(measured) > slack) > 1
        or (_whole(factor) or _whole(1 / factor)) > (factor > 0)
    ):
        return _factor(factor, table.layout, data, everywhere=not place or place.kind == "argument")
    return _penalty(table, seen) or _penalty(table, seen & table.wrong)


def _penalty(table: Table, entries: Array) -> Pattern | None:
    x, missing = table.layout.x[entries], (table.measured - table.claimed)[entries]
    if np.unique(x).size < 3 or (factor := _ratio(missing, x, table.allowance[entries])) is None:
        return None
    some_right = (~table.wrong & ~np.isnan(table.measured)).any()
    where = "In the wrong entries, the" if some_right else "The"
    return Pattern(
        "penalty",
        f"{where} measured gradient is the claimed one plus {factor:.4g} times the argument: is a "
        "penalty on their squares in only one of f and its gradient?",
    )


def _corrections(table: Table) -> Iterator[tuple[Pattern, Array]]:
    """The gradient as it would be without each of the slips that have no number to fit."""
    layout = table.layout
    parts = layout.split(table.claimed)
    wrong = [k for k, mask in enumerate(layout.split(table.wrong)) if mask.any()]

    def with_parts(new: dict[int, Array]) -> Array:
        return joined([new.get(k, part) for k, part in enumerate(parts)])

    square = [k for k in wrong if parts[k].ndim > 1 and len(set(parts[k].shape[-2:])) == 1]
    text = "The gradient is transposed: entry [i, j] belongs at [j, i]."
    yield Pattern("transposed", text), with_parts({k: parts[k].swapaxes(-1, -2) for k in square})
    for part in with_cross_terms(layout.split(layout.x)[wrong[0]], parts[wrong[0]]):
        yield Pattern("softmax", SOFTMAX), with_parts({wrong[0]: part})


def with_cross_terms(z: Array, claimed: Array) -> Iterator[Array]:
    """The gradient of the logits z, if the claim is g * p * (1 - p) with p their softmax."""
    for axis in (-1, 0) if z.size > 1 and z.shape == claimed.shape else ():
        p = np.exp(z - np.logaddexp.reduce(z, axis, keepdims=True))
        if np.isfinite(weighted := claimed / (1 - p)).all():
            yield weighted - p * weighted.sum(axis, keepdims=True)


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


def _factor(factor: float, layout: Layout, data: Data, everywhere: bool) -> Pattern:
    size, count = abs(factor), _whole(factor) or _whole(1 / factor)
    if count > (factor > 0):
        factor = math.copysign(count if size > 1 else 1 / count, factor)
    if factor == -1:
        return Pattern("sign", "The sign is flipped: is a subtraction the wrong way round?", -1.0)
    if not count or count == 1:
        text = f"The claim is off by a constant factor of {factor:.{8 if count else 6}g}."
        n = _whole(np.reciprocal(1 - min(size, 1 / size)))
        if n > 3 and any(n in array.shape for _, array in data):
            text += f" That is the ratio of {n} to {n - 1}: is a count off by one?"
        return Pattern("factor", text, factor)
    direction = "large" if size > 1 else "small"
    text = f"The claim is off by a constant factor: {count} times too {direction}"
    text += ", with its sign flipped." if factor < 0 else "."
    slip = "a division by it is missing" if size > 1 else "there is one division by it too many"
    if count == 2:  # too common a slip to blame on some array that happens to have two rows
        hint = " Was the 2 of a square lost, or counted twice?"
        return Pattern("factor", text + hint * everywhere, factor)
    if batch := _batch(count, layout, data):
        return Pattern("factor", f"{text} That is the batch size ({batch}): {slip}.", factor, count)
    for name, array in data:
        lines = {array.shape[1]: "columns", len(array): "rows"} if array.ndim == 2 else {}
        if what := "entries" if count == array.size else lines.get(count):
            text += f" That is the number of {what} of {name}: {slip}."
            break
    return Pattern("factor", text, factor)


def _batch(count: int, layout: Layout, data: Data) -> str | None:
    """What shows that a count is the number of samples, and not of classes or of features."""
    shapes = [array.shape for _, array in data]
    of_weights = {length for array in layout.arrays for length in array.shape}
    if labels := [(n, a) for n, a in data if a.dtype.kind in "iu" and a.size in a.shape]:
        data = labels
    elif count in of_weights:  # the logits are being checked, if every array has a row each
        if len(data) < 2 or any(shape[:1] not in ((), (count,)) for shape in shapes):
            return None
    elif any(count in shape and max(set(shape) - of_weights) > count for shape in shapes):
        return None
    for name, array in data:
        if count in array.shape:
            size = f"length {count}" if len(array) == count else f"shape {array.shape}"
            return f"{name} has {size}"
    return None
