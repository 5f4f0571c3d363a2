"""What a model is: parameters, a graph from them to scores, and a graph to the objective."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

import minigraph as mg

from . import inputs
from .errors import NotFittedError, for_sklearn
from .problem import Params
from .samples import Array, Moments, Samples, blocks, float_type
from .settings import Settings


class Model(Settings, ABC):
    """A linear model, unless a subclass builds other scores. `Estimator` adds the training."""

    coef_: Array
    intercept_: Array
    n_features_in_: int
    feature_names_in_: Array

    _curvature: ClassVar[float]  # the loss's usual second derivative in the scores

    def _scores(self, params: list[mg.Node], X: mg.Node) -> mg.Node:
        W, b = params
        return X @ W + b

    @abstractmethod
    def _losses(self, scores: mg.Node, y: mg.Node) -> mg.Node:
        """The loss of each sample."""

    def _objective(
        self, params: list[mg.Node], X: mg.Node, y: mg.Node, weights: mg.Node | None
    ) -> mg.Node:
        """The graph that `loss_graph` shows and that training differentiates."""
        losses = self._losses(self._scores(params, X).named("scores"), y)
        loss = mg.mean(losses if weights is None else weights * losses).named("loss")
        if not self.l2:
            return loss
        first, *rest = (mg.square(W).sum() for W in params[::2])
        penalty = (float(self.l2) / 2 * sum(rest, first)).named("penalty")
        return (loss + penalty).named("objective")

    def _loss_graph(self, params: Params, samples: Samples) -> mg.Node:
        dtype = np.result_type(float_type(samples.X), *params)
        layers = [""] if len(params) == 2 else range(1, len(params) // 2 + 1)
        names = [f"{letter}{layer}" for layer in layers for letter in "Wb"]
        variables = [
            mg.variable(np.asarray(p, dtype), n) for p, n in zip(params, names, strict=True)
        ]
        X = mg.constant(np.asarray(samples.X, dtype), "X")
        y = mg.constant(samples.y.astype(dtype) if samples.y.dtype.kind == "f" else samples.y, "y")
        if (given := samples.weights) is None:
            return self._objective(variables, X, y, None)
        weights = mg.constant((given / given.mean()).astype(dtype), "sample_weight")
        return self._objective(variables, X, y, weights)

    # Parameters, which live in scikit-learn's attributes and shapes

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
        """The y of the graph, from the user's."""

    @abstractmethod
    def _outputs(self, y: Array) -> tuple[int, ...]:
        """The shape of one sample's scores."""

    @abstractmethod
    def _target_moments(self, samples: Samples) -> Moments | None:
        """The statistics of targets that are to be centred and scaled, as the features are."""

    def _weighted(self, y: Array, weights: Array | None) -> Array | None:
        """How much each row counts in the objective."""
        return weights

    def _samples(self, X: Any, y: Any, sample_weight: Any) -> Samples:
        """Check data. The first that a model sees fixes its columns and its classes."""
        if self.__sklearn_is_fitted__():
            matrix = self._features(X)
        else:
            matrix = inputs.features(X)
            self.n_features_in_ = matrix.shape[1]
            if (names := inputs.feature_names(X)) is not None:
                self.feature_names_in_ = names
        targets = self._targets(inputs.per_row(y, "y", len(matrix)))
        weights = self._weighted(targets, inputs.sample_weights(sample_weight, len(matrix)))
        if weights is None or weights.all():
            return Samples(matrix, targets, weights)
        counts = weights > 0  # the other rows must not even sway the centring
        return Samples(matrix[counts], targets[counts], weights[counts])

    def _features(self, X: Any) -> Array:
        self._require_fitted()
        inputs.check_same_names(inputs.feature_names(X), getattr(self, "feature_names_in_", None))
        matrix = inputs.features(X)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: the columns that it had at fit"
            )
        return matrix

    # Prediction

    def _predicted(self, X: Any, link: Any = lambda scores: scores) -> Array:
        """A function of the scores of each row.

        Each block runs in float64, where large features can cancel against the intercept.
        """
        matrix, params = self._features(X), self._params()
        dtype = np.result_type(float_type(matrix), *params)
        constants = [mg.constant(np.asarray(param, np.float64)) for param in params]
        width = max(max(param.shape, default=1) for param in params)
        parts = (mg.constant(matrix[rows]) for rows in blocks(len(matrix), width))
        results = (link(self._scores(constants, part)).value for part in parts)
        return np.concatenate([r.astype(dtype) if r.dtype.kind == "f" else r for r in results])

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            name = type(self).__name__
            raise for_sklearn(NotFittedError)(f"this {name} is not fitted yet: call fit first")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")
