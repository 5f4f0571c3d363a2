"""Prove a fix by running it: the loss is as it was, and every gradient is right at two points."""

import contextlib
import ctypes
import re
import threading
import time
import timeit
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...core import Array
from ..numeric import examine
from ..record.loss import followed
from ..record.truths import Truths
from .judge import Judge
from .statements import Fix, Statement

MOST_RUNS = 3000  # of the backward pass. This count is what bounds a small problem.
MOST_SECONDS, RIVAL_SECONDS = 30, 3
LEAST_RUNS = 200  # a large problem gets the time for so many, even if that is longer


class Exhausted(BaseException):
    """The search has done as much as it may. No `except Exception` in user code catches this."""


@contextlib.contextmanager
def watchdog(seconds: float) -> Iterator[None]:
    """End the block quietly when the search is exhausted, even if one edit would run for hours."""
    thread, error = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Exhausted)
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(2 * seconds, interrupt, (thread, error))
    with contextlib.suppress(Exhausted), contextlib.ExitStack() as stack:
        with contextlib.suppress(RuntimeError):  # a browser's Python has no threads
            timer.start()
            stack.callback(timer.join)
            stack.callback(timer.cancel)
        yield


class Prover:
    """Two judges, the record of the forward pass if there is one, and what is left to spend."""

    def __init__(self, judges: list[Judge]) -> None:
        self.judge, self.second = judges  # the second only confirms what the first accepts
        self.program, self.problem = self.judge.program, self.judge.problem
        self.state, self.truths = self.program.snapshot(), None
        with contextlib.suppress(Exception):  # the code computes out of our sight
            self.truths = _recorded(self.judge)
        one_run = timeit.timeit(self.state(self.judge.claim), number=1)  # with the restoring
        self.seconds = max(MOST_SECONDS, LEAST_RUNS * one_run)
        self._runs, self._deadline = 0, time.monotonic() + self.seconds

    def spend(self) -> None:
        """Count one run."""
        self._runs += 1
        if self._runs > MOST_RUNS or time.monotonic() > self._deadline:
            raise Exhausted

    def hurry(self) -> None:
        """There is a fix, so leave only a little time to find a better one."""
        self._deadline = min(self._deadline, time.monotonic() + RIVAL_SECONDS)

    @contextlib.contextmanager
    def applying(self, fixes: Sequence[Fix]) -> Iterator[None]:
        """Until the block ends, the code runs with some fixes. Then all that they did is undone."""
        edits = {path: new for fix in fixes for path, new in fix.statement.edits(fix.text).items()}
        with self.state, self.program.editing(edits):
            yield

    def right_with(self, fixes: Sequence[Fix], wrong: Array) -> Array:
        """Which arrays are right with some fixes. None counts unless a `wrong` one is mended."""
        with contextlib.suppress(Exception), self.applying(fixes):
            right = self.right(wrong)
            is_better = right @ wrong or right.all()
            if is_better and not self.program.forgiven:
                return right & (self.judge.has_same_loss() and self.second.has_same_loss())
        return wrong & False

    def right(self, wanted: Array = True) -> Array:
        """Which arrays are right at both points. One is enough if none of those `wanted` is."""
        first, second = self.judge, self.second
        claim = first.claim()
        factor = first.factor(claim)
        right = first.right(claim / factor)
        return right & second.right(second.claim() / factor) if np.any(right & wanted) else right

    def is_inexact(self, fix: Fix) -> bool:
        """Whether a fix leaves a factor, or lacks a tiny term, in code whose rate is known."""
        if not self.problem.rate:
            return False
        judge = self.judge
        with self.applying([fix]):
            return not judge.right(judge.claim() * self.problem.factor, judge.resolution).all()

    def passes_with(self, fixes: Sequence[Fix]) -> bool:
        """Whether the full check finds no mistake with some fixes."""

        def vjp(arrays: Sequence[Array], upstreams: Sequence[Array]) -> list[Array]:
            return [part / factor for part in self.problem.vjp(arrays, upstreams)]

        with contextlib.suppress(Exception), self.applying(fixes):
            factor = abs(self.judge.factor(self.judge.claim()))
            return examine(replace(self.problem, vjp=vjp)).verdict != "fail"
        return False

    def negated_loss(self) -> list[Fix]:
        """If the whole gradient has the wrong sign, and so has the loss, the minus belongs there.

        A loss is seldom below zero, and it curves upwards.
        """
        judge = self.judge
        is_concave = judge.value(1.01 * judge.x) + judge.value(0.99 * judge.x) < 2 * judge.loss
        if not (judge.loss < 0 and is_concave and judge.right(-judge.claim()).all()):
            return []
        ran = self.program.results(self.program.expressions, judge.claim, lambda _, x: x)
        for site in (x for x, values in ran.items() if np.array_equal(values[-1], judge.loss)):
            statement = Statement(site)
            value = statement.text_of(site.node)
            fixes = [Fix(statement, f"{statement.before}-({value}){statement.after}").tidied()]
            if not re.search("(?i)object|reward|lik", site.name) and self.passes_with(fixes):
                return fixes
        return []


def _recorded(judge: Judge) -> Truths | None:
    """The record of the forward pass, if its gradient is the measured one."""
    recorder, outputs = followed(judge.problem, judge.x)
    pairs = zip(outputs, judge.upstreams, strict=True)
    seeds = {node: np.reshape(upstream, node.shape) for node, upstream in pairs}
    truths = Truths(seeds, recorder.weights)
    return truths if judge.right(judge.directions.along(lambda _: truths.gradient)).all() else None
