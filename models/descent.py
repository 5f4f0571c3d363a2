"""Minibatch steps of SGD or Adam."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse

import minigraph as mg

from .problem import REACHED_MAX_ITER, FitProblem, Params, Trajectory
from .samples import Array, Moments, dense

STEPS_OF_A_FIT = 10_000  # after `fit`, `partial_fit` steps as gently as after this many steps


@dataclass(frozen=True)
class History:
    """What `partial_fit` needs to know of the data and the steps that came before."""

    x_moments: Moments
    y_moments: Moments | None
    steps: int
    optimizer_state: dict[str, Any] = field(default_factory=dict)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        """Version 0.1.0 pickled the whole optimiser."""
        vars(self).update({"optimizer_state": {}} | stored)
        if optimizer := vars(self).pop("optimizer", None):
            vars(self)["optimizer_state"] = optimizer.state.get(optimizer.variables[0], {})


def standardising(moments: Moments, ridge: float) -> Array:
    """What to multiply each column by. For a constant one, that is a guess."""
    scales = np.sqrt(moments.spread**2 + ridge)
    return 1 / np.where(moments.spread > 0, scales, np.maximum(abs(moments.mean), 1))


def row_square(problem: FitProblem) -> float:
    """The mean squared length of a standardised row: the number of columns, less rare ones."""
    return max(1.0, float(problem.x_moments.variance @ np.square(problem.basis, dtype=np.float64)))


def sgd_rate(problem: FitProblem, rows: Array, curvature: float, l2: float) -> float:
    """A rate that is stable along the most curved direction of this minibatch."""
    scaled = problem.batch(rows)[0] * problem.basis
    gram = dense(scaled @ scaled.T)
    if not problem.centres_rows:
        centre = problem.centre * problem.basis
        products = scaled @ centre - centre @ centre / 2
        gram -= products + products[:, None]
    sharpest = 1 + max(np.linalg.eigvalsh(gram)[-1], row_square(problem)) / len(rows)
    penalty = l2 * max(float(problem.basis.max()) ** 2, len(problem.shapes) > 2)
    return float(1 / (2 * (math.sqrt(curvature) * sharpest + penalty)))


def resumed(problem: FitProblem, params: Params, past: Moments, ridge: float) -> Array:
    """The point of a stream's present weights, in coordinates that a new chunk has just moved."""
    point, chunk = problem.point_of(params), problem.samples
    if len(chunk) < min(8, past.count):
        return point
    # A slope learned on a sliver of a column's range is mostly noise. That shows when most
    # of a chunk lies far outside it, which a few outliers cannot bring about.
    scales, some = 4 / standardising(past, ridge), chunk.X[chunk.some]
    outside = np.ones(len(scales), bool)
    if issparse(some):  # where most entries are absent, they are zeros
        is_full = np.bincount(some.indices, minlength=len(scales)) > some.shape[0] // 2
        outside = is_full | (abs(past.mean) > scales)
    far = abs(dense(some[:, outside]) - past.mean[outside]) > scales[outside]
    outside[outside] = far.mean(axis=0) > 0.5
    if not outside.any():
        return point
    W, b, *rest = params
    kept = (W.T * np.where(outside, np.minimum(1, scales * problem.basis), 1)).T
    shrunk = problem.point_of([kept, b + past.mean @ (W - kept), *rest])
    return min(point, shrunk, key=lambda start: problem.on_rows(start, chunk.some)[0])


@dataclass
class Descent:
    """Minibatch steps. The optimiser's one variable is the solver's whole point."""

    problem: FitProblem
    optimizer: mg.SGD | mg.Adam
    batch_size: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        (self.variable,) = self.optimizer.variables
        self.rate = self.optimizer.lr
        self.steps_per_epoch = math.ceil(len(self.problem.samples) / self.batch_size)

    def run(self, trajectory: Trajectory, max_iter: int, tol: float) -> str | None:
        """Each time the loss levels off, cut the rate to a third. The fourth time, stop."""
        first = self._loss_on()
        patience = max(3, math.ceil(30 / self.steps_per_epoch))
        warm_up = 300 / self.steps_per_epoch  # a network may sit on a saddle before it learns
        best, waited, cuts = first, 0, 0
        while cuts < 4 and (done := len(trajectory.losses)) < max_iter:
            # Towards max_iter the rate is cut anyway, so that the last steps add little noise.
            final_cuts = (done >= 0.6 * max_iter) + (done >= 0.85 * max_iter)
            self.optimizer.lr = self.rate / 3 ** max(cuts, final_cuts)
            loss = self.epoch()
            self._refuse_divergence(first, loss, limit=100 * max(first, self.problem.unit))
            trajectory.reach(self.variable.value, loss)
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

    def once(self, trajectory: Trajectory, retries: int) -> None:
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
            return self.once(trajectory, retries - 1)
        self._refuse_divergence(before, after, limit)
        trajectory.reach(self.variable.value, loss)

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
