"""Write numbers, tensors and users' names as short text that is safe to show."""

import math
import re

import numpy as np
from rich.cells import cell_len

from ...core import Array
from ...core.arrays import is_sparse, to_host
from ...core.text import printable

MAX_ROWS, MAX_COLUMNS, MAX_ENTRIES = 6, 4, 16  # a larger tensor shows only its range
MAX_NAME = 200
DIGITS = 3


def one_line(text: object, limit: int = MAX_NAME) -> str:
    """A user's text, cut to one line of `limit` characters. Control characters are escaped."""
    line = printable(re.sub(r"\s", " ", str(text)).strip()[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def padded(text: str, width: int) -> str:
    """A text with spaces after it. A Chinese character takes two places, and an accent none."""
    return text + " " * (width - cell_len(text))


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 node" or "2,000 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: Array, digits: int = DIGITS) -> str:
    """Write a number to so many significant digits. 0.59 is exact, and 0.590 was rounded."""
    entry = value.item() if hasattr(value, "item") else value
    if isinstance(entry, int):  # labels, positions and truth values are never rounded
        return str(entry)
    x = float(entry)
    if not math.isfinite(x):
        return str(x).replace("nan", "NaN")
    if x.is_integer() and abs(x) < 100_000:
        return str(int(x))
    short = f"{x:.{digits}g}"
    if math.isclose(float(short), x, rel_tol=10.0 ** -(digits + 4)):  # exact, but for round-off
        return short
    return f"{x:#.{digits}g}".replace(".e", "e").rstrip(".")  # the # keeps the zeros at the end


def as_matrix(value: Array) -> Array:
    """A tensor as a NumPy matrix. A vector becomes a column, which is narrower than a row."""
    return to_host(value).reshape(-1, value.shape[-1] if value.ndim > 1 else 1)


def _has_few_entries(value: Array) -> bool:
    return not is_sparse(value) and 0 < value.size <= MAX_ENTRIES


def is_small(value: Array) -> bool:
    """Whether a picture has room for every entry of a tensor."""
    if not _has_few_entries(value):
        return False
    rows, columns = as_matrix(value).shape
    return bool(rows <= MAX_ROWS and columns <= MAX_COLUMNS)


def spread(value: Array, digits: int = DIGITS) -> list[str]:
    """A few lines on a tensor: the range of its finite entries, and counts of its infs and NaNs."""
    if is_sparse(value):
        stored = value.tocsr().data
        lines = spread(stored, digits) if stored.size else []
        return ["sparse", f"{stored.size:,} stored", *lines]
    entries = to_host(value)
    if entries.size == 0:
        return ["empty"]
    is_finite = np.isfinite(entries)
    if is_finite.all():
        return [_range_of(entries, digits, "all ")]
    lines = [_range_of(entries[is_finite], digits, "")] if is_finite.any() else []
    kinds = {"NaN": np.isnan(entries), "inf": np.isposinf(entries), "-inf": np.isneginf(entries)}
    return [*lines, *(f"{mask.sum():,} × {kind}" for kind, mask in kinds.items() if mask.any())]


def _range_of(entries: Array, digits: int, if_equal: str) -> str:
    """The least and the greatest entry. If they are equal, write one, with `if_equal` in front."""
    low, high = entries.min(), entries.max()
    if low == high:
        return f"{if_equal}{number(low, digits)}"
    return f"{number(low, digits)} … {number(high, digits)}"


def summary(value: Array, digits: int = DIGITS) -> str:
    """Any value on one line: a number, a small tensor's entries, or a shape and a range."""
    if value.ndim == 0:
        return number(value, digits)
    if _has_few_entries(value):
        return f"[{', '.join(summary(part, digits) for part in to_host(value))}]"
    return f"shape {value.shape}, {in_words(value, digits)}"


def in_words(value: Array, digits: int = DIGITS) -> str:
    """A tensor's range as part of a sentence, such as "from -1 to 2, 3 × NaN"."""
    return ", ".join(re.sub("(.+) … ", r"from \1 to ", line) for line in spread(value, digits))
