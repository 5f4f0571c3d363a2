"""Arguments and results may be tuples, dicts and lists of arrays, nested to any depth."""

from collections.abc import Iterable, Iterator
from numbers import Number
from typing import Any

import numpy as np


def _only_numbers(items: Any) -> bool:
    if isinstance(items, list):
        return all(map(_only_numbers, items))
    return isinstance(items, Number | np.bool_)


def is_container(tree: Any) -> bool:
    """A list of plain numbers, or of such lists, is an array and not a container."""
    if isinstance(tree, list):
        return not (tree and _only_numbers(tree))
    return tree is None or isinstance(tree, tuple | dict)


def leaves(tree: Any) -> list[Any]:
    """Everything that is not a container, in order. None is an empty container."""
    if not is_container(tree):
        return [tree]
    children = tree.values() if isinstance(tree, dict) else tree or ()
    return [leaf for child in children for leaf in leaves(child)]


def rebuild(like: Any, new_leaves: Iterable[Any]) -> Any:
    """A container shaped like `like`, holding new leaves."""
    return _fill(like, iter(new_leaves))


def _fill(like: Any, supply: Iterator[Any]) -> Any:
    if not is_container(like):
        return next(supply)
    if isinstance(like, dict):
        return {key: _fill(child, supply) for key, child in like.items()}
    return None if like is None else sequence_like(like, [_fill(child, supply) for child in like])


def sequence_like(like: Any, items: list[Any]) -> Any:
    """The items as a list, a tuple or a named tuple: whichever `like` is."""
    return like._make(items) if hasattr(like, "_make") else type(like)(items)


def matching_leaves(like: Any, tree: Any, what: str) -> list[Any]:
    """The parts of `tree` that stand where the leaves of `like` do. Dicts match by key."""
    if not is_container(like):
        return [tree]
    if like is None:
        return []
    if isinstance(like, dict):
        if not isinstance(tree, dict) or like.keys() != tree.keys():
            raise ValueError(f"{what} must be a dict with the keys {list(like)}")
        pairs = [(like[key], tree[key]) for key in like]
    elif isinstance(tree, tuple | list) and len(tree) == len(like):
        pairs = list(zip(like, tree, strict=True))
    else:
        raise ValueError(f"{what} must be a tuple or a list of length {len(like)}")
    return [leaf for pair in pairs for leaf in matching_leaves(*pair, what)]
