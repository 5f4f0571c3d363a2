"""Keep every number that instrumented code computes.

A number is known by the identity of its object, so it is followed through any list, dict or
attribute. An edit in place makes a new value, which each view of that memory then sees.
"""

import copy
import functools
import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...core import Array
from .values import Statement, TooLong, Value, leaves, mapped, same

MOST_VALUES = 100_000
MOST_ENTRIES = 50_000_000
LARGE = 2_000_000  # entries, from which an array that the run was given is not copied

_NUMERIC = re.compile(r"(numpy|scipy|pandas|sklearn|math|statistics|copy)\.(?!.*(random|_like$))")


class Recorder:
    """The values of a run, oldest first, as instrumented code reports them."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self._on, self._entries, self._callers = False, 0, tuple[Statement, ...]()
        # By id: an object, which keeps its id in use; its value; and how many edits that includes.
        self._known: dict[int, tuple[Any, Value, int]] = {}
        self._edits: dict[int, list[tuple[Array, Value]]] = defaultdict(list)  # of each memory

    def record(self, run: Callable[[], Any]) -> list[Value]:
        """The values so far. A closure that the run leaves behind then records no more."""
        self._on, self._known, self._edits = True, {}, defaultdict(list)
        try:
            run()
        finally:
            self._on = False
        return list(self.values)

    def name(self, at: Statement, name: str, role: str, thing: Any) -> Any:
        """Name a value. One that has a name already becomes a new object, to tell them apart."""
        if not (self._on and _is_number(thing)) or (role == "argument" and not self._callers):
            return thing
        value = self._value_of(at, thing)
        at = self._callers[-1] if role == "argument" else at  # the caller has chosen it
        if value.name or value.statement != at or not value.function or role == "argument":
            thing = thing.view() if isinstance(thing, np.ndarray) else thing * 1
            value = self._keep(thing, self._new(at, name, value.data, same, ((value,), {})))
        value.name, value.role = name, role if value.function is same else "computed"
        return thing

    def rows(self, at: Statement, thing: Any) -> Any:
        """What to loop over, so that each entry of an array is known to come from it."""
        if self._on and isinstance(thing, np.ndarray) and len(thing) < 5000:
            return [self.call(at, "", "getitem", thing, k) for k in range(len(thing))]
        return thing

    def target(self, at: Statement, text: str, thing: Any) -> Any:
        """What to assign an item to, so that an edit of an array is recorded."""
        edit = functools.partial(self.call, at, text, "setitem", thing)
        return _Target(edit) if isinstance(thing, np.ndarray) else thing

    def call(self, at: Statement, text: str, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Call a function, or the operator with that name."""
        if isinstance(function, str):
            operands = args[: 1 if function.endswith("item") else 2]
            is_numeric = any(_is_number(x) or x is np.c_ or x is np.r_ for x in operands)
            function = getattr(operator, function, getattr)
        else:
            is_numeric = _is_numeric(function)
        if self._on and is_numeric:
            return self._operation(at, text, function, args, keywords)
        if function in (zip, enumerate, reversed, map, list, tuple, max, min):
            args = tuple(self.rows(at, each) for each in args)
        outer, self._callers = self._callers, (*self._callers, at)
        try:
            return function(*args, **keywords)
        finally:
            self._callers = outer

    def _operation(self, at: Statement, text: str, function: Any, args: Any, keywords: Any) -> Any:
        if function in (sum, math.fsum, math.prod) and isinstance(args[0], Iterator):
            args = (list(args[0]), *args[1:])
        if _is_number(receiver := getattr(function, "__self__", None)):
            function, args = functools.partial(_method, function.__name__), (receiver, *args)
        operands = list(filter(_is_number, leaves((args, keywords))))
        given = mapped((args, keywords), lambda x: self._value_of(at, x) if _is_number(x) else x)
        result = function(*args, **keywords)
        k = len(operands) - 1 if "out" in keywords else 0
        if operands and _has_edited(function, result, operands[k], self._value_of(at, operands[k])):
            value = self._new(at, text, copy.copy(operands[k]), function, given, k)
            if result is None:
                value.name, value.role = value.inputs[k].name or text, "computed"
            self._edits[_memory(operands[k])].append((operands[k], value))
            self._keep(operands[k], value)
        for k, leaf in enumerate(leaves(result)):
            if _is_number(leaf) and id(leaf) not in self._known:
                self._keep(leaf, self._new(at, text, copy.copy(leaf), function, given, None, k))
        return result

    def _value_of(self, at: Statement, thing: Any) -> Value:
        """The value that an object holds now, after any edits through other views of it."""
        if id(thing) not in self._known:
            data = thing if np.size(thing) > LARGE else copy.copy(thing)
            return self._keep(thing, self._new(at, "", data))
        _, value, seen = self._known[id(thing)]
        for view, edit in self._edits.get(_memory(thing), [])[seen:]:
            if view.__array_interface__ == thing.__array_interface__:
                value = edit
            elif np.shares_memory(view, thing):
                _, here, there = np.intersect1d(_addresses(thing), _addresses(view), False, True)
                given = (value, edit, here, there)
                value = self._new(edit.statement, "", None, _overlay, (given, {}), 0)
                value.data = value.compute(each.data for each in value.inputs)
        if value.statement != at and value.inputs and value.text and not value.name:
            value.name, value.role = value.text, "computed"  # it came in a list, or as an argument
        return self._keep(thing, value)

    def _keep(self, thing: Any, value: Value) -> Value:
        self._known[id(thing)] = (thing, value, len(self._edits.get(_memory(thing), ())))
        return value

    def _new(self, at: Statement, text: str, data: Any, *operation: Any) -> Value:
        value = Value(len(self.values), at, self._callers, text, data, *operation)
        self.values.append(value)
        self._entries += 0 if value.function in (None, same) else np.size(data)
        if len(self.values) > MOST_VALUES or self._entries > MOST_ENTRIES:
            raise TooLong
        return value


class _Target(functools.partial[Any]):
    """Stands for an array on the left of `array[index] = value`."""

    __setitem__ = functools.partial.__call__


def _is_number(thing: Any) -> bool:
    if isinstance(thing, np.ndarray) or hasattr(type(thing), "iloc"):
        return bool(np.asarray(thing).dtype.kind in "fiub" and thing.size)
    return isinstance(thing, float | np.floating)


def _is_numeric(function: Any) -> bool:
    """Whether it is a library's function of numbers, which can be called again with others."""
    owner = getattr(function, "__self__", function)
    if _is_number(owner) or isinstance(owner, np.ufunc | np.vectorize):
        return True
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__name__', '')}"
    return function in (abs, float, pow, round, sum) or bool(_NUMERIC.match(name))


def _has_edited(function: Any, result: Any, operand: Any, before: Value) -> bool:
    """Whether a call worked in place. `a[i] = x` and `a += x` count even if they change nothing."""
    if (result is not None and result is not operand) or not isinstance(operand, np.ndarray):
        return False
    is_operator = getattr(function, "__module__", None) == operator.iadd.__module__
    return is_operator or not np.array_equal(operand, before.array)


def _method(name: str, receiver: Any, /, *args: Any, **keywords: Any) -> Any:
    return getattr(receiver, name)(*args, **keywords)


def _memory(thing: Any) -> int:
    """The same for all the views of an array."""
    base = thing.base if isinstance(thing, np.ndarray) else None
    return _memory(base) if isinstance(base, np.ndarray) else id(thing)


def _addresses(array: Array) -> Array:
    offsets = np.tensordot(np.array(array.strides, np.int64), np.indices(array.shape), 1)
    return offsets.ravel() + array.ctypes.data


def _overlay(array: Array, edit: Array, here: Array, there: Array) -> None:
    array.flat[here] = np.ravel(edit)[there]
