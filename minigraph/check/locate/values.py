"""A value in the record of a run, with the operation that gave it."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core import Array

Statement = tuple[str, int, int]
"""A file, the first line of a statement in it, and the line of the loop around that, or 0."""

_SUMS = (operator.add, operator.iadd, operator.sub, operator.isub)


class TooLong(BaseException):
    """The search has done as much as it may. No `except Exception` in user code catches this."""


@dataclass(eq=False)
class Value:
    """A number or an array, as it was at one moment of a run.

    Attributes:
        time: Its position in the record.
        statement: The statement that gave it.
        callers: The statements that were waiting for that one, the outermost first.
        text: The expression that gave it.
        data: The object, or a copy of it.
        function: The library's function that gave it. None if it was there before the run.
        arguments: The positional and keyword arguments, with a value where each number goes.
        edits: The position of the input that the function edits in place, if any.
        pick: Which of the numbers that the function returns it is.
        name: What its statement calls it. Empty for a part of an expression.
        role: For a value with a name: "computed" by its statement, or else another value under a
            new name: an "argument", a call's "result", or a "copy" as in `dx = dy`.
    """

    time: int
    statement: Statement
    callers: tuple[Statement, ...]
    text: str
    data: Any
    function: Any = None
    arguments: Any = ()
    edits: int | None = None
    pick: int = 0
    name: str = ""
    role: str = ""

    @cached_property
    def inputs(self) -> list[Value]:
        """The values that it was computed from."""
        return [each for each in leaves(self.arguments) if isinstance(each, Value)]

    @property
    def array(self) -> Array:
        """Its numbers."""
        return np.asarray(self.data)

    @property
    def origin(self) -> Value:
        """The value under its first name."""
        return self.inputs[0].origin if self.function is same else self

    @property
    def place(self) -> tuple[Any, ...]:
        """What it shares with the values that the same code gives in other passes of a loop."""
        return self.statement, self.text, self.callers

    @property
    def is_sum(self) -> bool:
        """Whether it adds to what was there, or edits that in place."""
        return self.function in _SUMS or self.edits is not None

    @property
    def is_unchanged(self) -> bool:
        """Whether it has the same numbers as a variable that it reads."""
        return any(np.array_equal(self.array, each.array) for each in self.inputs if each.name)

    def like(self, array: Array) -> Any:
        """Other entries in its place. A matrix stays one, since its operators differ."""
        return np.array(array).view(np.matrix if type(self.data) is np.matrix else np.ndarray)[()]

    def compute(self, operands: Iterable[Any], function: Any = None) -> Any:
        """Do its operation, or another in its place, on other numbers. They stay as they are."""
        edits = None if function else self.edits
        given = [copy.copy(x) if k == edits else x for k, x in enumerate(operands)]
        supply = iter(given)
        args, keywords = mapped(self.arguments, lambda x: next(supply) if type(x) is Value else x)
        result = (function or self.function)(*args, **keywords)
        return leaves(result)[self.pick] if edits is None else given[edits]


def same(value: Any) -> Any:
    """The function of a value that is another one under a new name."""
    return value


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    """The same tuples, lists and dicts, with everything in them changed."""
    if type(tree) is dict:
        return {key: mapped(part, change) for key, part in tree.items()}
    if type(tree) in (tuple, list):
        return type(tree)([mapped(part, change) for part in tree])
    return change(tree)


def leaves(tree: Any) -> list[Any]:
    """Everything in some tuples, lists and dicts. Unlike the core's, it opens a list of floats."""
    found: list[Any] = []
    mapped(tuple(tree) if isinstance(tree, tuple) else tree, found.append)
    return found


def ancestors(values: Iterable[Value], stop: Callable[[Value], Any] = lambda _: 0) -> list[Value]:
    """Some values and what they were computed from, oldest first, as far back as a `stop`."""
    queue = list(values)
    found = set(queue)
    for value in queue:  # the list grows as we go
        new = set(value.inputs) - found
        found |= new
        queue += [each for each in new if not stop(each)]
    return sorted(found, key=lambda value: value.time)


def descendants(sources: Iterable[Value], among: Iterable[Value]) -> list[Value]:
    """Those of some values, which come oldest first, that were computed from the sources."""
    found, later = set(sources), []
    for value in among:
        if not found.isdisjoint(value.inputs):
            found.add(value)
            later.append(value)
    return later
