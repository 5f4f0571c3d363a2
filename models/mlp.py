"""The multilayer perceptron: softmax regression on features that are themselves learned."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

import minigraph as mg

from .classifier import Classifier
from .problem import Params, Problem
from .samples import Array
from .settings import is_count

ACTIVATIONS: dict[str, Callable[[mg.Node], mg.Node]] = {
    "relu": mg.relu,
    "tanh": mg.tanh,
    "sigmoid": mg.sigmoid,
    "logistic": mg.sigmoid,  # scikit-learn's name for it
    "identity": lambda x: x,
}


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

    def _scores(self, params: list[mg.Node], X: mg.Node) -> mg.Node:
        *hidden, (W_out, b_out) = zip(params[::2], params[1::2], strict=True)
        for W, b in hidden:
            X = ACTIVATIONS[self.activation_](X @ W + b)
        return X @ W_out + b_out

    def _params(self) -> Params:
        layers = zip(self.coefs_, self.intercepts_, strict=True)
        return [np.asarray(param) for layer in layers for param in layer]

    def _set_weights(self, params: Params) -> None:
        self.coefs_ = [W.copy() for W in params[::2]]
        self.intercepts_ = [b.copy() for b in params[1::2]]

    def _shapes(self, outputs: tuple[int, ...]) -> list[tuple[int, ...]]:
        widths = [self.n_features_in_, *map(int, np.ravel(self.hidden_layer_sizes)), *outputs]
        return [shape for ins, outs in pairwise(widths) for shape in [(ins, outs), (outs,)]]

    def _start(self, problem: Problem, rng: np.random.Generator) -> Array:
        """Random weights, so that the units differ, sized to keep the signal's scale."""
        if len(problem.shapes) == 2:
            return super()._start(problem, rng)
        params = [
            rng.normal(0, math.sqrt(2 / sum(shape)), shape) if shape[1:] else np.full(shape, 0.01)
            for shape in problem.shapes
        ]
        if ACTIVATIONS[self.activation_] is mg.sigmoid:
            params[:-2:2] = [4 * W for W in params[:-2:2]]  # its slope is only a quarter
        params[0][problem.x_moments.spread == 0] = 0  # no gradient would ever correct these
        return np.concatenate([param.ravel() for param in params])

    def _adam_rate(self, problem: Problem) -> float:
        return min(0.03, 0.5 / math.sqrt(problem.ends[-1]))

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
