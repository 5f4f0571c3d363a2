"""Numbers, tensors and users' names as short, harmless text."""

import math
import re

import numpy as np

from ...core import Array
from ...core.arrays import is_sparse, to_host
from ...core.text import printable

MAX_ROWS, MAX_COLUMNS, MAX_ENTRIES = 6, 4, 16  # of a tensor that shows its entries
MAX_NAME = 200
DIGITS = 3


def one_line(text: object, limit: int = MAX_NAME) -> str:
    """A user's text on one line of limited length, with nothing that a terminal would obey."""
    line = printable(re.sub(r"\s", " ", str(text)).strip()[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    """As in "1 node" and "2,000 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: Array, digits: int = DIGITS) -> str:
    """So many significant digits. Zeros at the end mean rounding: 0.59 is exact, 0.590 is not."""
    entry = value.item() if hasattr(value, "item") else value
    if isinstance(entry, int):  # labels, positions and truth values are never rounded
        return str(entry)
    x = float(entry)
    if not math.isfinite(x):
        return str(x).replace("nan", "NaN")
    if x.is_integer() and abs(x) < 100_000:
        return str(int(x))
    short = f"{x:.{digits}g}"
    is_exact = math.isclose(float(short), x, rel_tol=10.0 ** -(digits + 4))
    return short if is_exact else f"{x:#.{digits}g}".replace(".e", "e").rstrip(".")


def as_matrix(value: Array) -> Array:
    """A tensor in rows and columns on the host. A vector is a column, which takes least width."""
    return to_host(value).reshape(-1, value.shape[-1] if value.ndim > 1 else 1)


def is_small(value: Array) -> bool:
    """Whether there is room for every entry."""
    if is_sparse(value) or not 0 < value.size <= MAX_ENTRIES:
        return False
    columns = value.shape[-1] if value.ndim > 1 else 1
    return bool(columns <= MAX_COLUMNS and value.size // columns <= MAX_ROWS)


def spread(value: Array, digits: int = DIGITS) -> list[str]:
    """The range of a tensor's finite entries, and a count of each other kind."""
    if is_sparse(value):
        stored = value.tocsr().data
        return ["sparse", f"{stored.size:,} stored", *(spread(stored, digits) * bool(stored.size))]
    entries = to_host(value)
    finite = np.isfinite(entries)
    sound = entries if finite.all() else entries[finite]
    lines = []
    if sound.size:
        low, high = sound.min(), sound.max()
        least = number(low, digits)
        same = f"all {least}" if sound is entries else least
        lines.append(same if low == high else f"{least} … {number(high, digits)}")
    if sound is not entries:
        kinds = {"NaN": np.isnan(entries), "inf": entries == np.inf, "-inf": entries == -np.inf}
        lines += [f"{mask.sum():,} × {kind}" for kind, mask in kinds.items() if mask.any()]
    return lines or ["empty"]


def summary(value: Array, digits: int = DIGITS) -> str:
    """Any value on one line: a number, a small tensor's entries, or a shape and a range."""
    if value.ndim == 0:
        return number(value, digits)
    if not is_sparse(value) and 0 < value.size <= MAX_ENTRIES:
        return f"[{', '.join(summary(part, digits) for part in to_host(value))}]"
    return f"shape {value.shape}, {in_words(value, digits)}"


def in_words(value: Array, digits: int = DIGITS) -> str:
    """A tensor's range as part of a sentence."""
    return ", ".join(re.sub("(.+) … ", r"from \1 to ", line) for line in spread(value, digits))
