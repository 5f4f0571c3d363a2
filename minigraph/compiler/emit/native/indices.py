"""Index arithmetic: which entry of an array in memory an entry of a view is."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...passes import Step
from .support import extents, is_view

LETTERS = "ijklm"  # the variables of nested loops, from the outermost


class Entry(NamedTuple):
    """One entry of an array, with an expression for its position on each axis."""

    array: Step
    position: tuple[str, ...] = ()


def loop_index(shape: tuple[int, ...]) -> tuple[str, ...]:
    """The index that nested loops over a shape go through."""
    letters = iter(LETTERS)
    return tuple("0" if length == 1 else next(letters) for length in shape)


def entry(step: Step, index: Sequence[str]) -> Entry:
    """What lies at an index of a step, after broadcasting and through any views."""
    pairs = zip(step.shape, index[len(index) - len(step.shape) :], strict=True)
    index = tuple("0" if length == 1 else position for length, position in pairs)
    if not is_view(step):
        return Entry(step, index)
    (x,) = step.inputs
    if step.op == "getitem":
        index = sliced(step.params["key"], x.shape, index)
    elif step.op == "transpose":
        index = [index[step.params["axes"].index(axis)] for axis in range(len(index))]
    elif step.op == "reshape":
        index = _reshaped(index, step.shape, x.shape)
    return entry(x, index)


def sliced(key: tuple[Any, ...], shape: tuple[int, ...], index: Sequence[str]) -> tuple[str, ...]:
    """Where x[key][index] lies in an x of that shape. A string in the key names a variable."""
    key = key if ... in key else (*key, ...)
    cut, named = key.index(...), sum(part is not None for part in key) - 1
    key = (*key[:cut], *[slice(None)] * (len(shape) - named), *key[cut + 1 :])
    found, positions = list[str](), iter(index)
    for part in key:
        if part is None:
            next(positions)
        elif isinstance(part, slice):
            start, _, stride = part.indices(shape[len(found)])
            found.append(_times(stride, next(positions)) + f" + {start}" * bool(start))
        else:
            found.append(part if isinstance(part, str) else str(part % shape[len(found)]))
    return tuple(found)


def _reshaped(index: Sequence[str], shape: tuple[int, ...], old: tuple[int, ...]) -> list[str]:
    if extents(shape) == extents(old):
        kept = (position for length, position in zip(shape, index, strict=True) if length != 1)
        return ["0" if length == 1 else next(kept) for length in old]
    flat = " + ".join(_times(math.prod(shape[k + 1 :]), x) for k, x in enumerate(index))
    wrapped = [f" % {length}" * bool(k) for k, length in enumerate(old)]
    return [f"({flat}) // {math.prod(old[k + 1 :])}{wrap}" for k, wrap in enumerate(wrapped)]


def _times(factor: int, position: str) -> str:
    return position if factor == 1 else f"{factor} * ({position})"
