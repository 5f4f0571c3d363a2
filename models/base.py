"""What all models share: prediction, and the way from the user's data to a solver.

Training works on a copy of the model, called the draft. So a failure leaves the model as it was.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np

import minigraph as mg

from . import inputs, losses, storage
from .protocol import ConvergenceWarning, NotFittedError, Settings, for_sklearn, warn
from .solvers.descent import Descent, History, standardising
from .solvers.full_batch import minimise
from .solvers.problem import Basis, Params, Problem, Trajectory
from .solvers.robust import has_long_tail, usual_moments
from .solvers.samples import FLOAT64, Array, Moments, Samples, float_type, or_one, row_blocks, take

STEPS_OF_A_FIT = 10_000  # after `fit`, `partial_fit` steps as gently as after this many steps

_value_and_grad = mg.compile(mg.value_and_grad(losses.objective))  # all fits share its traces


class Model(Settings, ABC):
    """Parameters, the data that they fit, and predictions. `Estimator` adds the training."""

    coef_: Array
    intercept_: Array
    n_features_in_: int
    feature_names_in_: Array

    _curvature: ClassVar[float]  # the loss's usual second derivative in the scores
    _loss: Any  # of each sample, from its scores
    _is_regression = False

    def _activation(self) -> losses.Activation | None:
        return None

    def _form(self) -> tuple[float | None, losses.Loss, losses.Activation | None]:
        """The last arguments of `losses.objective`, which tell one model from another."""
        return float(self.l2) or None, self._loss, self._activation()

    def _loss_graph(self, params: Params, samples: Samples) -> mg.Node:
        dtype = np.result_type(float_type(samples.X), *params)
        layers = len(params) // 2
        numbers = [""] if layers == 1 else range(1, layers + 1)
        names = [f"{letter}{number}" for number in numbers for letter in "Wb"]
        variables = [
            mg.variable(param.astype(dtype), name)
            for param, name in zip(params, names, strict=True)
        ]
        X = mg.constant(samples.X.astype(dtype, copy=False), "X")
        y = mg.constant(_floats_as(dtype, samples.y), "y")
        weights = samples.weights
        if weights is not None:
            weights = mg.constant((weights / weights.mean()).astype(dtype), "sample_weight")
        return losses.objective(variables, X, y, weights, *self._form())

    # Parameters. They are stored in scikit-learn's attributes, with its shapes.

    def _params(self) -> Params:
        return [np.transpose(self.coef_), np.asarray(self.intercept_)]

    def _set_weights(self, params: Params) -> None:
        W, b = params
        self.coef_, self.intercept_ = W.T.copy(), b.copy()[()]

    def _shapes(self, outputs: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [(self.n_features_in_, *outputs), outputs]

    # Data

    @abstractmethod
    def _targets(self, y: Array) -> Array:
        """Check the user's y, and turn it into the y that the loss takes."""

    def _outputs(self, y: Array) -> tuple[int, ...]:
        """The shape of one sample's scores."""
        _, *outputs = y.shape
        return tuple(outputs)

    def _weighted(self, y: Array, weights: Array | None) -> Array | None:
        """How much each row counts in the objective."""
        return weights

    def _samples(self, X: Any, y: Any, sample_weight: Any) -> Samples:
        """Check data. The first data that a model sees fixes its columns and its classes."""
        if self.__sklearn_is_fitted__():
            matrix = self._features(X)
        else:
            matrix = inputs.features(X)
            if (names := inputs.feature_names(X)) is not None:
                self.feature_names_in_ = names
        rows, self.n_features_in_ = matrix.shape
        targets = self._targets(inputs.per_row(y, "y", rows))
        weights = self._weighted(targets, inputs.sample_weights(sample_weight, rows))
        if weights is None or weights.all():
            return Samples(matrix, targets, weights)
        kept = weights > 0  # a row of weight 0 must not even change the centring
        return Samples(matrix[kept], targets[kept], weights[kept])

    @property
    def _feature_names(self) -> Array | None:
        return getattr(self, "feature_names_in_", None)

    def _features(self, X: Any) -> Array:
        """Check X, which must have the columns that the model was fitted on."""
        self._require_fitted()
        inputs.check_same_names(inputs.feature_names(X), self._feature_names)
        matrix = inputs.features(X)
        _, columns = matrix.shape
        if columns != self.n_features_in_:
            raise ValueError(
                f"X has {columns} features, but {self._name} is expecting "
                f"{self.n_features_in_} features as input: the columns that it had at fit"
            )
        return matrix

    # Prediction

    def _output_scores(self, scores: mg.Node) -> mg.Node:
        """One score for each output or class, from the scores that the loss takes."""
        return scores

    def _predicted(self, X: Any, link: Any = lambda scores: scores) -> Array:
        """A function of the scores of each row."""
        matrix, params = self._features(X), self._params()
        dtype = np.result_type(float_type(matrix), *params)
        blocks = self._scores_in_blocks(params, matrix)
        results = [_floats_as(dtype, link(self._output_scores(z)).value) for _, z in blocks]
        return np.concatenate(results)

    def _scores_in_blocks(self, params: Params, X: Array) -> Iterator[tuple[slice, mg.Node]]:
        """The scores, in float64, since large features can cancel against the intercept."""
        constants = [mg.constant(param.astype(FLOAT64, copy=False)) for param in params]
        for rows in row_blocks(X, [param.shape for param in params]):
            yield rows, losses.scores(constants, mg.constant(take(X, rows)), self._activation())

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise for_sklearn(NotFittedError)(f"{self!r} is not fitted yet: call fit first")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")


class Estimator(Model):
    """A model that can be trained and saved."""

    loss_curve_: list[float]
    n_iter_: int
    _history: History | None = None
    _steps_at_full_rate = 20  # about how long `partial_fit` keeps its first learning rate

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch. Ctrl-C keeps the iterations that finished.

        Args:
            X: A row of numbers for each sample: a list, an array, a memory map, a data frame or
                a SciPy sparse matrix. It needs no scaling.
            y: A label for each row, or in a regression a number or a row of numbers.
            sample_weight: How much each row counts: 2 is twice, and 0 leaves it out.

        Returns:
            The model.

        Raises:
            ValueError: For bad data or settings, or if `lr` makes training diverge. The model
                stays as it was.
        """
        draft = self._blank()
        samples = draft._samples(X, y, sample_weight)
        draft._check_whole(samples, to_fit=True)
        self._warn_of_unused(self.solver)
        problem, rng = draft._problem(samples, self.solver), self._rng()
        draft._history = History(problem.x_moments, problem.y_moments, STEPS_OF_A_FIT)
        with _progress_bar(self._name, self.max_iter, self.verbose) as show:
            trajectory = Trajectory(problem, draft._start(problem, rng), show)
            try:
                shortfall = draft._solve(trajectory, rng)
            except KeyboardInterrupt as interrupt:
                if trajectory.losses:
                    self._adopt(draft, problem, trajectory)
                    interrupt.add_note(f"The model is usable, as of iteration {self.n_iter_}.")
                raise
        if shortfall:  # we warn first, since a filter may turn the warning into an error
            warn(f"{self._name} did not converge: {shortfall}", ConvergenceWarning)
        return self._adopt(draft, problem, trajectory)

    def _partial_fit(self, draft: Self, samples: Samples) -> Self:
        solver = "sgd" if self.solver == "sgd" else "adam"
        self._warn_of_unused(solver)
        past = draft._history
        problem = draft._problem(samples, solver, past)
        if past:
            steps, state, rng = past.steps, past.optimizer_state, self._rng(past.steps)
            point = past.resumed(problem, draft._params())
        else:
            steps, state, rng = 0, {}, self._rng()
            point = draft._start(problem, rng)
        descent = draft._descent(problem, point, rng, state)
        if self.lr is None:  # a stream cannot wait for the loss to level off, so its rate fades
            descent.optimizer.lr /= math.sqrt(1 + steps / self._steps_at_full_rate)
        with _progress_bar(self._name, 1, self.verbose) as show:
            trajectory = Trajectory(problem, point, show)
            descent.once(trajectory, retries=0 if self.lr else 4)  # we only change our own rate
        steps += descent.steps_per_epoch
        state = descent.optimizer.state.get(descent.variable, {})
        draft._history = History(problem.x_moments, problem.y_moments, steps, state)
        return self._adopt(draft, problem, trajectory)

    def loss_graph(self, X: Any, y: Any, sample_weight: Any = None) -> mg.Node:
        """The objective as a graph, for `mg.draw` and `mg.gradcheck`.

        Args:
            X: The rows, as for `fit`.
            y: Their labels or targets.
            sample_weight: How much each row counts.

        Returns:
            A node whose variables are W and b (W1, b1, W2... in an MLP). They hold copies of the
            fitted values, or before `fit` those that training would start from.

        Example:
            >>> from minigraph.models import LogisticRegression
            >>> loss = LogisticRegression().loss_graph([[0.0], [1.0]], ["no", "yes"])
            >>> print(loss.value.round(4), [node.name for node in loss.variables()])
            0.6931 ['W', 'b']
        """
        is_fitted = self.__sklearn_is_fitted__()
        draft = self if is_fitted else self._blank()
        samples = draft._samples(X, y, sample_weight)
        draft._check_whole(samples, to_fit=False)
        if is_fitted:
            return self._loss_graph(self._params(), samples)
        problem = draft._problem(samples, self.solver)
        start = problem.params_at(draft._start(problem, self._rng()))
        return draft._loss_graph(problem.narrowed(start, problem.unit), samples)

    def save(self, path: storage.PathLike) -> None:
        """Write the model to a file for `load`. An older file is replaced whole, or not at all.

        Args:
            path: Exactly where to write. No suffix is added.

        Raises:
            TypeError: For a subclass, or labels such as enums, which only pickle can store.
            ValueError: If attributes were edited so that the file would not load.
        """
        self._require_fitted()
        storage.save(self, path)

    # The problem that a solver gets

    def _check_whole(self, samples: Samples, to_fit: bool) -> None:
        """Refuse data that would do as one chunk of a stream, but not as all the data."""

    def _problem(self, samples: Samples, solver: str, past: History | None = None) -> Problem:
        """The objective on standardised columns, with the statistics of any earlier chunks."""
        shapes, dtype = self._shapes(self._outputs(samples.y)), float_type(samples.X)
        if past:  # float64 weights stay float64 on a chunk of float32
            dtype = np.result_type(dtype, self._params()[0])
        is_full_batch = solver == "lbfgs"
        x, y, units = samples.moments(samples.X), None, 1.0
        _refuse_overflow(x, "X", FLOAT64)
        if self._is_regression:  # its optimum depends on the far values, so they set the scale
            y = samples.moments(samples.y)
            if past and past.y_moments:
                y = past.y_moments.merged(y)
            _refuse_overflow(y, "y", dtype)
            units = or_one(y.spread.max() if is_full_batch else y.spread)
        elif len(shapes) > 2 or not is_full_batch:  # only whitening can deal with far values
            x = usual_moments(samples, x, past.x_moments if past else None)
        if past:
            x = past.x_moments.merged(x)
            _refuse_overflow(x, "X", FLOAT64)
        l2, form = float(self.l2), self._form()
        diagonal = standardising(x, l2 / self._curvature)
        basis = Basis(diagonal if is_full_batch else diagonal.astype(dtype))

        def objective(*params_and_batch: Any) -> Any:
            return _value_and_grad(*params_and_batch, *form)

        def row_losses(params: Params, samples: Samples) -> Array:
            blocks = self._scores_in_blocks(params, samples.X)
            return np.concatenate([self._loss(z, samples.y[rows]).value for rows, z in blocks])

        return Problem(
            objective, row_losses, l2, self._curvature, samples, shapes, dtype, x, y, basis, units
        )

    def _start(self, problem: Problem, rng: np.random.Generator) -> Array:
        return np.zeros(problem.size)

    # Choosing the solver

    def _solve(self, trajectory: Trajectory, rng: np.random.Generator) -> str | None:
        """Run the solver to its end. Return why it stopped short, or None if it converged."""
        problem = trajectory.problem
        if self.solver != "lbfgs":
            descent = self._descent(problem, trajectory.point, rng, {})
            shortfall = descent.run(trajectory, self.max_iter, self.tol)
            can_go_on = problem.is_linear and trajectory.iterations < self.max_iter
            if not (can_go_on and has_long_tail(problem.samples, descent.plain_moments)):
                return shortfall
            # Minibatch steps cannot serve both far values and usual ones, so L-BFGS finishes.
            if shortfall:  # they ended above their start
                trajectory.point = np.zeros(problem.size)
            trajectory.move(x_moments=descent.plain_moments, units=np.max(problem.units))
        shortfall = minimise(trajectory, self.max_iter, self.tol)
        if not trajectory.losses:  # it began at the optimum
            loss, _ = trajectory.problem.on_all(trajectory.point)
            trajectory.reach(trajectory.point, loss)
        return shortfall

    def _descent(self, problem: Problem, point: Array, rng: Any, state: dict[str, Any]) -> Descent:
        """SGD or Adam at this point, with the optimiser's `state` from the last chunk."""
        rows = problem.samples.count
        size = min(self.batch_size or rows, rows)
        variable = mg.variable(point.astype(problem.dtype))
        optimizer: mg.SGD | mg.Adam
        if self.solver == "sgd":
            optimizer, own_key = mg.SGD([variable], 0, self.momentum), "velocity"
        else:
            optimizer, own_key = mg.Adam([variable], 0), "mean"
        if own_key in state:  # the user may have changed the solver
            optimizer.state[variable] = dict(state)
        descent = Descent(problem, optimizer, size, rng)
        optimizer.lr = float(self.lr or descent.default_rate())
        return descent

    # Drafts. When training has succeeded, the model takes over the draft's attributes.

    def _blank(self) -> Self:
        """A model with the same settings, which has learned nothing."""
        draft = Estimator._continued(self)
        for name in vars(self):
            if name.endswith("_") or name == "_history":
                delattr(draft, name)
        return draft

    def _continued(self) -> Self:
        """A copy to train on, which has learned what this model has."""
        self._check_settings()
        return copy.copy(self)

    def _adopt(self, draft: Self, problem: Problem, trajectory: Trajectory) -> Self:
        draft._set_weights(problem.narrowed(trajectory.params(), trajectory.loss))
        draft.loss_curve_ = getattr(draft, "loss_curve_", []) + trajectory.losses
        draft.n_iter_ = len(draft.loss_curve_)
        self.__dict__ = draft.__dict__  # in one step, which Ctrl-C cannot split
        return self


@contextmanager
def _progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the loss after each iteration."""
    if not shown:
        yield lambda loss: None
        return
    from rich import progress  # slow to import, and most fits do without it

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress("{task.description}", *columns, "{task.fields[loss]}") as bar:
        task = bar.add_task(title, total=total, loss="")
        yield lambda loss: bar.update(task, advance=1, loss=f"loss {loss:.6g}")
        bar.update(task, total=bar.tasks[0].completed)  # a fit that converged early is complete


def _floats_as(dtype: np.dtype[Any], array: Array) -> Array:
    """Convert an array of floats. Class numbers stay whole numbers."""
    return array.astype(dtype) if array.dtype.kind == "f" else array


def _refuse_overflow(moments: Moments, what: str, dtype: np.dtype[Any]) -> None:
    if not np.all(moments.spread < math.sqrt(np.finfo(dtype).max) / 1e3):
        raise ValueError(f"{what} has values too large to square in {dtype}: divide them down")
