"""Work out which argument each hand-written gradient is for."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...core.containers import children, is_container, leaves
from .arguments import Arguments
from .values import on_host

Parts = dict[int, Any]
"""A gradient for some leaves of the arguments, by the leaf's position."""
Reading = Callable[[Any], Parts]
"""One way to share out what a gradient function returns. It raises ValueError if it cannot."""
_GRADIENT_KEYS = ("^d", "^(d|grad)_|_grad$", "^grad")


def reading_of(arguments: Arguments, result: Any, fits: Callable[[Any, int], bool]) -> Reading:
    """The first reading in which every gradient has a shape that `fits`, or else the first."""
    possible, errors = [], []
    for reading in _readings(arguments, result):
        try:
            parts = {i: part for i, part in reading(result).items() if i in arguments.arrays}
        except ValueError as error:
            errors.append(str(error))
            continue
        if parts and all(fits(part, i) for i, part in parts.items()):
            return reading
        possible += [reading] if parts else []
    if possible:
        return possible[0]
    names = ", ".join(arguments.parameters[k] for k in _owners(arguments, arguments.arrays))
    why = next((error for error in errors if "keys" in error), [*errors, "none is given"][0])
    raise ValueError(
        f"cannot tell which argument each gradient is for: {why}. "
        f"The arguments that can have one are: {names or 'none'}. Return one gradient, a tuple of "
        "them in that order, or a dict by name; or choose, as in "
        "gradcheck(f, X, w, grad=df, argnums=1)"
    )


def misreading(arguments: Arguments, result: Any, nothing_else: bool = False) -> TypeError | None:
    """An error if f, given with no keyword, seems to return a gradient or a cache as well.

    Read as one more output, a wrong gradient would pass. A container may well hold outputs, so it
    counts as a cache only if it has an argument in it, or if there is `nothing_else` to check.
    """
    if isinstance(result, dict):  # such as {"loss": ..., "grad": ...}
        named = [key for key in result if re.match("d_?[A-Z]|d_?[a-z][0-9]?$|.*grad", str(key))]
        result = [result[key] for key in sorted(result, key=named.__contains__)] if named else ()
    if not (isinstance(result, tuple | list) and len(result) > 1) or not is_container(result):
        return None
    given = list(arguments.arrays.values())
    for value, rest in ((result[0], result[1:]), (result[-1], result[:-1])):
        is_scalar = [on_host(leaf).size for leaf in leaves(value)] == [1]
        if is_scalar and any(on_host(x).size == y.size for x in leaves(rest) for y in given):
            return TypeError(
                "f seems to return a value and its gradient. To check that gradient, return "
                "(value, gradient) and call gradcheck(f, ..., grad=True). If they are separate "
                "outputs, return them in a dict under other keys"
            )
    kept = leaves(result[-1]) if is_container(result[-1]) else []
    if kept and (nothing_else or any(np.array_equal(on_host(x), y) for x in kept for y in given)):
        return TypeError(
            "f seems to return (out, cache). To check the backward pass that takes this cache, "
            "call gradcheck(f, ..., backward=backward). If they are outputs, return them in a dict"
        )
    return None


def _readings(arguments: Arguments, result: Any) -> Iterator[Reading]:
    args, chosen = arguments.args, arguments.chosen
    starts = [0, *itertools.accumulate(len(leaves(arg)) for arg in args)]

    def one_each(numbers: Sequence[int]) -> Reading:
        def read(result: Any) -> Parts:
            pairs = zip(numbers, result, strict=True)
            return {i: g for k, part in pairs for i, g in _matched(args[k], part, starts[k])}

        return read

    def whole(k: int) -> Reading:
        return lambda result: dict(_matched(args[k], result, starts[k]))

    floats = _owners(arguments, arguments.floats)
    several = isinstance(result, tuple | list)
    if several and len(result) == len(args) > 1 and chosen is None:
        yield one_each(range(len(args)))
    for numbers in [chosen] if chosen else [floats, _owners(arguments, arguments.arrays)]:
        if several:
            choices = itertools.combinations(numbers, len(result))
            yield from map(one_each, itertools.islice(choices, 50))
        yield from map(whole, numbers)
    if isinstance(result, dict):
        by_name = dict(zip(arguments.parameters, args, strict=True))
        yield lambda result: dict(_matched(by_name, result, 0))


def _owners(arguments: Arguments, positions: Iterable[int]) -> list[int]:
    return sorted({arguments.owners[i] for i in positions})


def _matched(like: Any, tree: Any, start: int) -> Iterator[tuple[int, Any]]:
    """Each part of a gradient, with the position of the leaf of `like` that it stands for."""
    if tree is None or like is None:
        return
    if not is_container(like):
        if isinstance(tree, dict) or (isinstance(tree, tuple) and any(map(_is_array, tree))):
            raise ValueError(f"{len(tree)} gradients were returned")
        yield start, tree
        return
    if not (is_container(tree) or isinstance(tree, list) or getattr(tree, "ndim", 0) == 1):
        raise ValueError(f"one array was returned for a {type(like).__name__} of arrays")
    wanted, given = children(like), children(tree if is_container(tree) else tuple(tree))
    if isinstance(tree, dict):
        given = _by_key(wanted, given)
    elif len(given) == len(wanted):
        given = dict(zip(wanted, given.values(), strict=True))
    else:
        raise ValueError(f"{len(given)} gradients were returned for {len(wanted)} arrays")
    for key, child in wanted.items():
        yield from _matched(child, given.get(key), start)
        start += len(leaves(child))


def _is_array(part: Any) -> bool:
    return part is None or is_container(part) or bool(getattr(part, "ndim", 0))


def _by_key(wanted: dict[Any, Any], given: dict[Any, Any]) -> dict[Any, Any]:
    """Gradients under their arguments' keys. Those of inner values, such as dZ1, are dropped."""
    found, unknown = {}, []
    for key, part in given.items():
        names = [key, *(re.sub(form, "", str(key)) for form in _GRADIENT_KEYS)]
        if known := [name for name in names if name in wanted]:
            found[known[0]] = part
        else:
            unknown.append(key)
    # A key that is misspelt must not leave its argument unchecked.
    missing = {str(key).lower() for key in wanted if key not in found}
    typos = [key for key in unknown if {str(key).lower(), str(key).lower()[1:]} & missing]
    if typos or not found:
        raise ValueError(f"the keys {typos or unknown} are not among {list(wanted)}")
    return found
