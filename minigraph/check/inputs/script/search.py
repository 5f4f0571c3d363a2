"""Decide which loop of a running script trains the weights.

A snapshot is taken when a loop first begins a pass. When that pass is over, it is studied from
the snapshot, and then the script goes on. So inner loops are studied before the outer ones.
"""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from ...problem import Problem
from ..model.state import State
from ..model.step import names_of
from .loops import Loop
from .passes import Pass

PATIENCE = 2  # seconds for which a loop may run, while a better one might follow


class Found(BaseException):
    """Stops the script, once its training step is known. An `except Exception` lets it by."""


class Watcher:
    """What one loop of the script reports to."""

    def __init__(self, search: "Search", loop: Loop) -> None:
        self.search, self.loop, self.is_on = search, loop, True
        self.first: Pass | None = None  # its first pass, until that has been studied
        self.deadline: float | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if self.first and not self.search.is_studying and not isinstance(error, Found):
            self.first.error = error if isinstance(error, Exception) else None
            self._study(self.first)

    def items(self, data: Iterable[Any]) -> Iterable[Any]:
        """What the loop is to go through. If it may be the training loop, we keep a copy."""
        if self.is_on and not (self.deadline or self.search.is_studying):
            data, self.loop.items = itertools.tee(data)
        return data

    def begin_pass(self, scope: FunctionType) -> None:
        """Take the snapshot, or study the pass that has just ended."""
        if self.search.is_studying:
            return
        if self.deadline:
            if time.monotonic() > self.deadline:
                raise Found
        elif self.first:
            self.first.note_sample()
            self._study(self.first)
        else:
            self.first = Pass(self.loop, scope, self.search.given, self.search.on_run)
            self.search.open.append(self.first)

    def _study(self, first: Pass) -> None:
        self.first, self.is_on = None, self.search.consider(first)
        if not self.is_on:
            self.loop.items = ()  # or the copy would keep every item in memory
        self.deadline = time.monotonic() + PATIENCE


class Search:
    """The state of the search.

    Attributes:
        open: The first passes that have begun and not ended, from the outermost in.
        best: The pass that is the step, unless a better one follows.
    """

    def __init__(self, given: str | None, on_run: Callable[[], None]) -> None:
        self.given, self.on_run, self.is_studying = given, on_run, False
        self.open: list[Pass] = []
        self.best: Pass | None = None
        self._around: list[Pass] = []  # those that were open during the best one
        self.kept = contextlib.ExitStack()  # holds the study of the step, once that is certain
        self._is_kept = False

    def watcher_for(self, loop: Loop) -> Watcher:
        """A new watcher."""
        return Watcher(self, loop)

    def consider(self, new: Pass) -> bool:
        """Study a pass. Stop the script if it is the step, and else say whether it may be."""
        self.open.remove(new)
        self.is_studying = True
        after = State(new.roots + new.first_sample)  # to go on from, if this is not the step
        with contextlib.ExitStack() as stack, contextlib.suppress(Exception):
            stack.enter_context(new.studied())
            if self._only_repeats_best(new):
                raise Found
            if self._is_step(new):
                self.best, self._around = new, list(self.open)
                self.kept, self._is_kept = stack.pop_all(), True
                raise Found
        after.restore()
        self.is_studying = False
        if not new.weights or (self.best and self._is_better(self.best, new)):
            return False
        self.best, self._around = new, list(self.open)
        return True

    @contextlib.contextmanager
    def problem(self) -> Iterator[Problem]:
        """The problem of the best pass."""
        assert self.best
        self.is_studying = True
        with self.kept:
            if not self._is_kept:
                self.kept.enter_context(self.best.studied())
            yield self.best.problem(self._around)

    def _only_repeats_best(self, new: Pass) -> bool:
        """Whether it is a pass over epochs, whose inner loop has the loss and all the weights."""
        best = self.best
        if not (best and best.chosen and new in self._around):
            return False
        return best.chosen.is_sure and names_of(best.weights) == names_of(new.weights)

    def _is_step(self, new: Pass) -> bool:
        """Whether this pass of a loop is surely the training step, so that the search can stop.

        It is if it has a loss, and some weights move along the gradient of that loss. Otherwise an
        inner loop may only go over time steps or layers, where a hidden state can look like a
        weight. So we look for a variable that is older than the pass of the enclosing loop, and
        that is added to (`w -= ...`) or keeps its value, and is not replaced (`h = tanh(...)`).
        """
        if not new.chosen:
            return False
        if new.chosen.evidence:
            return True
        if not self.open:
            return new.chosen.is_sure
        names = new.state.shared_with(self.open[-1].state)
        older = [each for each in new.weights if each.place.name in names]
        lasting = [x for x in map(new.roles.responses.__getitem__, older) if x.lasts]
        return any(new.chosen.is_sure or each.feeds_back for each in lasting)

    def _is_better(self, old: Pass, new: Pass) -> bool:
        """A pass of the loop around another one has the whole step, if it has a loss."""
        if new in self._around and new.chosen:
            return False
        return _merit(old) >= _merit(new)


def _merit(candidate: Pass) -> tuple[bool, bool, int]:
    is_sure = bool(candidate.chosen and candidate.chosen.is_sure)
    return is_sure, bool(candidate.chosen), sum(each.start.size for each in candidate.weights)
