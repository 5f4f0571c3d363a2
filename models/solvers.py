"""The two ways down: L-BFGS on all the data, and minibatch steps of SGD or Adam."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize

import minigraph as mg

from .problem import Problem
from .samples import Array

OUT_OF_TIME = "it was still improving when it reached max_iter={}; raise max_iter"


@dataclass
class Trail:
    """How far a solver has got. It is what remains after Ctrl-C."""

    problem: Problem
    point: Array
    show: Callable[[float], None]
    losses: list[float] = field(default_factory=list)

    def reach(self, point: Array, loss: float) -> None:
        """Record one finished iteration."""
        self.point = point
        self.losses.append(loss)
        self.show(loss)

    def move_to(self, problem: Problem) -> None:
        """Go on from the origin of another problem."""
        self.problem, self.point = problem, np.zeros(problem.ends[-1])


@dataclass
class Lbfgs:
    """SciPy's L-BFGS, with steps sized so that the objective curves alike in every direction."""

    l2: float
    curvature: float  # the loss's second derivative in the scores, as far as we can tell
    flattens: bool  # whether that falls with the loss, as it does while classes are pulled apart

    def run(self, trail: Trail, max_iter: int, tol: float) -> str | None:
        """Return why it stopped short, or None if it converged."""
        while True:
            steepness = self._minimize(trail, max_iter - len(trail.losses), tol)
            if _converged(trail.losses, steepness, tol):
                return None
            if len(trail.losses) == max_iter:
                return OUT_OF_TIME.format(max_iter)
            if not self._has_flattened(trail):
                break
            self.curvature = trail.losses[-1] / 20
        # No step lowered the objective. On all but level ground, that is just its rounding.
        if steepness < 10 * math.sqrt(np.finfo(trail.problem.dtype).eps):
            return None
        if len(trail.problem.shapes) > 2:
            cause = "at the kinks of relu: try solver='adam' or activation='tanh'"
        elif trail.problem.dtype == np.float32:
            cause = "where float32 is too coarse: pass X as float64"
        else:
            cause = "where columns are nearly dependent: drop some, or raise l2"
        return f"no step lowered the objective, although it is not level. That happens {cause}"

    def _minimize(self, trail: Trail, max_iter: int, tol: float) -> float:
        """Go on from the trail's point. Return the length of the slope where this ends."""
        problem, start, steepness = trail.problem, trail.point, math.inf
        steps = 1 / np.sqrt(self.curvature + problem.penalty_curvature(self.l2))

        def evaluate(moved: Array) -> tuple[float, Array]:
            nonlocal steepness
            loss, slope = problem.on_all(start + steps * moved)
            steepness = float(np.linalg.norm(steps * slope))
            return loss / problem.unit, steps * slope

        def after_iteration(intermediate_result: Any) -> None:
            moved, loss = intermediate_result.x, float(intermediate_result.fun)
            trail.reach(start + steps * moved, loss * problem.unit)
            if _converged(trail.losses, steepness, tol) or self._has_flattened(trail):
                raise StopIteration

        limits = {"maxiter": max_iter, "maxfun": 25 * max_iter, "ftol": 0, "gtol": 0}
        result = minimize(
            evaluate,
            np.zeros(len(start)),
            jac=True,
            method="L-BFGS-B",
            callback=after_iteration,
            options={"maxcor": 30, **limits},
        )
        if not trail.losses:  # it began at the optimum
            trail.reach(start, float(result.fun) * problem.unit)
        return float(np.linalg.norm(result.jac))

    def _has_flattened(self, trail: Trail) -> bool:
        """Whether the penalty now outweighs the loss so much more that the steps need resizing."""
        return self.flattens and self.l2 > 0 and 0 < trail.losses[-1] < self.curvature / 4


def _converged(losses: list[float], steepness: float, tol: float) -> bool:
    """Whether the ground is level, or ten iterations together gained next to nothing."""
    return steepness <= tol or (len(losses) > 10 and np.ptp(losses[-11:]) < tol * losses[-1])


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

    def run(self, trail: Trail, max_iter: int, tol: float) -> str | None:
        """Each time the loss levels off, cut the rate to a third. The fourth time, stop."""
        first = self._loss_on()
        patience = max(3, math.ceil(30 / self.steps_per_epoch))
        warm_up = 300 / self.steps_per_epoch  # a network may sit on a saddle before it learns
        best, waited, cuts = first, 0, 0
        while cuts < 4 and (done := len(trail.losses)) < max_iter:
            # Towards max_iter the rate is cut anyway, so that the last steps add little noise.
            landing = (done >= 0.6 * max_iter) + (done >= 0.85 * max_iter)
            self.optimizer.lr = self.rate / 3 ** max(cuts, landing)
            loss = self.epoch()
            self._refuse_divergence(first, loss, limit=100 * max(first, self.problem.unit))
            trail.reach(self.variable.value, loss)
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
        return OUT_OF_TIME.format(max_iter)

    def once(self, trail: Trail, retries: int) -> None:
        """Go through the data one time, as `partial_fit` does; if that diverges, more gently."""
        start = copy.deepcopy(self.optimizer) if retries else None
        witnesses = slice(self.batch_size)
        before = self.problem.on_rows(self.variable.value, witnesses)[0]
        loss = self.epoch()
        after = self._loss_on(witnesses)
        limit = max(2 * before, 100 * self.problem.unit)
        if start and not after <= limit:
            start.lr /= 4
            self.optimizer = start
            self.__post_init__()
            return self.once(trail, retries - 1)
        self._refuse_divergence(before, after, limit)
        trail.reach(self.variable.value, loss)

    def epoch(self) -> float:
        """One step for each minibatch of the shuffled rows. Return their mean loss."""
        order, total = self.rng.permutation(len(self.problem.samples)), 0.0
        with np.errstate(all="ignore"):  # the error that follows an overflow says more
            # Batches of even size: a last one of a few rows would end the epoch on a wild step.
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
