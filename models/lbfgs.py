"""L-BFGS on all the data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from .problem import REACHED_MAX_ITER, Problem, Progress
from .samples import Array, Samples, float_type
from .whitening import whitening


@dataclass
class Lbfgs:
    """SciPy's L-BFGS, with steps sized so that the objective curves alike in every direction."""

    l2: float
    curvature: float  # the loss's second derivative in the scores, as far as we can tell
    flattens: bool  # whether that falls with the loss, as it does while classes are pulled apart

    def run(self, progress: Progress, max_iter: int, tol: float) -> str | None:
        """Return why it stopped short, or None if it converged."""
        while True:
            steepness = self._minimize(progress, max_iter - len(progress.losses), tol)
            if _converged(progress.losses, steepness, tol):
                return None
            if len(progress.losses) == max_iter:
                return REACHED_MAX_ITER.format(max_iter)
            if not self._has_flattened(progress):
                break
            self.curvature = progress.losses[-1] / 20
        # No step lowered the objective. On all but level ground, that is just its rounding.
        if steepness < 10 * math.sqrt(np.finfo(progress.problem.dtype).eps):
            return None
        if len(progress.problem.shapes) > 2:
            cause = "at the kinks of relu: try solver='adam' or activation='tanh'"
        elif progress.problem.dtype == np.float32:
            cause = "where float32 is too coarse: pass X as float64"
        else:
            cause = "where columns are nearly dependent: drop some, or raise l2"
        return f"no step lowered the objective, although it is not level. That happens {cause}"

    def _minimize(self, progress: Progress, max_iter: int, tol: float) -> float:
        """Go on from the progress's point. Return the length of the slope where this ends."""
        problem, start, steepness = progress.problem, progress.point, math.inf
        steps = 1 / np.sqrt(self.curvature + problem.penalty_curvature(self.l2))

        def evaluate(moved: Array) -> tuple[float, Array]:
            nonlocal steepness
            loss, slope = problem.on_all(start + steps * moved)
            steepness = float(np.linalg.norm(steps * slope))
            return loss / problem.unit, steps * slope

        def after_iteration(intermediate_result: Any) -> None:
            moved, loss = intermediate_result.x, float(intermediate_result.fun)
            progress.reach(start + steps * moved, loss * problem.unit)
            if _converged(progress.losses, steepness, tol) or self._has_flattened(progress):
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
        if not progress.losses:  # it began at the optimum
            progress.reach(start, float(result.fun) * problem.unit)
        return float(np.linalg.norm(result.jac))

    def _has_flattened(self, progress: Progress) -> bool:
        """Whether the penalty now outweighs the loss so much more that the steps need resizing."""
        return self.flattens and self.l2 > 0 and 0 < progress.losses[-1] < self.curvature / 4


def _converged(losses: list[float], steepness: float, tol: float) -> bool:
    """Whether the ground is level, or ten iterations together gained next to nothing."""
    return steepness <= tol or (len(losses) > 10 and np.ptp(losses[-11:]) < tol * losses[-1])


def run_past_outliers(
    solver: Lbfgs, penalty_scale: float, progress: Progress, max_iter: int, tol: float
) -> str | None:
    """Run L-BFGS; where there are outliers, first on a copy of the data with them clipped.

    One cell of 999999999 inflates its column's spread, so the slope that all other rows give that
    column looks level. Yet the optimum hardly depends on how far out the value is, since its row
    only needs to land on the right side. So the real problem starts from that of milder values.
    """
    real = progress.problem
    if (samples := _clipped(real, penalty_scale)) is None:
        return solver.run(progress, max_iter, tol)
    moments = samples.moments(samples.X)
    centred = replace(real, x_moments=moments)  # a far mean would cost the other rows their digits
    basis = whitening(samples, moments, penalty_scale)
    # Even clipped, this is too ill-conditioned for float32. Only a block at a time is widened.
    progress.move_to(replace(centred, samples=samples, basis=basis, dtype=np.dtype(np.float64)))
    solver.run(progress, max_iter, tol)
    if len(progress.losses) == max_iter:
        return REACHED_MAX_ITER.format(max_iter)
    progress.move_to(replace(centred, origin=progress.problem.params_at(progress.point)))
    return solver.run(progress, max_iter, tol)


def _clipped(problem: Problem, penalty_scale: float) -> Samples | None:
    """The samples with their outliers clipped, or None if there are none."""
    X, y, moments = problem.samples.X, problem.samples.y, problem.x_moments
    low, high = np.quantile(X[:: 1 + len(X) // 256].astype(np.float64), [0.1, 0.9], axis=0)
    # A value this far out makes the spread a few hundred times the usual, which L-BFGS can bear.
    reach = 300 * math.sqrt(len(X)) * np.hypot(high - low, penalty_scale)
    floor, ceiling = low - reach, high + reach
    outlying = (reach > 0) & ((moments.low < floor) | (moments.high > ceiling))
    for j in np.flatnonzero(outlying):
        sides = X[:, j] < floor[j], X[:, j] > ceiling[j]
        # Outliers of different classes hold the weight at 0, and the spread is right for that.
        outlying[j] = all(len(np.unique(y[side])) <= 1 for side in sides)
    if not outlying.any():
        return None
    milder = X.astype(float_type(X))
    milder[:, outlying] = np.clip(milder[:, outlying], floor[outlying], ceiling[outlying])
    return replace(problem.samples, X=milder)
