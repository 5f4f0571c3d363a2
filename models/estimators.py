"""The four models: each one's loss, and its targets, predictions and attributes."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

import minigraph as mg

from . import inputs, losses, storage
from .base import Estimator
from .problem import FitProblem, Params
from .protocol import between, is_count
from .samples import Array, Moments, Samples

ACTIVATIONS: dict[str, losses.Activation] = {
    "relu": mg.relu,
    "tanh": mg.tanh,
    "sigmoid": mg.sigmoid,
    "logistic": mg.sigmoid,  # scikit-learn's name for it
    "identity": lambda x: x,
}
NO_ROWS_LEFT = "class_weight is zero for every row, which leaves no samples"


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(Estimator):
    """A model with a score for each class, whose softmax is the class's probability."""

    class_weight: Mapping[Any, float] | str | None = None  # by label, or "balanced"

    _curvature = 0.05  # p (1 - p) is 0.25 at most, and far less once most samples are fitted

    def _loss(self) -> losses.Loss:
        return losses.softmax_loss

    def _class_scores(self, scores: mg.Node) -> mg.Node:
        return scores

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go once through one chunk of the data, starting from what the model has learned.

        Give `classes`, every label there will be, with the first chunk unless it shows them all.
        """
        draft = self._continued()
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the labels at once: give partial_fit a dict, "
                "with samples / (classes × samples of that class) for each label"
            )
        if classes is not None:
            given = inputs.distinct(
                inputs.as_labels(inputs.as_array(classes, "classes"), "classes")
            )
            if not hasattr(draft, "classes_"):
                draft._set_classes(given)
            elif sorted(inputs.positions(given, draft.classes_)) != [*range(len(draft.classes_))]:
                raise ValueError(
                    f"classes={given.tolist()} differs from the model's {self.classes_.tolist()}"
                )
        if samples := draft._samples(X, y, sample_weight):
            return self._partial_fit(draft, samples)
        vars(self).update(vars(draft))  # all its rows have a class weight of 0: keep the classes
        return self

    def predict(self, X: Any) -> Array:
        """The most probable label of each row."""
        best = self._predicted(X, lambda scores: mg.argmax(self._class_scores(scores), axis=1))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """For each row, the probability of each of `classes_`."""
        return self._predicted(X, lambda scores: mg.exp(mg.log_softmax(self._class_scores(scores))))

    def predict_log_proba(self, X: Any) -> Array:
        """The log of `predict_proba`, which stays finite where that rounds to 0."""
        return self._predicted(X, lambda scores: mg.log_softmax(self._class_scores(scores)))

    def decision_function(self, X: Any) -> Array:
        """The score of each class; with two classes, just the log-odds of the second."""
        scores = self._predicted(X, self._class_scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose label is predicted."""
        predicted = inputs.positions(self.predict(X), self.classes_)
        given = inputs.as_labels(inputs.per_row(y, "y", len(predicted)))
        actual = inputs.positions(given, self.classes_)
        if actual.max() < 0:
            inputs.check_same_kind(given, self.classes_)
        weights = inputs.sample_weights(sample_weight, len(predicted))
        return float(np.average(predicted == actual, weights=weights))

    def _targets(self, y: Array) -> Array:
        y = inputs.as_labels(y)
        if not hasattr(self, "classes_"):
            self._set_classes(inputs.find_classes(y))
        return inputs.class_numbers(y, self.classes_)

    def _set_classes(self, classes: Array) -> None:
        if len(classes) < 2:
            raise ValueError(
                f"a classifier needs at least two classes, and got one class: {classes.tolist()}. "
                "If this is a first chunk for partial_fit, list them all with classes="
            )
        self.classes_: Array = classes

    def _weighted(self, y: Array, weights: Array | None) -> Array | None:
        if self.class_weight is None:
            return weights
        if isinstance(self.class_weight, Mapping):
            given = inputs.by_class_number(self.class_weight, self.classes_)
            factors = np.array([given.get(i, 1.0) for i in range(len(self.classes_))])
        else:
            totals = np.bincount(y, weights)
            factors = totals.mean() / np.where(totals > 0, totals, np.inf)
        if not factors.any():
            raise ValueError(NO_ROWS_LEFT)
        return factors[y] if weights is None else factors[y] * weights

    def _check_settings(self) -> None:
        super()._check_settings()
        given = self.class_weight
        if isinstance(given, Mapping):
            valid = all(between(weight, 0, math.inf) for weight in given.values())
        else:
            valid = given is None or (isinstance(given, str) and given == "balanced")
        self._require("class_weight", valid, "'balanced', or a dict of weights of at least 0")

    def _check_whole(self, samples: Samples, to_fit: bool) -> None:
        if not samples:
            raise ValueError(NO_ROWS_LEFT)
        if to_fit and samples.y.min() == samples.y.max():
            raise ValueError("only one class has rows whose weight is above zero")

    def _outputs(self, y: Array) -> tuple[int, ...]:
        return (len(self.classes_),)

    def _target_moments(self, samples: Samples) -> None:
        return None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags  # only it calls this

        targets, given = TargetTags(required=True), InputTags(sparse=True)
        return Tags("classifier", targets, classifier_tags=ClassifierTags(), input_tags=given)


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

    def _loss(self) -> losses.Loss:
        return losses.squared_error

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
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags  # only it calls this

        targets, given = TargetTags(required=True, multi_output=True), InputTags(sparse=True)
        return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=given)


class LogisticRegression(Classifier):
    """Two classes. The second of `classes_` has the probability sigmoid(X @ W + b)."""

    def _loss(self) -> losses.Loss:
        return losses.logistic_loss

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

    def _loss(self) -> losses.Loss:
        return losses.softmax_squared_error if self.loss == "mse" else losses.softmax_loss

    def _check_settings(self) -> None:
        super()._check_settings()
        self._one_of("loss", ["cross_entropy", "mse"])


@dataclass(eq=False, repr=False)
class MLPClassifier(Classifier):
    """Hidden layers of the given sizes, then a score for each class.

    `coefs_[i]` and `intercepts_[i]` lead from layer i to the next, and apply to the raw features.
    """

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    batch_size: int | None = 128

    _curvature = 1.0
    _steps_at_full_rate = 1000

    def _activation(self) -> losses.Activation:
        return ACTIVATIONS[self.activation_]

    def _params(self) -> Params:
        layers = zip(self.coefs_, self.intercepts_, strict=True)
        return [np.asarray(param) for layer in layers for param in layer]

    def _set_weights(self, params: Params) -> None:
        self.coefs_ = [W.copy() for W in params[::2]]
        self.intercepts_ = [b.copy() for b in params[1::2]]

    def _shapes(self, outputs: tuple[int, ...]) -> list[tuple[int, ...]]:
        widths = [self.n_features_in_, *map(int, np.ravel(self.hidden_layer_sizes)), *outputs]
        return [shape for ins, outs in pairwise(widths) for shape in [(ins, outs), (outs,)]]

    def _start(self, problem: FitProblem, rng: np.random.Generator) -> Array:
        """Random weights, so that the units differ, sized to keep the signal's scale."""
        if len(problem.shapes) == 2:
            return super()._start(problem, rng)
        params = [
            rng.normal(0, math.sqrt(2 / sum(shape)), shape) if shape[1:] else np.full(shape, 0.01)
            for shape in problem.shapes
        ]
        if self._activation() is mg.sigmoid:
            params[:-2:2] = [4 * W for W in params[:-2:2]]  # its slope is only a quarter
        params[0][problem.x_moments.spread == 0] = 0  # no gradient would ever correct these
        return np.concatenate([param.ravel() for param in params])

    def _adam_rate(self, problem: FitProblem) -> float:
        return min(0.03, 0.5 / math.sqrt(problem.size))

    def _check_settings(self) -> None:
        super()._check_settings()
        self._one_of("activation", ACTIVATIONS)
        counts = all(map(is_count, np.array(self.hidden_layer_sizes, object).ravel()))
        self._require("hidden_layer_sizes", counts, "whole numbers of at least 1")

    def _set_classes(self, classes: Array) -> None:
        super()._set_classes(classes)
        self.activation_ = self.activation  # the weights fit this one, whatever is set later

    def _continued(self) -> Any:
        draft = super()._continued()
        if self.__sklearn_is_fitted__():
            shapes = [param.shape for param in self._params()]
            if (shapes, self.activation_) != (self._shapes(shapes[-1]), self.activation):
                raise ValueError("hidden_layer_sizes or activation changed since fit: fit afresh")
        return draft


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `model.save` wrote. Nothing in the file is run as code."""
    return storage.load(
        path, [LinearRegression, LogisticRegression, SoftmaxRegression, MLPClassifier]
    )
