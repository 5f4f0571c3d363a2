"""Rescue a linear classifier from a wild value, such as 999999999 typed into one cell.

It inflates its column's spread, so the slope that all other rows give that column looks level.
Yet the optimum hardly depends on how wild the value is, since its row only needs to land on the
right side. So we first solve the problem with milder values, and start the real one from there.
"""

import math
from dataclasses import replace

import numpy as np

from .problem import Problem
from .samples import Samples, float_type
from .solvers import OUT_OF_TIME, Lbfgs, Trail
from .whitening import whitening


def run_past_outliers(
    solver: Lbfgs, faint: float, trail: Trail, max_iter: int, tol: float
) -> str | None:
    """Run L-BFGS; where there are wild values, first on a copy of the data with them tamed."""
    real = trail.problem
    if (samples := _tamed(real, faint)) is None:
        return solver.run(trail, max_iter, tol)
    moments = samples.moments(samples.X)
    centred = replace(real, x_moments=moments)  # a wild mean would cost the other rows their digits
    basis = whitening(samples, moments, faint)
    # Even tamed, this is too ill-conditioned for float32. Only a block at a time is widened.
    trail.move_to(replace(centred, samples=samples, basis=basis, dtype=np.dtype(np.float64)))
    solver.run(trail, max_iter, tol)
    if len(trail.losses) == max_iter:
        return OUT_OF_TIME.format(max_iter)
    trail.move_to(replace(centred, origin=trail.problem.params_at(trail.point)))
    return solver.run(trail, max_iter, tol)


def _tamed(problem: Problem, faint: float) -> Samples | None:
    """The samples with their wild values clipped, or None if there are none."""
    X, y, moments = problem.samples.X, problem.samples.y, problem.x_moments
    low, high = np.quantile(X[:: 1 + len(X) // 256].astype(np.float64), [0.1, 0.9], axis=0)
    # A value this far out makes the spread a few hundred times the usual, which L-BFGS can bear.
    reach = 300 * math.sqrt(len(X)) * np.hypot(high - low, faint)
    floor, ceiling = low - reach, high + reach
    wild = (reach > 0) & ((moments.low < floor) | (moments.high > ceiling))
    for j in np.flatnonzero(wild):
        sides = X[:, j] < floor[j], X[:, j] > ceiling[j]
        # Wild rows of different classes hold the weight at 0, and the spread is right for that.
        wild[j] = all(len(np.unique(y[side])) <= 1 for side in sides)
    if not wild.any():
        return None
    milder = X.astype(float_type(X))
    milder[:, wild] = np.clip(milder[:, wild], floor[wild], ceiling[wild])
    return replace(problem.samples, X=milder)
