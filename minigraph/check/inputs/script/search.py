"""Find the training step of a running script: the innermost loop whose pass trains the weights."""

import contextlib
from collections import Counter
from types import FunctionType

import numpy as np

from ..model.variables import Variable, in_float64
from .loops import Loop
from .passes import Pass


class Found(BaseException):
    """Stops the script, once its training step is known. An `except Exception` lets it by."""


class Search:
    """The hook that each pass of a loop calls first. It is false while a pass is being studied.

    Attributes:
        best: The pass that is the step, unless that of a loop around it proves to be.
        patience: How many passes of its loop to wait for that.
        depth: The number of passes that are being tried, one inside another.
    """

    def __init__(self, given: str | None) -> None:
        self.given, self.loops, self.passes = given, list[Loop](), Counter[Loop]()
        self.is_on, self.patience, self.depth = True, 0, 0
        self.best: Pass | None = None

    def __bool__(self) -> bool:
        return self.is_on

    def __call__(self, number: int, scope: FunctionType) -> None:
        """Try a loop's first pass, and then put everything back."""
        loop = self.loops[number]
        self.passes[loop] += 1
        if self.best and self.passes[self.best.loop] > self.patience * (20 if self.depth else 1):
            raise Found
        if self.passes[loop] == 1:
            self.depth += 1
            with contextlib.suppress(Exception):  # the real pass raises the script's own errors too
                self._try(Pass(loop, scope, self.given))
            self.is_on, self.depth = True, self.depth - 1

    def _try(self, new: Pass) -> None:
        earlier = self.best
        with new.state:
            moved = new.moved()  # the loops inside it have their turn now
            inner = None if self.best is earlier else self.best
            if inner and inner.is_plain and _values(inner.weights) <= _values(moved):
                raise Found  # the inner loop's weights last from one outer pass to the next
            self.is_on = False
            new.state.restore()
            if not (moved and in_float64(new.state, lambda _: new.study()).weights):
                return
        # A loop of updates has no feedback, and makes at most one pass for each weight.
        is_step = inner and (inner.feedback or self.passes[inner.loop] > new.size)
        if inner and is_step and _values(inner.weights) >= _values(new.weights):
            raise Found
        if not (old := self.best) or (bool(new.loss), new.size) >= (bool(old.loss), old.size):
            self.best, self.patience = new, int(np.clip(1e6 / new.size, 200, 5000))
        if new.loss and new.is_plain:
            raise Found


def _values(variables: list[Variable]) -> set[bytes]:
    """Two passes know the same weights only by their values, which are the same at the start."""
    return {each.start.astype(float).tobytes() for each in variables}
