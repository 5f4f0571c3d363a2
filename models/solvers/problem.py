"""A model's objective as a solver sees it: a function of one flat vector, called the point.

The point holds the intercept at the data's mean, and a matrix V whose weights are `basis.times(V)`.
These coordinates do not change the objective, but they make raw data as easy to fit as scaled data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .samples import (
    BLOCK_ENTRIES,
    FLOAT32,
    FLOAT64,
    Array,
    Moments,
    Samples,
    dense,
    float_type,
    is_sparse,
    or_one,
    row_blocks,
    take,
)

Params = list[Array]
"""Each layer's weights and then its intercept: [W, b], or [W1, b1, W2, b2...]."""

REACHED_MAX_ITER = "it was still improving when it reached max_iter={}; raise max_iter"

HARMLESS_OFFSET = {FLOAT32: 4, FLOAT64: 1e6}  # a column this many spreads from 0 needs no centring
FLOAT32_CANCELLATION = 1e3  # terms this many times larger than their sum need float64


class Basis(NamedTuple):
    """A linear map from a solver's V to the weights W. It is diagonal, except for one block."""

    diagonal: Array  # 0 in the block's columns
    columns: Array = np.arange(0)  # of X, which the block mixes
    block: Array = np.zeros((0, 0))
    inputs: Array = columns  # the rows of V that the block reads. They may be fewer than `columns`.

    def times(self, V: Array) -> Array:
        """The weights W."""
        W = (self.diagonal * V.T).T
        if self.block.size:
            W[self.columns] = self.block @ V[self.inputs]
        return W

    def transposed_times(self, dW: Array) -> Array:
        """The gradient for V, from the gradient for W."""
        dV = (self.diagonal * dW.T).T
        if self.block.size:
            dV[self.inputs] = self.block.T @ dW[self.columns]
        return dV


@dataclass
class Problem:
    """The objective, its samples, and the map from a solver's point to the parameters."""

    value_and_grad: Callable[..., tuple[Array, Params]]  # of the parameters, X, y and the weights
    row_losses: Callable[[Params, Samples], Array]  # each row's loss, without its weight
    l2: float
    curvature: float  # the loss's usual second derivative in the scores
    samples: Samples
    shapes: list[tuple[int, ...]]  # of the parameters
    dtype: np.dtype[Any]
    x_moments: Moments
    y_moments: Moments | None  # of a regression's targets
    basis: Basis
    units: Array = 1.0  # how far a regression's targets spread
    origin: Params | None = None  # what the point 0 stands for, if not zeros

    def __post_init__(self) -> None:
        self.is_linear = len(self.shapes) == 2
        self.is_regression = self.y_moments is not None
        self.is_classifier = not self.is_regression
        self.ridge = self.l2 / self.curvature
        # About the size of the objective, for a model that has learned nothing.
        self.unit = float(np.square(self.units).mean())
        self.size = 0  # of a point
        self.parts = []  # where each parameter lies in a point, and its shape
        for shape in self.shapes:
            end = self.size + math.prod(shape)
            self.parts.append((slice(self.size, end), shape))
            self.size = end
        *_, last_intercept = self.shapes
        self.outputs = math.prod(last_intercept)  # the scores of one row
        self._choose_precision()
        self.centre = self.x_moments.mean.astype(self.dtype)
        self.y_centre = self.y_moments.mean if self.y_moments else 0.0

    def _choose_precision(self) -> None:
        """Set the type to compute in, the way to centre X, and the rounding error that results."""
        X, offset = self.samples.X, self.x_moments.offset
        lost = cancellation(self.basis.block, self.x_moments.variance[self.basis.columns])
        if lost > FLOAT32_CANCELLATION:
            self.dtype = FLOAT64
        # We can subtract the mean from the rows, which takes a copy, or move the intercept, which
        # loses digits if the mean is far from 0. Sparse rows allow only the second way.
        is_far = offset > HARMLESS_OFFSET[self.dtype]
        if is_sparse(X):
            self.centres_rows = False
            if is_far:
                self.dtype = FLOAT64
        else:
            self.centres_rows = is_far or X.size <= BLOCK_ENTRIES
        if not self.centres_rows:
            lost *= 1 + offset
        self.type_eps = float(np.finfo(self.dtype).eps)
        self.eps = self.type_eps * (1 + lost / 30)  # the objective's relative rounding error

    # The objective and its gradient

    def batch(self, rows: Array) -> tuple[Array, Array, Array | None]:
        """X, y and the weights of some rows, as the graph takes them."""
        X, y = take(self.samples.X, rows), self.samples.y[rows]
        if self.centres_rows:
            X = np.subtract(X, self.centre, dtype=self.dtype)
        if self.is_regression:
            y = (y - self.y_centre).astype(self.dtype, copy=False)
        weights = None if self._weights is None else self._weights[rows]
        return X.astype(self.dtype, copy=False), y, weights

    @cached_property
    def _weights(self) -> Array | None:
        """The rows' weights, scaled so that their mean is 1 over all the chunks of a stream."""
        weights, moments = self.samples.weights, self.x_moments
        if weights is None:
            if moments.weight == moments.count:
                return None
            weights = np.ones(self.samples.count)
        return (weights / (moments.weight / moments.count)).astype(self.dtype)

    def on_rows(self, point: Array, rows: Array) -> tuple[float, Array]:
        """The objective on one minibatch, and its gradient."""
        value, grads = self.value_and_grad(self._for_graph(point), *self.batch(rows))
        return float(value), self._gradient(grads)

    def on_all(self, point: Array) -> tuple[float, Array]:
        """The objective on all samples, and its gradient. The blocks are added up in float64."""
        params = self._for_graph(point)
        total, sums = 0.0, [0.0] * len(params)
        for X, y, weights in self._only_batch or map(self.batch, self._blocks):
            value, grads = self.value_and_grad(params, X, y, weights)
            share = np.divide(len(y), self.samples.count)
            total += share * value
            sums = [so_far + share * grad for so_far, grad in zip(sums, grads, strict=True)]
        return float(total), self._gradient(sums)

    @cached_property
    def _blocks(self) -> list[slice]:
        return row_blocks(self.samples.X, self.shapes)

    @cached_property
    def _only_batch(self) -> list[tuple[Array, ...]]:
        """Data that fits in one block is prepared just once. For more data this list is empty."""
        first, *others = self._blocks
        return [] if others else [self.batch(first)]

    def gradient_noise(self, gradient: Array) -> float:
        """How much the gradient at the origin changes if the weights change in their last digit."""
        if not (self.origin and self.basis.block.size):
            return self.type_eps  # nothing cancels yet
        nudged = replace(self, origin=[param * (1 + 2 * self.type_eps) for param in self.origin])
        _, nudged_gradient = nudged.on_all(np.zeros(self.size))
        return self.type_eps + length(nudged_gradient - gradient)

    # From a point to parameters, and back

    def params_at(self, point: Array) -> Params:
        """The parameters that a point stands for."""
        W, b, *rest = self._centred(point)
        return [W, b + self._shift(W), *rest]

    def point_of(self, params: Params) -> Array:
        """The inverse of `params_at`, for a diagonal basis."""
        W, b, *rest = params
        V = (W.T / self.basis.diagonal).T
        return self._joined(V, b - self._shift(W), rest)

    def _shift(self, W: Array) -> Array:
        """The intercept for raw data, minus the intercept for centred data."""
        return self.y_centre - self.centre.astype(FLOAT64, copy=False) @ W

    def _centred(self, point: Array) -> Params:
        """The parameters for centred data."""
        V, b, *rest = (point[part].reshape(shape) for part, shape in self.parts)
        W = self.basis.times(V)
        if self.is_regression:
            W, b = W * self.units, b * self.units
        if self.origin:
            first_W, first_b = self.origin
            W, b = W + first_W, b + (first_b - self._shift(first_W))
        return [np.asarray(param, self.dtype, order="C") for param in (W, b, *rest)]

    def _for_graph(self, point: Array) -> Params:
        """The parameters for the rows that `batch` gives."""
        W, b, *rest = self._centred(point)
        return [W, b if self.centres_rows else b - self.centre @ W, *rest]

    def _gradient(self, grads: Params) -> Array:
        """The chain rule through `_for_graph`. Each output's error is measured in its units."""
        dW, db, *rest = grads
        if not self.centres_rows:
            dW = dW - np.multiply.outer(db, self.centre).T
        return self._joined(self.basis.transposed_times(dW), db, rest)

    def _joined(self, V: Array, b: Array, rest: Params) -> Array:
        """One vector, in which the first layer is divided by the targets' units."""
        if self.is_regression:
            V, b = V / self.units, b / self.units
        return np.concatenate([V, b, *rest], axis=None)

    # The type of the result

    def narrowed(self, params: Params, loss: float) -> Params:
        """The parameters in float32, if the data is float32 and the fit loses nothing by it."""
        if float_type(self.samples.X) is FLOAT64:
            return params
        exact_W, exact_b, *rest = params
        unit = self._unit_of_scores(loss)
        if cancellation(exact_W / unit, self.x_moments.variance) > FLOAT32_CANCELLATION:
            return params
        W, *rest = (param.astype(FLOAT32) for param in (exact_W, *rest))
        exact_b = exact_b + self.x_moments.mean @ (exact_W - W)
        b = exact_b.astype(FLOAT32)
        # Far from the origin an intercept is huge, and float32 would round away what matters.
        return [W, b if np.allclose(b, exact_b, rtol=0, atol=1e-4 * unit) else exact_b, *rest]

    def _unit_of_scores(self, loss: float) -> Array:
        """A size against which the rounding error of a score must be small."""
        if self.is_classifier:
            return 1.0
        y, error = self.samples.y, math.sqrt(loss)
        usual_target = or_one(np.median(np.unique(abs(dense(y[:512])))))
        is_exact = error <= 10 * np.finfo(float_type(y)).eps * usual_target
        # Rounding must not add to the errors, however small they are, unless there are none.
        return np.minimum(self.units, usual_target if is_exact else 100 * error)


def cancellation(W: Array, variance: Array) -> float:
    """How many times larger than 1 the terms of a score are, as when columns are nearly alike."""
    return math.sqrt(np.max(np.einsum("i,i...,i...->...", variance, W, W), initial=1))


def length(vector: Array) -> float:
    """The Euclidean length. For short vectors this is faster than NumPy's `norm`."""
    return math.sqrt(vector @ vector)


@dataclass
class Trajectory:
    """How far a solver has got. After Ctrl-C, the model is made from this."""

    problem: Problem
    point: Array
    show: Callable[[float], None]
    losses: list[float] = field(default_factory=list)
    iterations: int = 0
    loss: float = math.inf  # the latest

    def reach(self, point: Array, loss: float) -> None:
        """Record one finished iteration."""
        self.point, self.loss = point, loss
        self.losses.append(loss)
        self.iterations += 1
        self.show(loss)

    def has_settled(self, tol: float) -> bool:
        """Whether the last ten iterations lowered the objective by less than this share."""
        return self.iterations > 10 and self.losses[-11] <= (1 + tol) * self.loss

    def params(self) -> Params:
        """The parameters that it has reached."""
        return self.problem.params_at(self.point)

    def move(self, origin: Params | None = None, **changes: Any) -> None:
        """Change fields of the problem, and go on from `origin`, or else from the same weights."""
        if not self.losses:  # every fit starts at 0
            origin = None
        elif origin is None:
            origin = self.params()
        problem = replace(self.problem, origin=origin, **changes)
        self.problem, self.point = problem, np.zeros(problem.size)
