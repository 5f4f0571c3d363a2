"""Recognise the usual slips in a wrong gradient, and say where it is wrong."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import Array
from ..numeric import Result, Table
from ..problem import Data, Layout, joined


@dataclass(frozen=True)
class Pattern:
    """What the wrong entries have in common.

    Attributes:
        kind: How the claim is wrong: it has the wrong "shape", raised an "error", holds a "nan",
            is out of proportion to its "upstream", is all "zeros", is "transposed", has the wrong
            "sign", is off by a "factor", or belongs to a function with another "meaning" on nodes.
            Or else only where: in one "entry", some "rows" or "columns", or an "argument".
        text: The same in words.
        factor: The claimed slopes over the measured ones, for "sign" and "factor".
        batch_size: The number of samples, if the factor is that or one over that.
        arguments: The names of the arrays that are seen to be wrong.
        rows: The wrong rows of those, if all their other rows are right.
        columns: Likewise.
    """

    kind: str
    text: str
    factor: float | None = None
    batch_size: int | None = None
    arguments: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()

    @property
    def is_slip(self) -> bool:
        """Whether it says how the gradient is wrong, and not only where."""
        return self.kind not in ("entry", "rows", "columns", "argument")


def pattern_of(table: Table, result: Result) -> Pattern | None:
    """The pattern of a wrong gradient, if it has one."""
    if not (wrong := np.flatnonzero(table.wrong).tolist()):
        return None
    numbers = sorted({table.layout.locate(entry)[0] for entry in wrong})
    place, inside = _place(table, wrong, numbers)
    slip = _slip(table, inside, result)
    if slip and place and slip.kind != "transposed":
        text = f"{place.text} {slip.text}"
        slip = replace(slip, text=text, rows=place.rows, columns=place.columns)
    found = slip or place
    return found and replace(found, arguments=tuple(table.layout.names[k] for k in numbers))


def _place(table: Table, wrong: list[int], numbers: list[int]) -> tuple[Pattern | None, Array]:
    """The narrowest description of where the errors are, and a mask of the entries it covers."""
    everything = np.arange(table.claimed.size)
    for place, entries in _places(table.layout, wrong, numbers):
        inside = np.isin(everything, entries)
        if table.agree(everything[~inside & np.isnan(table.measured)]):
            return place, inside
    return None, everything >= 0


def _places(layout: Layout, wrong: list[int], numbers: list[int]) -> Iterator[tuple[Pattern, Any]]:
    """Each way to describe a part that holds the wrong entries, with all the entries in it."""
    every = layout.split(np.arange(layout.x.size))
    names, grids = listed([layout.names[k] for k in numbers]), [every[k] for k in numbers]
    indices = [layout.locate(entry)[1] for entry in wrong]
    if len(wrong) == 1 < grids[0].size:
        yield Pattern("entry", f"Only {names}{list(indices[0])} is wrong."), wrong
    for kind, axis in (("rows", 0), ("columns", -1)) if all(g.ndim > 1 for g in grids) else ():
        lines: Any = tuple(sorted({index[axis] for index in indices}))
        if all(len(lines) < grid.shape[axis] > lines[-1] for grid in grids):
            text = f"Only these {kind} of {names} are wrong: {listed(lines)}."
            yield Pattern(kind, text, **{kind: lines}), joined([g.take(lines, axis) for g in grids])
    if len(grids) < len(every):
        yield Pattern("argument", f"Only the gradient of {names} is wrong."), joined(grids)


def listed(items: Sequence[object], most: int = 12) -> str:
    """The first few of some items."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def _slip(table: Table, inside: Array, result: Result) -> Pattern | None:
    """How the claimed slopes relate to the measured ones, within the place of the errors."""
    gradient = table.claimed[inside]
    if non_finite := int(np.sum(~np.isfinite(gradient))):
        what = "NaN" if np.isnan(gradient).any() else "inf"
        text = f"The gradient has {what} in {non_finite} of {inside.size} entries"
        return Pattern("nan", f"{text}, though f is finite. Look for 0/0, 0 × inf or an overflow.")
    if result.nonlinear:
        return Pattern("upstream", "The result is not in proportion to the upstream gradient.")
    if not gradient.any():
        return Pattern("zeros", "The claimed gradient is all zeros: nothing flowed back.")
    pairs = zip(table.layout.split(table.claimed), table.layout.split(table.wrong), strict=True)
    turned = [part.T if part.shape == part.T.shape and bad.any() else part for part, bad in pairs]
    if table.wrong.sum() > 1 and table.fits(joined(turned)):
        return Pattern("transposed", "The gradient is transposed: entry [i, j] belongs at [j, i].")
    seen = inside & (table.allowance < math.inf)
    claimed, measured, slack = table.claimed[seen], table.measured[seen], table.allowance[seen]
    if (factor := _ratio(claimed, measured, slack)) is None:
        return None
    # One number is always some multiple of another, so it takes a telling one.
    is_telling = (_whole(factor) or _whole(1 / factor)) > (factor > 0)
    is_shared = np.sum(np.abs(measured) > slack) > 1
    return _factor(factor, table.layout, result.problem.data) if is_telling or is_shared else None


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


def _factor(factor: float, layout: Layout, data: Data) -> Pattern:
    size, count = abs(factor), _whole(factor) or _whole(1 / factor)
    if count > (factor > 0):
        factor = math.copysign(count if size > 1 else 1 / count, factor)
    if factor == -1:
        return Pattern("sign", "The sign is flipped.", -1.0)
    if not count or count == 1:
        return Pattern("factor", f"The claim is off by a constant factor of {factor:.8g}.", factor)
    direction = "large" if size > 1 else "small"
    text = f"The claim is off by a constant factor: {count} times too {direction}"
    text += ", with its sign flipped." if factor < 0 else "."
    if count > 2 and (batch := _batch(count, layout, data)):
        slip = "a division by it is missing" if size > 1 else "there is one division by it too many"
        return Pattern("factor", f"{text} That is the batch size ({batch}): {slip}.", factor, count)
    return Pattern("factor", text, factor)


def _batch(count: int, layout: Layout, data: Data) -> str | None:
    """What shows that a count is the number of samples, and not of classes or of features."""
    has_rows = len(data) > 1 and all(array.shape[:1] in ((), (count,)) for _, array in data)
    if not has_rows and any(count in array.shape for array in layout.arrays):
        return None
    return next((f"{name} has shape {x.shape}" for name, x in data if count in x.shape), None)
