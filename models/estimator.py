"""Training, for every model. It works on a draft, so a failure leaves the model as it was."""

import copy
import math
import os
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

import minigraph as mg

from .errors import ConvergenceWarning, warn
from .model import Model
from .outliers import run_past_outliers
from .problem import Problem
from .progress import progress_bar
from .samples import Array, Moments, Samples, float_type
from .solvers import Descent, Lbfgs, Trail
from .whitening import cancels_digits, whitening

STEPS_OF_A_FIT = 10_000  # after `fit`, `partial_fit` steps as gently as after this many steps


@dataclass(frozen=True)
class History:
    """What `partial_fit` needs to know of the data and the steps that came before."""

    x_moments: Moments
    y_moments: Moments | None
    steps: int
    optimizer_state: dict[str, Any] = field(default_factory=dict)


class Estimator(Model):
    """A model that can be trained and saved."""

    loss_curve_: list[float]
    n_iter_: int
    _history: History
    _steps_at_full_rate = 20  # about how long `partial_fit` keeps its first learning rate
    _compiled: tuple[str, Any] = ("", None)  # the settings, and the step compiled for them

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch, and return the model. Ctrl-C keeps the iterations that finished."""
        draft = self._blank()
        samples = draft._samples(X, y, sample_weight)
        draft._check_learnable(samples)
        problem = draft._problem(samples, exact=self.solver == "lbfgs")
        rng = self._rng()
        with progress_bar(type(self).__name__, self.max_iter, self.verbose) as show:
            trail = Trail(problem, draft._start(problem, rng), show)
            try:
                shortfall = draft._solve(trail, rng)
            except KeyboardInterrupt as interrupt:
                if trail.losses:
                    self._finish_fit(draft, problem, trail)
                    interrupt.add_note(f"The model is usable, as of iteration {self.n_iter_}.")
                raise
        if shortfall:  # first, since a filter may turn the warning into a failure
            warn(f"{type(self).__name__} did not converge: {shortfall}", ConvergenceWarning)
        return self._finish_fit(draft, problem, trail)

    def _partial_fit(self, draft: Self, samples: Samples) -> Self:
        past = draft._history if draft.__sklearn_is_fitted__() else None
        problem = draft._problem(samples, exact=False, past=past)
        steps = past.steps if past else 0
        rng = self._rng(steps)
        point = draft._resume(problem, past) if past else draft._start(problem, rng)
        descent = draft._descent(problem, point, rng, past.optimizer_state if past else None)
        if self.lr is None:  # a stream has no plateau to wait for, so the rate fades by itself
            descent.optimizer.lr /= math.sqrt(1 + steps / self._steps_at_full_rate)
        with progress_bar(type(self).__name__, 1, self.verbose) as show:
            trail = Trail(problem, point, show)
            descent.once(
                trail, retries=4 if self.lr is None else 0
            )  # a rate of ours is ours to fix
        steps += descent.steps_per_epoch
        state = descent.optimizer.state.get(descent.variable, {})
        draft._history = History(problem.x_moments, problem.y_moments, steps, state)
        return self._adopt(draft, trail)

    def loss_graph(self, X: Any, y: Any, sample_weight: Any = None) -> mg.Node:
        """The objective as a graph, for `mg.draw` and `mg.gradcheck`.

        Its variables are W and b (W1, b1, W2... in an MLP). They hold copies of the fitted
        values, or before `fit` those that training would start from.
        """
        if self.__sklearn_is_fitted__():
            return self._loss_graph(self._params(), self._samples(X, y, sample_weight))
        draft = self._blank()
        samples = draft._samples(X, y, sample_weight)
        problem = draft._problem(samples, exact=False)
        return draft._loss_graph(problem.params_at(draft._start(problem, self._rng())), samples)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly this path, for `load`, replacing any older file at once."""
        from .storage import save

        self._require_fitted()
        save(self, path)

    # Setting the problem

    def _check_learnable(self, samples: Samples) -> None:
        """Refuse data that is fine as one chunk of many, but not as the whole."""

    def _problem(self, samples: Samples, exact: bool, past: History | None = None) -> Problem:
        """The objective in coordinates that suit L-BFGS (`exact`) or noisy steps."""
        x, y = samples.moments(samples.X), self._target_moments(samples)
        dtype = float_type(samples.X)
        if past:
            x, dtype = past.x_moments.merged(x), np.result_type(dtype, self._params()[0])
            y = past.y_moments.merged(y) if y and past.y_moments else None
        _refuse_overflow(x, "X", np.dtype(np.float64))
        shapes = self._shapes(self._outputs(samples.y))
        units = 1.0 if y is None else _units(y, dtype, alike=exact)
        if exact and len(shapes) == 2:
            basis = whitening(samples, x, self._faint)
            dtype = np.dtype(np.float64) if cancels_digits(basis, x, self._faint) else dtype
        else:
            basis = (1 / self._column_scales(x)).astype(dtype)
        return Problem(self._step(), samples, shapes, dtype, x, y, basis, units)

    def _step(self) -> Any:
        """The compiled objective and gradient, which a stream of `partial_fit` calls shares."""
        if self._compiled[0] != (settings := repr(self)):
            self._compiled = settings, mg.compile(mg.value_and_grad(self._objective))
        return self._compiled[1]

    @property
    def _faint(self) -> float:
        """The spread of a column whose weight the penalty holds as firmly as the data does."""
        return math.sqrt(self.l2 / self._curvature)

    def _column_scales(self, moments: Moments) -> Array:
        """What to divide each column by. For a constant one, that is a guess."""
        scales = np.hypot(moments.spread, self._faint)
        return np.where(moments.spread > 0, scales, np.maximum(abs(moments.mean), 1))

    def _start(self, problem: Problem, rng: np.random.Generator) -> Array:
        return np.zeros(problem.ends[-1])

    def _resume(self, problem: Problem, past: History) -> Array:
        """The point of the present weights, in coordinates that new data has just moved."""
        W, *rest = params = self._params()
        point, chunk = problem.point_of(params), problem.samples
        # A slope learned on a sliver of a column's range is mostly noise. That shows when most
        # of a chunk lies far outside it, which a few wild values cannot bring about.
        some = slice(None, None, 1 + len(chunk) // 256)
        scales = 4 * self._column_scales(past.x_moments)
        outside = np.median(abs(chunk.X[some] - past.x_moments.mean), axis=0) > scales
        if len(chunk) < min(8, past.x_moments.count) or not outside.any():
            return point
        kept = (W.T * np.where(outside, np.minimum(1, scales * problem.basis), 1)).T
        rest[0] = rest[0] + past.x_moments.mean @ (W - kept)
        tamer = problem.point_of([kept, *rest])
        return min(point, tamer, key=lambda start: problem.on_rows(start, some)[0])

    # Choosing the solver

    def _solve(self, trail: Trail, rng: np.random.Generator) -> str | None:
        """Run the solver to its end. Return why it stopped short, or None if it converged."""
        problem, limits = trail.problem, (self.max_iter, self.tol)
        if self.solver != "lbfgs":
            return self._descent(problem, trail.point, rng).run(trail, *limits)
        linear_classifier = problem.y_moments is None and len(problem.shapes) == 2
        solver = Lbfgs(float(self.l2), self._curvature, flattens=linear_classifier)
        if linear_classifier:
            return run_past_outliers(solver, self._faint, trail, *limits)
        return solver.run(trail, *limits)

    def _descent(
        self, problem: Problem, point: Array, rng: Any, state: dict[str, Any] | None = None
    ) -> Descent:
        size = min(self.batch_size or len(problem.samples), len(problem.samples))
        kind = mg.SGD if self.solver == "sgd" else mg.Adam
        optimizer = kind([mg.variable(point.astype(problem.dtype))], lr=0)
        if state and ("velocity" in state) == (kind is mg.SGD):  # the solver may have been changed
            optimizer.state[optimizer.variables[0]] = dict(state)
        if isinstance(optimizer, mg.SGD):
            optimizer.momentum = float(self.momentum)
            optimizer.lr = float(self.lr or self._sgd_rate(problem, size, rng))
        else:
            optimizer.lr = float(self.lr or self._adam_rate(problem))
        return Descent(problem, optimizer, size, rng)

    def _adam_rate(self, problem: Problem) -> float:
        """Adam moves every weight by about this much, so more weights need smaller steps."""
        return min(0.1, 0.3 / math.sqrt(self.n_features_in_))

    def _sgd_rate(self, problem: Problem, batch_size: int, rng: Any) -> float:
        """A rate that is stable along the most curved direction of a typical minibatch."""
        rows = rng.permutation(len(problem.samples))[: min(batch_size, 256)]
        scaled = problem.batch(rows)[0] * problem.basis
        sharpest = 1 + max(np.linalg.norm(scaled, 2) ** 2, self.n_features_in_) / len(rows)
        curvature = math.sqrt(self._curvature) * sharpest + problem.penalty_curvature(self.l2).max()
        return float((1 - self.momentum) / (2 * curvature))

    # Drafts, and their adoption once training has succeeded

    def _blank(self) -> Self:
        """A model with the same settings, which has learned nothing."""
        self._check_settings()
        draft = copy.copy(self)
        draft._forget()
        return draft

    def _continued(self) -> Self:
        """A copy to train on, which has learned what this model has."""
        self._check_settings()
        draft = copy.copy(self)
        draft._compiled = self._compiled
        return draft

    def _forget(self) -> None:
        for name in [name for name in vars(self) if _is_learned(name)]:
            delattr(self, name)

    def _finish_fit(self, draft: Self, problem: Problem, trail: Trail) -> Self:
        draft._history = History(problem.x_moments, problem.y_moments, STEPS_OF_A_FIT)
        del draft._compiled
        return self._adopt(draft, trail)

    def _adopt(self, draft: Self, trail: Trail) -> Self:
        draft._set_weights(trail.problem.params_at(trail.point))
        draft.loss_curve_ = getattr(draft, "loss_curve_", []) + trail.losses
        draft.n_iter_ = len(draft.loss_curve_)
        self._forget()
        vars(self).update(vars(draft))
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}


def _is_learned(name: str) -> bool:
    return name.endswith("_") or name in ("_history", "_compiled")


def _units(targets: Moments, dtype: np.dtype[Any], alike: bool) -> Array:
    """The scale of each output of a regression, or one scale for them all."""
    _refuse_overflow(targets, "y", dtype)
    spread = targets.spread.max() if alike else targets.spread
    return np.where(spread > 0, spread, 1.0)


def _refuse_overflow(moments: Moments, what: str, dtype: np.dtype[Any]) -> None:
    if not np.all(moments.spread < math.sqrt(np.finfo(dtype).max) / 1e3):
        raise ValueError(f"{what} has values too large to square in {dtype}: divide them down")
