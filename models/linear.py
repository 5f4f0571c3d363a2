"""Three models with the scores X @ W + b. Only the loss tells them apart."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import minigraph as mg

from . import inputs
from .classifier import Classifier
from .estimator import Estimator
from .problem import Params
from .samples import Array, Moments, Samples


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(Estimator):
    """Least squares, for one output or several. With `l2` above 0 it is ridge regression.

    >>> from minigraph.models import LinearRegression
    >>> model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> print(model.coef_.round(6), model.intercept_.round(6))
    [2.] 1.0
    """

    l2: float = 0.0

    _curvature = 1.0

    def _losses(self, scores: mg.Node, y: mg.Node) -> mg.Node:
        squares = mg.mse(scores, y, reduction="none")
        return (squares if y.ndim == 1 else squares.sum(axis=1)) / 2

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go once through one chunk of the data, starting from what the model has learned."""
        draft = self._continued()
        return self._partial_fit(draft, draft._samples(X, y, sample_weight))

    def predict(self, X: Any) -> Array:
        """The outputs for each row."""
        return self._predicted(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of y's variance that is explained, averaged over the outputs."""
        predicted = self.predict(X)
        actual = self._targets(inputs.per_row(y, "y", len(predicted))).astype(np.float64)
        weights = inputs.sample_weights(sample_weight, len(predicted))
        error = np.average((actual - predicted) ** 2, 0, weights)
        variance = np.average((actual - np.average(actual, 0, weights)) ** 2, 0, weights)
        unexplained = np.where(variance > 0, error / np.where(variance > 0, variance, 1), error > 0)
        return float(1 - unexplained.mean())

    def _targets(self, y: Array) -> Array:
        y = inputs.numeric_targets(y)
        if not self.__sklearn_is_fitted__():
            return y
        outputs = np.shape(self.intercept_)
        if y[0].size != np.size(self.intercept_):
            raise ValueError(
                f"y has {y[0].size} output(s), and had {np.size(self.intercept_)} at fit"
            )
        return y.reshape(len(y), *outputs)

    def _outputs(self, y: Array) -> tuple[int, ...]:
        return tuple(y.shape[1:])

    def _target_moments(self, samples: Samples) -> Moments:
        return samples.moments(samples.y)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags  # only scikit-learn calls this

        targets = TargetTags(required=True, multi_output=True)
        return Tags("regressor", targets, regressor_tags=RegressorTags())


class LogisticRegression(Classifier):
    """Two classes. The second of `classes_` has the probability sigmoid(X @ W + b)."""

    def _losses(self, scores: mg.Node, y: mg.Node) -> mg.Node:
        return mg.binary_cross_entropy(scores, y, reduction="none")

    def _class_scores(self, scores: mg.Node) -> mg.Node:
        return mg.stack([mg.zeros_like(scores), scores], axis=1)  # softmax([0, z])[1] is sigmoid(z)

    def _set_classes(self, classes: Array) -> None:
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. LogisticRegression takes two classes, "
                f"and got {len(classes)} classes: use SoftmaxRegression"
            )
        super()._set_classes(classes)

    def _outputs(self, y: Array) -> tuple[int, ...]:
        return ()

    def _params(self) -> Params:
        return [np.asarray(self.coef_)[0], np.reshape(self.intercept_, ())]

    def _set_weights(self, params: Params) -> None:
        self.coef_, self.intercept_ = (np.array([param]) for param in params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class SoftmaxRegression(Classifier):
    """Any number of classes, with the probabilities softmax(X @ W + b).

    `loss` is "cross_entropy", or "mse" for their squared error against one-hot rows.
    """

    loss: str = "cross_entropy"

    def _losses(self, scores: mg.Node, y: mg.Node) -> mg.Node:
        if self.loss == "mse":
            targets = mg.one_hot(y, len(self.classes_), scores.dtype)
            return mg.mse(mg.softmax(scores), targets, reduction="none").sum(axis=1)
        return super()._losses(scores, y)

    def _check_settings(self) -> None:
        super()._check_settings()
        self._one_of("loss", ["cross_entropy", "mse"])
