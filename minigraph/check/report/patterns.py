"""Recognise the usual slips in a wrong gradient, and say where it is wrong."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core import Array
from ..numeric import Result, Table
from ..problem import Data, Layout, joined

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


def pattern_of(table: Table, result: Result) -> Pattern | None:
    """The pattern of a wrong gradient, if it has one."""
    if not (wrong := np.flatnonzero(table.wrong).tolist()):
        return None
    numbers = sorted({table.layout.locate(entry)[0] for entry in wrong})
    place, inside = _place(table, wrong, numbers)
    slip = _slip(table, inside, result)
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
        yield Pattern("argument", _only("arguments", names)), np.concatenate(grids, axis=None)
    indices = [layout.locate(entry)[1] for entry in wrong]
    if len(wrong) == 1 < grids[0].size:
        yield Pattern("entry", f"Only {names[0]}{list(indices[0])} is wrong."), np.array(wrong)
    for kind, axis in (("rows", 0), ("columns", -1)) if all(g.ndim > 1 for g in grids) else ():
        lines = tuple(sorted({index[axis] for index in indices}))
        if all(len(lines) < grid.shape[axis] > lines[-1] for grid in grids):
            text = _only(kind, lines, f" of {' and of '.join(names)}")
            rows, columns = ((), lines) if axis else (lines, ())
            entries = np.concatenate([grid.take(lines, axis) for grid in grids], axis=None)
            yield Pattern(kind, text, rows=rows, columns=columns), entries


def listed(items: Sequence[object], most: int = 12) -> str:
    """The first few of some items."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def _only(plural: str, items: Sequence[object], of: str = "") -> str:
    if len(items) == 1:
        return f"Only {plural[:-1]} {items[0]}{of} is wrong."
    words = listed(items) if len(items) > 12 else f"{listed(items[:-1])} and {items[-1]}"
    return f"Only {plural} {words}{of} are wrong."


def _slip(table: Table, inside: Array, result: Result) -> Pattern | None:
    """How the claimed slopes relate to the measured ones, within the place of the errors."""
    gradient = table.claimed[inside]
    if non_finite := int(np.sum(~np.isfinite(gradient))):
        what = "NaN" if np.isnan(gradient).any() else "inf"
        text = f"The gradient has {what} in {non_finite} of {inside.size} entries"
        return Pattern("nan", f"{text}, though f is finite. Look for 0/0, 0 × inf or an overflow.")
    if result.nonlinear == "ignores":
        return Pattern(
            "upstream", "The result is the same for any upstream gradient g: multiply by g."
        )
    if result.nonlinear:
        return Pattern("upstream", "The result is not in proportion to the upstream gradient.")
    if not gradient.any():
        text = "The claimed gradient is all zeros" if gradient.size > 1 else "The claim is zero"
        return Pattern("zeros", f"{text}: nothing flowed back.")
    seen = inside & (table.allowance < math.inf)
    if table.wrong.sum() > 1 and not table.fits(table.claimed, seen):
        for pattern, gradient in _corrections(table, result):
            if table.fits(gradient, table.allowance < math.inf):
                return pattern
    claimed, measured, slack = table.claimed[seen], table.measured[seen], table.allowance[seen]
    # One number is always some multiple of another, so it takes a telling one.
    if (factor := _ratio(claimed, measured, slack)) is not None and (
        np.sum(np.abs(measured) > slack) > 1
        or (_whole(factor) or _whole(1 / factor)) > (factor > 0)
    ):
        return _factor(factor, table.layout, result.problem.data)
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


def _corrections(table: Table, result: Result) -> Iterator[tuple[Pattern, Array]]:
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
    if (z := result.problem.point.x).shape * 2 == parts[0].shape:  # a Jacobian, a gradient a row
        rows = [next(with_cross_terms(z, row), row) for row in parts[0]]
        yield Pattern("softmax", SOFTMAX), joined(rows)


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


def _factor(factor: float, layout: Layout, data: Data) -> Pattern:
    size, count = abs(factor), _whole(factor) or _whole(1 / factor)
    if count > (factor > 0):
        factor = math.copysign(count if size > 1 else 1 / count, factor)
    if factor == -1:
        return Pattern("sign", "The sign is flipped.", -1.0)
    if not count or count == 1:
        text = f"The claim is off by a constant factor of {factor:.{8 if count else 6}g}."
        n = _whole(np.reciprocal(1 - min(size, 1 / size)))
        if n > 3 and any(n in array.shape for _, array in data):
            text += f" That is the ratio of {n} to {n - 1}, as when a count is off by one."
        return Pattern("factor", text, factor)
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
    if has_rows or not any(count in array.shape for array in layout.arrays):
        for name, array in data:
            if count in array.shape:
                size = f"length {count}" if len(array) == count else f"shape {array.shape}"
                return f"{name} has {size}"
    return None
