"""What the classifiers share: labels, probabilities and accuracy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import minigraph as mg

from . import inputs, labels
from .estimator import Estimator
from .samples import Array, Samples
from .settings import between


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(Estimator):
    """A model with a score for each class, whose softmax is the class's probability."""

    class_weight: Mapping[Any, float] | str | None = None  # by label, or "balanced"

    _curvature = 0.05  # p (1 - p) is 0.25 at most, and far less once most samples are fitted

    def _losses(self, scores: mg.Node, y: mg.Node) -> mg.Node:
        return mg.cross_entropy(scores, y, reduction="none")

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
            given = labels.distinct(
                labels.as_labels(inputs.as_array(classes, "classes"), "classes")
            )
            if not hasattr(draft, "classes_"):
                draft._set_classes(given)
            elif sorted(labels.positions(given, draft.classes_)) != [*range(len(draft.classes_))]:
                raise ValueError(
                    f"classes={given.tolist()} differs from the model's {self.classes_.tolist()}"
                )
        return self._partial_fit(draft, draft._samples(X, y, sample_weight))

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
        predicted = labels.positions(self.predict(X), self.classes_)
        given = labels.as_labels(inputs.per_row(y, "y", len(predicted)))
        actual = labels.positions(given, self.classes_)
        if actual.max() < 0:
            labels.check_same_kind(given, self.classes_)
        weights = inputs.sample_weights(sample_weight, len(predicted))
        return float(np.average(predicted == actual, weights=weights))

    def _targets(self, y: Array) -> Array:
        y = labels.as_labels(y)
        if not hasattr(self, "classes_"):
            self._set_classes(labels.find_classes(y))
        return labels.class_numbers(y, self.classes_)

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
            given = labels.by_class_number(self.class_weight, self.classes_)
            factors = np.array([given.get(i, 1.0) for i in range(len(self.classes_))])[y]
        else:
            totals = np.bincount(y, weights)
            factors = (totals.mean() / np.where(totals > 0, totals, np.inf))[y]
        if not (combined := factors if weights is None else factors * weights).any():
            raise ValueError("class_weight is zero for every row, which leaves no samples")
        return combined

    def _check_settings(self) -> None:
        super()._check_settings()
        given = self.class_weight
        if isinstance(given, Mapping):
            valid = all(between(weight, 0, math.inf) for weight in given.values())
        else:
            valid = given is None or (isinstance(given, str) and given == "balanced")
        self._require("class_weight", valid, "'balanced', or a dict of weights of at least 0")

    def _check_learnable(self, samples: Samples) -> None:
        if samples.y.min() == samples.y.max():
            raise ValueError("only one class has rows whose weight is above zero")

    def _outputs(self, y: Array) -> tuple[int, ...]:
        return (len(self.classes_),)

    def _target_moments(self, samples: Samples) -> None:
        return None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn calls this

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
