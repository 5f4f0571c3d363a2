"""L-BFGS on all the data, in coordinates that get better as far as the data calls for it."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .outliers import milder_copies
from .problem import REACHED_MAX_ITER, FitProblem, Trajectory
from .samples import Array
from .whitening import (
    Coordinates,
    Whitening,
    in_row_space,
    inverse_by_rows,
    measurements,
    most_entries,
    within_span,
    without_empty_columns,
)

REGRESSION_GAP = 1e-3  # × tol: a regression is read for its weights, which have half the digits


@dataclass
class Lbfgs:
    """One fit. Each method that runs it returns why it stopped short, or None if it converged."""

    trajectory: Trajectory
    l2: float
    curvature: float  # the loss's second derivative in the scores, as far as we can tell
    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        problem = self.trajectory.problem
        self.is_linear = len(problem.shapes) == 2
        self.is_linear_classifier = self.is_linear and problem.y_moments is None

    def run(self) -> str | None:
        """Minimise the objective."""
        trajectory, real = self.trajectory, self.trajectory.problem
        if not self.is_linear:
            return self._descend()
        # One cell of 999999999 inflates its column's spread, so the slope that all other rows
        # give that column looks level. Yet the optimum hardly depends on how far out the value
        # is, since its row only needs to land on the right side: so work up to it.
        copies = milder_copies(real.samples, real.x_moments, self.l2 / self.curvature)
        for clipped in copies if self.is_linear_classifier else ():
            moments = clipped.moments(clipped.X)
            trajectory.move_to(replace(real, samples=clipped, x_moments=moments))
            self._solve_linear(np.dtype(np.float64))
            # A mean so far out would cost the other rows their digits, so theirs stays the centre.
            centred = replace(real.x_moments, mean=moments.mean)
            origin = trajectory.problem.fitted_at(trajectory.point)
            trajectory.move_to(real := replace(real, x_moments=centred, origin=origin))
        return self._solve_linear(real.dtype)

    def _solve_linear(self, dtype: np.dtype[Any]) -> str | None:
        """Scale the columns one by one, and whiten them once that promises to be quicker."""
        problem, rows = self.trajectory.problem, len(self.trajectory.problem.samples)
        if fewer := without_empty_columns(problem, self.trajectory.params()):
            self.trajectory.move_to(problem := fewer)
        if patience := self._patience(problem):
            shortfall, is_proved = self._solve_scaled(dtype, patience)
            if is_proved or patience == math.inf or self._is_at_max_iter():
                return shortfall
            if not (self.l2 or shortfall):  # without a penalty there is no proof to wait for
                return None
        ridge = self.l2 / self.curvature
        is_wide = np.count_nonzero(problem.x_moments.variance) > rows
        is_ridge = self.l2 and not self.is_linear_classifier
        if is_wide and is_ridge and problem.samples.X.dtype == np.float64 and self._newton():
            return None
        if is_wide and (fewer := in_row_space(problem, self.trajectory.params(), ridge)):
            self.trajectory.move_to(problem := fewer)
        moments = problem.x_moments
        whitening = Whitening(problem.samples, moments, ridge, np.flatnonzero(moments.variance))
        if first := whitening.coordinates(ridge):
            return self._descend_in(first, whitening.coordinates, dtype)
        return self._solve_scaled(dtype, math.inf)[0]

    def _solve_scaled(self, dtype: np.dtype[Any], patience: float) -> tuple[str | None, bool]:
        """Descend on scaled columns. Also say whether the penalty proves that little is left."""
        problem, ridge = self.trajectory.problem, self.l2 / self.curvature
        samples, moments, rows = problem.samples, problem.x_moments, len(problem.samples)
        together = np.arange(0)
        if issparse(samples.X) or patience == math.inf:  # whitening all is dear, or out of reach
            together = measurements(samples.X, moments.variance, ridge)
        # Only the rows near a boundary curve a classifier's loss.
        curving = (rows + 1) // 2 if self.is_linear_classifier else rows
        scaling = partial(Whitening(samples, moments, ridge, together).among_scaled, rows=curving)
        forecast = Forecast(patience, max(10 * self.tol, 1000 * float(np.finfo(dtype).eps)))
        shortfall = self._descend_in(scaling(ridge), scaling, dtype, forecast)
        return (None, True) if forecast.gap <= forecast.enough else (shortfall, False)

    def _newton(self) -> bool:
        """Take Newton steps on a wide ridge regression. Say whether they reached the optimum."""
        trajectory, old = self.trajectory, self.trajectory.problem
        if (times := inverse_by_rows(old.samples, old.x_moments, self.l2)) is None:
            return False
        basis = np.sign(old.x_moments.variance)
        problem = replace(old, basis=basis, block=None, origin=trajectory.params())
        trajectory.move_to(problem)
        here = Iterate.at(problem, trajectory.point)
        enough = max(REGRESSION_GAP * self.tol, 1000 * problem.eps)
        for _ in range(min(3, self.max_iter - len(trajectory.losses))):  # one, but for rounding
            dW, db = problem.split(here.slope)
            if not (there := line_search(problem, here, -np.append(times(dW), db))):
                break
            here = there
            trajectory.reach(here.point, here.loss * problem.unit)
            if _most_gain(problem, here.slope, self.l2, 1) <= enough * here.loss:
                return True
        return False

    def _patience(self, problem: FitProblem) -> float:
        """How many iterations are worth as much as whitening, or 0 to whiten at once."""
        X, outputs = problem.samples.X, math.prod(problem.shapes[1])
        side = min(X.shape)
        if side**2 > most_entries(X):
            return math.inf
        if not (self.l2 or issparse(X)):  # only whitening finds the smallest of equal solutions
            return 0
        # Nanoseconds, roughly. Only their ratio matters, and only to the time of a fit.
        whitening = (math.prod(X.shape) * (side + 50) + 2 * side**3) / 45
        entry = (0.15 + 0.25 * outputs) * (4 if issparse(X) else problem.dtype.itemsize / 8)
        entry += problem.centres_rows
        cost = whitening / (X.size * entry + X.shape[0] * 10 * (1 + outputs) + 1e5)
        # Whitening solves a regression, but classes that part easily are slow in any coordinates.
        return float(0 if cost < 10 else 5 * cost if self.is_linear_classifier else cost)

    def _descend_in(
        self,
        coordinates: Coordinates,
        renewed: Callable[[float], Coordinates | None],  # from l2 / curvature
        dtype: np.dtype[Any],
        forecast: "Forecast | None" = None,
    ) -> str | None:
        """Take a new basis each time the loss has flattened, as it does while classes part."""
        trajectory, is_first = self.trajectory, True
        while True:
            basis, needed, block = coordinates
            wider, origin = np.result_type(dtype, needed), trajectory.params()
            if origin and self.l2 and is_first:
                origin = within_span(origin, basis, trajectory.problem.x_moments)
            is_first = False
            trajectory.move_to(
                replace(trajectory.problem, basis=basis, block=block, dtype=wider, origin=origin)
            )
            shortfall = self._descend(forecast)
            if not (shortfall and self._has_flattened()) or self._is_at_max_iter():
                return shortfall
            self.curvature = trajectory.losses[-1] / 8
            coordinates = renewed(self.l2 / self.curvature) or coordinates

    def _has_flattened(self) -> bool:
        """Whether the penalty now outweighs the loss so much more that the basis is out of date."""
        is_low = any(0 < loss < self.curvature / 4 for loss in self.trajectory.losses[-1:])
        return is_low and self.is_linear_classifier and self.l2 > 0

    def _is_at_max_iter(self) -> bool:
        return len(self.trajectory.losses) >= self.max_iter

    def _descend(self, forecast: "Forecast | None" = None) -> str | None:
        """Iterate in the present coordinates, until there is a reason to stop."""
        trajectory, problem = self.trajectory, self.trajectory.problem
        recent = deque[float](maxlen=11)
        # A classifier's loss starts out more curved than it ends.
        first_step = 1 / self.curvature / (5 if self.is_linear_classifier else 1)
        for point, loss, slope in iterates(problem, trajectory.point, first_step):
            if recent:
                trajectory.reach(point, loss * problem.unit)
            recent.append(loss)
            steepness = math.sqrt(slope @ slope / self.curvature)
            has_settled = len(recent) == 11 and recent[0] - loss < self.tol * loss
            is_level = steepness < max(self.tol, 10 * math.sqrt(problem.eps))
            if forecast and self.l2 and loss:
                gain = _most_gain(problem, slope, self.l2, self.curvature)
                forecast.gap = gain / max(loss, self.tol)  # a perfect fit has no digits to spare
                if forecast.gap <= self.tol * (1 if self.is_linear_classifier else REGRESSION_GAP):
                    return None
                if forecast.gap > forecast.enough:  # then level ground proves nothing
                    shortage = math.sqrt(forecast.gap / forecast.enough)
                    steepness, has_settled = max(steepness, shortage * self.tol), False
            if steepness <= self.tol or has_settled:
                return None
            gives_up = forecast and forecast.is_too_slow(steepness, self.tol, self.max_iter)
            if gives_up or self._is_at_max_iter() or (len(recent) > 1 and self._has_flattened()):
                return REACHED_MAX_ITER.format(self.max_iter)
        # No step lowered the objective. On all but level ground, that is just its rounding.
        return None if is_level else _why_stalled(problem)


@dataclass
class Forecast:
    """What remains to be done on columns that are scaled but not whitened."""

    patience: float  # in iterations; inf where whitening is out of reach
    enough: float  # a gap that proves that no small difference of two columns was overlooked
    gap: float = math.inf  # the share of the objective that may be left to gain, at most
    logs: list[float] = field(default_factory=list)  # of the least slope so far

    def is_too_slow(self, steepness: float, tol: float, max_iter: int) -> bool:
        """Take in an iteration, and say whether at this pace more remain than are worth it."""
        self.logs.append(min([math.log(steepness), *self.logs[-1:]]))
        done, patience = len(self.logs) - 1, min(self.patience, max_iter / 2)
        if self.patience == math.inf or done < 2 + patience / 30:
            return False
        pace = (self.logs[done // 2] - self.logs[-1]) / (done - done // 2)
        return done > 2 * patience or self.logs[-1] - math.log(max(tol, 1e-12)) > patience * pace


def _most_gain(problem: FitProblem, slope: Array, l2: float, curvature: float) -> float:
    """How far the objective may yet fall. However flat the loss, W can gain only |dW|² / (2 l2)."""
    dV, db = problem.split(slope)
    dW = dV.T / (problem.basis + 1e-300)  # a constant column has 0 in both
    return float(np.square(dW, out=dW).sum() / l2 + np.vdot(db, db) / curvature) / 2


def _why_stalled(problem: FitProblem) -> str:
    if len(problem.shapes) > 2:
        cause = "at the kinks of relu: try solver='adam' or activation='tanh'"
    elif problem.dtype == np.float32:
        cause = "where float32 is too coarse: pass X as float64"
    else:
        cause = "where columns are nearly dependent: drop some, or raise l2"
    return f"no step lowered the objective, although it is not level. That happens {cause}"


# The method itself. SciPy's spends more on a step than most of these gradients cost.


class Iterate(NamedTuple):
    """A point, with the objective and its slope there, in the problem's unit."""

    point: Array
    loss: float
    slope: Array

    @classmethod
    def at(cls, problem: FitProblem, point: Array) -> "Iterate":
        """Run the graph."""
        loss, slope = problem.on_all(point)
        return cls(point, loss / problem.unit, slope.astype(np.float64, copy=False))


def iterates(problem: FitProblem, start: Array, first_step: float) -> Iterator[Iterate]:
    """The start, and then where each step leads, for as long as one lowers the objective."""
    is_quadratic = problem.y_moments is not None
    room = max(problem.samples.X.size, 2**16)  # the history costs no more than the data
    inverse = InverseHessian(problem.size, min(30, max(6, room // problem.size)), first_step)
    yield (here := Iterate.at(problem, start))
    while there := line_search(problem, here, -inverse.times(here.slope)):
        if is_quadratic:
            there = _lowest_on_line(here, there)
        yield there
        inverse.learn(there.point - here.point, there.slope - here.slope)
        here = there


def _lowest_on_line(here: Iterate, there: Iterate) -> Iterate:
    """On a quadratic the slope is linear, so two points give the lowest without another run."""
    step, change = there.point - here.point, there.slope - here.slope
    fall, curve = -float(here.slope @ step), float(change @ step)
    if not 0.01 * fall < abs(curve - fall) < 10 * curve:  # it is there already, or rounding rules
        return there
    loss = max(0.0, there.loss - (curve - fall) ** 2 / curve / 2)  # `here` may be an estimate too
    return Iterate(here.point + fall / curve * step, loss, here.slope + fall / curve * change)


def line_search(problem: FitProblem, here: Iterate, direction: Array) -> Iterate | None:
    """A point in this direction that meets Wolfe's conditions, or else a lower one, or None."""
    fall, best = -float(here.slope @ direction), None
    rounding = 2 * problem.eps * here.loss
    if 0 < fall <= rounding:  # the gain will not show, but the slope still tells
        trial = Iterate.at(problem, here.point + direction)
        is_better = abs(trial.slope @ direction) < 0.9 * fall and trial.loss <= here.loss + rounding
        return trial if is_better else None
    step, short, long = 1.0, 0.0, math.inf
    for _ in range(40):
        if not step * fall > rounding / 10:
            break
        trial = Iterate.at(problem, here.point + step * direction)
        if trial.loss < here.loss - 1e-4 * step * fall:
            best = trial
            if trial.slope @ direction > -0.9 * fall:
                break
            short, step = step, min(4 * step, (step + long) / 2)
        else:  # back to the lowest point of a parabola, within reason
            share = step * fall / 2 / (trial.loss - here.loss + step * fall)
            long, step = step, (short + step) / 2 if short else step * max(0.05, min(share, 0.5))
    return best


class InverseHessian:
    """What the last few steps s, and the changes y of the slope along them, tell of the curvature.

    This is the two-loop recursion with each loop as a matrix product: R holds s_i · y_j for step i
    no later than step j. Rows are reused in turn, and R⁻¹ follows that order.
    """

    def __init__(self, size: int, length: int, scale: float) -> None:
        self.S, self.Y = np.empty((length, size)), np.empty((length, size))
        self.R_inverse, self.sy = np.zeros((length, length)), np.empty(length)
        self.count, self.scale = 0, scale

    def learn(self, s: Array, y: Array) -> None:
        """Take in one step, in place of the oldest."""
        if (sy := s @ y) <= 0:  # no curvature that a convex model could match
            return
        i, self.count = self.count % len(self.S), self.count + 1
        self.S[i], self.Y[i], self.sy[i], self.scale = s, y, sy, sy / (y @ y)
        R_inverse = self.R_inverse[: self.count, : self.count]
        R_inverse[i] = R_inverse[:, i] = 0
        R_inverse[:, i] = R_inverse @ (self.S[: self.count] @ y) / -sy
        R_inverse[i, i] = 1 / sy

    def times(self, slope: Array) -> Array:
        """The product with a vector."""
        n = self.count
        S, Y, R_inverse = self.S[:n], self.Y[:n], self.R_inverse[:n, :n]
        alpha = R_inverse @ (S @ slope)
        r = self.scale * (slope - alpha @ Y)
        return r + (self.sy[:n] * alpha - Y @ r) @ R_inverse @ S
