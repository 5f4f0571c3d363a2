"""Work out which argument each hand-written gradient is for."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...core.containers import Path, children, is_container, leaves
from .arguments import Arguments
from .values import on_host

Fits = Callable[[Any, int], bool]  # whether a gradient has the shape that a leaf calls for
_MARKS = ("", "^d", "^(d|grad)_|_grad$", "^grad")


def reading_of(arguments: Arguments, result: Any, fits: Fits) -> Callable[[Any], dict[int, Any]]:
    """A function that shares out such a result: a gradient for each position of a leaf."""
    # Three numbers may be the gradient of one array, or those of three numbers.
    views: list[Callable[[Any], Any]] = [lambda result: result, np.array, tuple]
    for view in [*views, views[0]]:  # if none fits, the result as it is has a wrong shape
        with contextlib.suppress(TypeError, ValueError):
            paths = _assigned(arguments, parts := dict(_parts(view(result))), fits)
            if paths and all(fits(parts[path], i) for i, path in paths.items()):
                break
    if not paths:
        raise ValueError(
            "cannot tell which argument each gradient is for. Return one gradient, a tuple of them "
            f"in order, or a dict with keys among {arguments.names}; or choose with argnums="
        )

    def read(result: Any) -> dict[int, Any]:
        parts = dict(_parts(view(result)))
        return {i: parts[path] for i, path in paths.items()}

    return read


def _parts(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf with its path. None counts as one."""
    if tree is None or not is_container(tree):
        yield path, tree
    for key, child in children(tree).items() if is_container(tree) else ():
        yield from _parts(child, (*path, key))


def _assigned(arguments: Arguments, parts: dict[Path, Any], fits: Fits) -> dict[int, Path]:
    """A gradient with a key goes by that. Any other goes to the next leaf of its shape."""
    numbers, owners = arguments.chosen or range(len(arguments.args)), arguments.owners
    ahead = [i for k in numbers for i, owner in enumerate(owners) if owner == k]
    paths: dict[int, Path] = {}
    for path, part in parts.items():
        options = [i for i in ahead if i in arguments.arrays and i not in paths]
        if keys := [(n, key) for n, key in enumerate(path) if isinstance(key, str)]:
            (n, key) = keys[-1]  # one such as dZ, of an inner value, has no leaf
            ends = [(re.sub(mark, "", key), *path[n + 1 :]) for mark in _MARKS]
            options = [i for end in ends for i in options if arguments.paths[i][-len(end) :] == end]
        elif part is None:
            ahead = [i for i in ahead[1:] if len(path) > 1 or owners[i] != owners[ahead[0]]]
        elif not options:
            return {}
        if part is not None and options:
            options.sort(key=lambda i: (not fits(part, i), i not in arguments.floats))
            paths[options[0]] = path
            ahead = ahead if keys else ahead[ahead.index(options[0]) + 1 :]
    return paths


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
                "f seems to return a gradient: use grad=True, or put outputs in a dict"
            )
    kept = leaves(result[-1]) if is_container(result[-1]) else []
    if kept and (nothing_else or any(np.array_equal(on_host(x), y) for x in kept for y in given)):
        return TypeError("f seems to return (out, cache): give backward=, or return a dict")
    return None
