"""The two ways down: L-BFGS on all the data, and minibatch steps of SGD or Adam."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize

from .. import SGD, Adam
from .problem import Problem
from .samples import Array


@dataclass
class Trail:
    """How far a solver has got. It is what remains after Ctrl-C."""

    point: Array
    show: Callable[[float], None]
    losses: list[float] = field(default_factory=list)

    def reach(self, point: Array, loss: float) -> None:
        """Record one finished iteration."""
        self.point = point
        self.losses.append(loss)
        self.show(loss)


def lbfgs(problem: Problem, trail: Trail, max_iter: int, tol: float) -> str | None:
    """Run SciPy's L-BFGS. Return why it stopped short, or None if it converged."""
    steepness = math.inf

    def evaluate(point: Array) -> tuple[float, Array]:
        nonlocal steepness
        loss, slope = problem.on_all(point)
        steepness = float(np.linalg.norm(slope))
        return loss / problem.unit, slope

    def converged() -> bool:
        recent = trail.losses[-10:]
        return steepness <= tol or (len(recent) == 10 and recent[0] - recent[-1] < tol * recent[-1])

    def after_iteration(intermediate_result: Any) -> None:
        trail.reach(intermediate_result.x.copy(), float(intermediate_result.fun) * problem.unit)
        if converged():
            raise StopIteration

    options = {"maxiter": max_iter, "maxfun": 25 * max_iter, "maxcor": 30, "ftol": 0, "gtol": 0}
    start = trail.point
    result = minimize(
        evaluate, start, jac=True, method="L-BFGS-B", callback=after_iteration, options=options
    )
    if not trail.losses:  # it began at the optimum
        trail.reach(start, float(result.fun) * problem.unit)
    if converged():
        return None
    if len(trail.losses) == max_iter:
        return f"it was still improving after max_iter={max_iter} iterations; raise max_iter"
    # No step lowered the objective. On all but level ground, that is just its rounding.
    if np.linalg.norm(result.jac) < 10 * math.sqrt(np.finfo(problem.dtype).eps):
        return None
    return (
        "no step lowered the objective, although it is not level. That happens at the kinks of "
        "relu (try solver='adam' or activation='tanh'), and where float32 has too few digits"
    )


@dataclass
class Descent:
    """Minibatch steps. The optimiser's one variable is the solver's whole point."""

    problem: Problem
    optimizer: SGD | Adam
    batch_size: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        (self.variable,) = self.optimizer.variables
        self.steps_per_epoch = math.ceil(len(self.problem.samples) / self.batch_size)

    def run(self, trail: Trail, max_iter: int, tol: float) -> str | None:
        """Go through the data until the loss levels off, cut the rate, and repeat a few times."""
        first = self.problem.on_all(self.variable.value)[0]
        patience = max(2, math.ceil(30 / self.steps_per_epoch))  # epochs are noisy, steps more so
        best, waited, cuts = first, 0, 0
        while cuts < 4 and len(trail.losses) < max_iter:
            loss = self.epoch()
            self._refuse_divergence(first, loss, limit=100 * max(first, self.problem.unit))
            trail.reach(self.variable.value, loss)
            # Noisy steps reach half the digits that exact ones do, hence the square root.
            if loss < best - math.sqrt(tol * first * best):
                best, waited = loss, 0
            elif (waited := waited + 1) == patience:
                self.optimizer.lr /= 3
                waited, cuts = 0, cuts + 1
        self._refuse_divergence(first, self._loss_on_all(), limit=1.5 * first + self.problem.unit)
        if cuts < 4:
            return f"it had not settled after max_iter={max_iter} epochs; raise max_iter"
        return None

    def once(self, trail: Trail) -> None:
        """Go through the data one time, as `partial_fit` does."""
        witnesses = slice(self.batch_size)
        before = self.problem.on_rows(self.variable.value, witnesses)[0]
        loss = self.epoch()
        with _quietly():
            after = self.problem.on_rows(self.variable.value, witnesses)[0]
        self._refuse_divergence(before, after, limit=max(2 * before, 100 * self.problem.unit))
        trail.reach(self.variable.value, loss)

    def epoch(self) -> float:
        """One step for each minibatch of the shuffled rows. Return their mean loss."""
        order, total = self.rng.permutation(len(self.problem.samples)), 0.0
        with _quietly():
            # Batches of even size: a last one of a few rows would end the epoch on a wild step.
            for rows in np.array_split(order, self.steps_per_epoch):
                loss, self.variable.grad = self.problem.on_rows(self.variable.value, rows)
                total += loss * len(rows)
                if not math.isfinite(total):
                    break
                self.optimizer.step()
        return total / len(order)

    def _loss_on_all(self) -> float:
        with _quietly():
            return self.problem.on_all(self.variable.value)[0]

    def _refuse_divergence(self, before: float, after: float, limit: float) -> None:
        if not after <= limit:  # NaN too
            raise ValueError(
                f"training diverged: the objective went from {before:.3g} to {after:.3g} at a "
                f"learning rate of {self.optimizer.lr:.3g}. Pass a smaller lr"
            )


def _quietly() -> Any:
    """An overflow here means that the rate is too high, and the error that follows says so."""
    return warnings.catch_warnings(action="ignore", category=RuntimeWarning)
