"""Minibatch steps of SGD or Adam."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import minigraph as mg

from .problem import REACHED_MAX_ITER, Problem, Progress
from .samples import Moments

STEPS_OF_A_FIT = 10_000  # after `fit`, `partial_fit` steps as gently as after this many steps


@dataclass(frozen=True)
class History:
    """What `partial_fit` needs to know of the data and the steps that came before."""

    x_moments: Moments
    y_moments: Moments | None
    steps: int
    optimizer_state: dict[str, Any] = field(default_factory=dict)


@dataclass
class Descent:
    """Minibatch steps. The optimiser's one variable is the solver's whole point."""

    problem: Problem
    optimizer: mg.SGD | mg.Adam
    batch_size: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        (self.variable,) = self.optimizer.variables
        self.rate = self.optimizer.lr
        self.steps_per_epoch = math.ceil(len(self.problem.samples) / self.batch_size)

    def run(self, progress: Progress, max_iter: int, tol: float) -> str | None:
        """Each time the loss levels off, cut the rate to a third. The fourth time, stop."""
        first = self._loss_on()
        patience = max(3, math.ceil(30 / self.steps_per_epoch))
        warm_up = 300 / self.steps_per_epoch  # a network may sit on a saddle before it learns
        best, waited, cuts = first, 0, 0
        while cuts < 4 and (done := len(progress.losses)) < max_iter:
            # Towards max_iter the rate is cut anyway, so that the last steps add little noise.
            final_cuts = (done >= 0.6 * max_iter) + (done >= 0.85 * max_iter)
            self.optimizer.lr = self.rate / 3 ** max(cuts, final_cuts)
            loss = self.epoch()
            self._refuse_divergence(first, loss, limit=100 * max(first, self.problem.unit))
            progress.reach(self.variable.value, loss)
            # Noisy steps reach half the digits that exact ones do, hence the square root.
            if loss < best - math.sqrt(tol * first * best):
                best, waited = loss, 0
            elif (waited := waited + 1) >= patience and done >= warm_up:
                waited, cuts = 0, cuts + 1
        last = self._loss_on()
        self._refuse_divergence(first, last, limit=1.5 * first + self.problem.unit)
        if last > 1.05 * first:
            return f"the objective rose from {first:.3g} to {last:.3g}; pass a smaller lr"
        if cuts or waited >= patience:
            return None
        return REACHED_MAX_ITER.format(max_iter)

    def once(self, progress: Progress, retries: int) -> None:
        """Go through the data one time, as `partial_fit` does; if that diverges, more gently."""
        start = copy.deepcopy(self.optimizer) if retries else None
        first_batch = slice(self.batch_size)
        before = self.problem.on_rows(self.variable.value, first_batch)[0]
        loss = self.epoch()
        after = self._loss_on(first_batch)
        limit = max(2 * before, 100 * self.problem.unit)
        if start and not after <= limit:
            start.lr /= 4
            self.optimizer = start
            self.__post_init__()
            return self.once(progress, retries - 1)
        self._refuse_divergence(before, after, limit)
        progress.reach(self.variable.value, loss)

    def epoch(self) -> float:
        """One step for each minibatch of the shuffled rows. Return their mean loss."""
        order, total = self.rng.permutation(len(self.problem.samples)), 0.0
        with np.errstate(all="ignore"):  # the error that follows an overflow says more
            # Batches of even size: a last one of a few rows would end the epoch on a noisy step.
            for rows in np.array_split(order, self.steps_per_epoch):
                if self._has_blown_up():
                    return math.inf
                loss, self.variable.grad = self.problem.on_rows(self.variable.value, rows)
                total += loss * len(rows)
                self.optimizer.step()
        return total / len(order)

    def _loss_on(self, rows: slice | None = None) -> float:
        if self._has_blown_up():
            return math.inf
        point = self.variable.value
        return (self.problem.on_rows(point, rows) if rows else self.problem.on_all(point))[0]

    @np.errstate(all="ignore")
    def _has_blown_up(self) -> bool:
        """Whether the graph could overflow on these weights, and warn of that at every step."""
        point = self.variable.value
        limit = np.finfo(point.dtype).max ** (1 / len(self.problem.shapes)) / 1e3
        return not math.sqrt(point @ point) < max(limit, 1e4)

    def _refuse_divergence(self, before: float, after: float, limit: float) -> None:
        if not after <= limit:  # NaN too
            raise ValueError(
                f"training diverged: the objective went from {before:.3g} to {after:.3g} at a "
                f"learning rate of {self.rate:.3g}. Pass a smaller lr"
            )
