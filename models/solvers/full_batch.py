"""L-BFGS on all the data, in coordinates that get better as far as the data calls for it.

A small gradient means a small gap to the optimum only where the columns are white. On columns that
are just scaled, a small difference of two large ones looks level and may yet matter. There a fit
ends only on proof that little is left to gain, and whitens more columns when progress stalls.
"""

import math
from dataclasses import replace

import numpy as np

from .lbfgs import Iterate, iterates
from .outliers import continuation
from .problem import REACHED_MAX_ITER, Basis, Params, Problem, Trajectory
from .samples import Array, is_sparse
from .whitening import Whitening, column_scaling, fits

STALLED_LINEAR = "where columns are nearly dependent: drop some, raise l2, or pass X as float64"
STALLED_NETWORK = "at the kinks of relu: try solver='adam' or activation='tanh'"

FLOAT64 = np.dtype(np.float64)
FINE_ROUNDING = 2.2e-13  # of a gradient in float64, if nothing cancels
FEW_COLUMNS = 64  # so many are quick to whiten together
REGRESSION_GAP = 1e-3  # × tol: a regression is read for its weights, which have half the digits


class FullBatch:
    """One fit. Each method that runs it returns why it stopped short, or None if it converged."""

    def __init__(self, trajectory: Trajectory, max_iter: int, tol: float) -> None:
        self.trajectory, self.max_iter, self.tol = trajectory, max_iter, tol
        problem = trajectory.problem
        self.l2, self.curvature = problem.l2, problem.curvature
        self.is_linear_classifier = problem.is_linear and not problem.is_quadratic
        self.gains: Array = None  # how much each column may yet lower the objective, at most

    def run(self) -> str | None:
        """Minimise the objective."""
        trajectory, given = self.trajectory, self.trajectory.problem
        if not given.is_linear:
            return self._descend()
        stages = continuation(given.samples, given.x_moments, self.l2 / self.curvature)
        for samples in stages if self.is_linear_classifier else ():
            moments = samples.moments(samples.X)
            trajectory.move(samples=samples, x_moments=moments, dtype=FLOAT64)
            self._solve_linear()
            # A mean so far out would cost the other rows their digits, so theirs stays the centre.
            centred = replace(given.x_moments, mean=moments.mean)
            trajectory.move(samples=given.samples, x_moments=centred)
        return self._solve_linear()

    def _solve_linear(self) -> str | None:
        """Descend, and whiten more of the columns each time that stalls."""
        problem = self.trajectory.problem
        X, varying = problem.samples.X, np.flatnonzero(problem.x_moments.variance)
        white, patience = varying[:0], 20
        if fits(X, len(varying)):
            white = varying if _whitens_at_once(problem, len(varying)) else white
            patience += min(X.shape) // (30 * math.prod(problem.shapes[1]))  # as whitening is dear
        while len(white) < len(varying):
            if len(white) or not self.l2:  # float32's gradient is too coarse for a proof
                self.trajectory.move(dtype=FLOAT64)
            shortfall = self._descend_whitened(self._whitening(white), patience)
            if not shortfall or self._is_at_max_iter() or patience > 16 * self.max_iter:
                return shortfall
            # Once the rest has converged, the gradient points at the columns that hide something.
            others = np.setdiff1d(varying, white)
            more = np.union1d(white, others[np.argsort(self.gains[others])[-2 * FEW_COLUMNS :]])
            white = next(each for each in (varying, more, white) if fits(X, len(each)))
            patience *= 2
        whitening = self._whitening(white)
        if len(white) > X.shape[0] and (span := whitening.row_space()):
            return self._solve_in_row_space(*span)
        return self._descend_whitened(whitening)

    def _whitening(self, columns: Array) -> Whitening:
        problem = self.trajectory.problem
        return Whitening(problem.samples, problem.x_moments, self.l2 / self.curvature, columns)

    def _solve_in_row_space(self, rows: Array, mix: Array, X: Array) -> str | None:
        """Solve the same problem on fewer columns than rows, and convert back, on Ctrl-C too."""
        trajectory, given = self.trajectory, self.trajectory.problem
        (W, b), mean = trajectory.params(), given.x_moments.mean
        V, samples = mix.T @ (rows @ W), replace(given.samples, X=X)
        fewer = {"samples": samples, "x_moments": samples.moments(X), "shapes": [V.shape, b.shape]}
        trajectory.move([V, b + mean @ W], basis=Basis(np.ones(len(V))), dtype=FLOAT64, **fewer)
        try:
            return self._descend_whitened(self._whitening(np.arange(len(V))))
        finally:
            V, b = trajectory.params()
            trajectory.problem, W = given, rows.T @ (mix @ V)
            trajectory.move([W, b - mean @ W], dtype=FLOAT64)

    def _descend_whitened(self, whitening: Whitening, patience: int | None = None) -> str | None:
        """Take a new basis each time the loss has flattened, as it does while classes part."""
        trajectory, moments = self.trajectory, whitening.moments
        # Only the rows near a boundary curve a classifier's loss.
        rows = math.ceil(len(whitening.samples) / (2 if self.is_linear_classifier else 1))
        while True:
            ridge = self.l2 / self.curvature
            basis = whitening.basis(ridge, column_scaling(moments.variance, ridge, rows))
            trajectory.move(_within_span(trajectory, basis) if self.l2 else None, basis=basis)
            shortfall = self._descend(patience)
            if not (shortfall and self._has_flattened()) or self._is_at_max_iter():
                return shortfall
            self.curvature = trajectory.losses[-1] / 8

    def _descend(self, patience: int | None = None) -> str | None:
        """Iterate in the present coordinates, until there is a reason to stop.

        Args:
            patience: If not all columns are white, the iterations in which the gradient has to
                fall to a third. Convergence then takes a proof.
        """
        problem, losses, least = self.trajectory.problem, list[float](), list[float]()
        tol = max(self.tol, 10 * problem.eps)
        # A classifier's loss starts out more curved than it ends.
        first_step = 1 / self.curvature / (5 if self.is_linear_classifier else 1)
        for here in iterates(problem, self.trajectory.point, first_step):
            if losses:
                self.trajectory.reach(here.point, here.loss * problem.unit)
            norm = math.sqrt(here.gradient @ here.gradient / self.curvature)
            losses.append(here.loss)
            least.append(min([norm, *least[-1:]]))
            has_settled = len(losses) > 10 and losses[-11] - here.loss <= tol * here.loss
            is_level = norm <= tol or has_settled
            if (
                self._is_proved(here, losses[0], is_level, norm == least[-1])
                if patience
                else is_level
            ):
                return None
            is_slow = patience and len(least) > patience and least[-1] > least[-1 - patience] / 3
            if is_slow or self._is_at_max_iter() or (len(losses) > 1 and self._has_flattened()):
                return REACHED_MAX_ITER.format(self.max_iter)
        # No step lowered the objective. On all but level ground, that is just its rounding.
        is_level = norm < max(self.tol, 10 * math.sqrt(problem.eps))
        if self._is_proved(here, losses[0], is_level, False) if patience else is_level:
            return None
        cause = STALLED_LINEAR if problem.is_linear else STALLED_NETWORK
        return f"no step lowered the objective, although it is not level. That happens {cause}"

    def _is_proved(
        self, here: Iterate, first_loss: float, is_level: bool, keep_gains: bool
    ) -> bool:
        """Whether little is left to gain. However flat the loss, W can gain only |dW|² / (2 l2)."""
        problem = self.trajectory.problem
        dV, db = problem.split(here.gradient)
        gains = np.einsum("ij,ij->i", *[dV.reshape(len(dV), -1)] * 2) / problem.least_curvature / 2
        self.gains = gains if keep_gains else self.gains
        gap = (gains.sum() + np.vdot(db, db) / self.curvature / 2) / max(here.loss, 1e-100)
        if gap <= self.tol * (1 if self.is_linear_classifier else REGRESSION_GAP):
            return True
        rounding = 1000 * problem.eps
        # A gradient that is all rounding could hide only a difference that is rounding itself.
        # White columns that cancel make that rounding coarse, and then it counts only once
        # whitening the steepest columns as well has gained nothing.
        noise = rounding if first_loss - here.loss <= self.tol * here.loss else FINE_ROUNDING
        is_rounding = problem.dtype == FLOAT64 and abs(here.gradient).max() <= noise
        is_small = gap <= max(10 * self.tol, rounding) or here.loss <= self.tol  # none is below 0
        return is_level and bool(is_small or is_rounding)

    def _has_flattened(self) -> bool:
        """Whether the penalty now outweighs the loss so much more that the basis is out of date."""
        is_low = any(0 < loss < self.curvature / 4 for loss in self.trajectory.losses[-1:])
        return is_low and self.is_linear_classifier and self.l2 > 0

    def _is_at_max_iter(self) -> bool:
        return len(self.trajectory.losses) >= self.max_iter


def _whitens_at_once(problem: Problem, columns: int) -> bool:
    """Whether whitening is too quick, or too useful, to try scaled columns first."""
    if not (problem.l2 or is_sparse(problem.samples.X)):
        return True  # it alone finds the smallest of equally good weights
    if problem.is_quadratic:  # which it solves in one step
        return columns <= 4 * FEW_COLUMNS
    return min(columns, len(problem.samples) / math.prod(problem.shapes[1])) <= FEW_COLUMNS


def _within_span(trajectory: Trajectory, basis: Basis) -> Params | None:
    """Drop any part of W that a basis cannot reach. It adds to the penalty, and to no score."""
    _, columns, block = basis
    if block.shape[1] == len(columns):
        return None
    W, b = trajectory.params()
    kept = W.astype(np.float64)  # the block's directions are orthogonal
    kept[columns] = (block / np.square(block).sum(axis=0)) @ (block.T @ W[columns])
    return [kept, b + trajectory.problem.x_moments.mean @ (W - kept)]
