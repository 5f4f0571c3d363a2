"""A model's objective as a solver sees it: a function of one flat, well-scaled vector.

The intercept is taken at the data's mean, and the first layer's weights are `basis @ V`. Neither
changes the objective, and together they make raw data as easy as scaled.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.sparse import issparse

import minigraph as mg

from . import losses
from .samples import BLOCK_ENTRIES, Array, Moments, Samples, row_blocks, take

Params = list[Array]
"""Each layer's weights and then its intercept: [W, b], or [W1, b1, W2, b2...]."""

REACHED_MAX_ITER = "it was still improving when it reached max_iter={}; raise max_iter"

HARMLESS_OFFSET = {4: 4, 8: 1e6}  # spreads from 0 at which a column needs no centring, by itemsize

_value_and_grad = mg.compile(mg.value_and_grad(losses.objective))  # all fits share its traces


@dataclass
class FitProblem:
    """The samples, the form of the objective, and the map from a solver's point to parameters."""

    form: tuple[Any, ...]  # the last arguments of `losses.objective`
    samples: Samples
    shapes: list[tuple[int, ...]]
    dtype: np.dtype[Any]
    x_moments: Moments
    y_moments: Moments | None  # of a regression's targets
    basis: Array  # a matrix, or just its diagonal
    block: tuple[Array, Array] | None = None  # some columns, and a matrix for their diagonal
    units: Array = 1.0  # how far a regression's targets spread
    origin: Params | None = None  # what the point 0 stands for, if not zeros
    lift: Callable[[Params], Params] = list  # to the user's columns, if the samples have others

    def __post_init__(self) -> None:
        X = self.samples.X
        self.centre = self.x_moments.mean.astype(self.dtype)
        # Subtracting it from the rows takes a copy, where moving the intercept loses digits.
        offset = self.x_moments.offset
        is_far = offset > HARMLESS_OFFSET[self.dtype.itemsize]
        self.centres_rows = not issparse(X) and (is_far or X.size <= BLOCK_ENTRIES)
        columns, matrix = self.block or (..., self.basis)
        lost = cancellation(matrix, self.x_moments.variance[columns])
        lost *= 1 if self.centres_rows else 1 + offset
        self.eps = float(np.finfo(self.dtype).eps) * (1 + lost / 30)  # the objective's rounding
        self.y_centre = 0.0 if self.y_moments is None else self.y_moments.mean
        shapes = [(self.basis.shape[-1], *self.shapes[0][1:]), *self.shapes[1:]]
        ends = [*accumulate(map(math.prod, shapes))]
        self.parts = [*zip(map(slice, [0, *ends], ends), shapes, strict=True)]
        self.size = ends[-1]
        self.blocks = row_blocks(X, self.shapes)
        # The size of the objective for a model that has learned nothing, roughly.
        self.unit = float(np.square(self.units).sum() / np.size(self.units))

    def batch(self, rows: Array) -> tuple[Array, Array, Array | None]:
        """Some rows as the graph takes them, with weights whose mean over all rows is 1."""
        X, y, weights = take(self.samples.X, rows), self.samples.y[rows], self.samples.weights
        if self.y_moments is not None:
            y = (y - self.y_centre).astype(self.dtype, copy=False)
        mean_weight = self.x_moments.weight / self.x_moments.count
        if weights is not None or mean_weight != 1:
            given = np.ones(len(y)) if weights is None else weights[rows]
            weights = (given / mean_weight).astype(self.dtype, copy=False)
        if self.centres_rows:
            return np.subtract(X, self.centre, dtype=self.dtype), y, weights
        return X.astype(self.dtype, copy=False), y, weights

    def on_rows(self, point: Array, rows: Array) -> tuple[float, Array]:
        """The objective on one minibatch, and its slope."""
        return self._on(point, self.batch(rows))

    def _on(self, point: Array, batch: tuple[Array, ...]) -> tuple[float, Array]:
        value, grads = _value_and_grad(self._for_graph(point), *batch, *self.form)
        return float(value), self._slope(grads)

    @cached_property
    def _only_batch(self) -> tuple[Array, ...]:
        return self.batch(self.blocks[0])

    def on_all(self, point: Array) -> tuple[float, Array]:
        """The objective on all samples, and its slope. Blocks add up in float64."""
        if len(self.blocks) == 1:
            return self._on(point, self._only_batch)
        params, total = self._for_graph(point), 0.0
        sums = [np.zeros(shape) for shape in self.shapes]
        for rows in self.blocks:
            value, grads = _value_and_grad(params, *self.batch(rows), *self.form)
            share = (rows.stop - rows.start) / len(self.samples)
            total += share * float(value)
            for gradient_sum, gradient in zip(sums, grads, strict=True):
                gradient_sum += share * gradient
        return total, self._slope(sums)

    def params_at(self, point: Array) -> Params:
        """The parameters for the samples' own columns that a point stands for."""
        W, b, *rest = self._centred(point)
        return [W, b + self._shift(W), *rest]

    def fitted_at(self, point: Array) -> Params:
        """The parameters for the user's columns, in the type of the data if that can hold them."""
        W, exact, *rest = self.lift(self.params_at(point))
        rounded = np.asarray(exact, W.dtype)
        # Far from the origin an intercept is huge, and float32 would lose what matters of it.
        is_close = np.all(abs(rounded - exact) <= 1e-4 * self.units)
        return [W, rounded if is_close else np.asarray(exact), *rest]

    def point_of(self, params: Params) -> Array:
        """The inverse of `params_at`, for a diagonal basis."""
        W, b, *rest = params
        V = (W.T / self.basis).T / self.units
        return _flat([V, (b - self._shift(W)) / self.units, *rest])

    def split(self, point: Array) -> Params:
        """A point or a slope as one array for each parameter."""
        return [point[part].reshape(shape) for part, shape in self.parts]

    def _shift(self, W: Array) -> Array:
        """What centring took out of the intercept."""
        return self.y_centre - self.centre.astype(np.float64, copy=False) @ W

    def _centred(self, point: Array) -> Params:
        V, b, *rest = self.split(point)
        W = _times(self.basis, V)
        if self.block:
            columns, matrix = self.block
            W[columns] = matrix @ V[columns]
        if self.y_moments is not None:
            W, b = W * self.units, b * self.units
        if self.origin:
            W, b = W + self.origin[0], b + (self.origin[1] - self._shift(self.origin[0]))
        return [np.asarray(param, self.dtype, order="C") for param in (W, b, *rest)]

    def _for_graph(self, point: Array) -> Params:
        W, b, *rest = self._centred(point)
        return [W, b if self.centres_rows else b - self.centre @ W, *rest]

    def _slope(self, grads: Params) -> Array:
        """The chain rule through `_for_graph`, for each output's objective in its own units."""
        dW, db, *rest = grads
        if not self.centres_rows:
            dW = dW - np.multiply.outer(db, self.centre).T
        dV = _times(self.basis.T, dW)
        if self.block:
            columns, matrix = self.block
            dV[columns] = matrix.T @ dW[columns]
        if self.y_moments is not None:
            dV, db = dV / self.units, db / self.units
        return _flat([dV, db, *rest])


def cancellation(basis: Array, variance: Array) -> float:
    """How many times larger than a score its terms can be, as when columns are nearly alike."""
    if basis.ndim == 1:
        return 1.0
    return math.sqrt(np.einsum("i,ij,ij->j", variance, basis, basis).max(initial=1))


def _times(basis: Array, V: Array) -> Array:
    return basis @ V if basis.ndim == 2 else (basis * V.T).T


def _flat(arrays: Params) -> Array:
    return np.concatenate(arrays, axis=None)


@dataclass
class Trajectory:
    """How far a solver has got. It is what remains after Ctrl-C."""

    problem: FitProblem
    point: Array
    show: Callable[[float], None]
    losses: list[float] = field(default_factory=list)

    def reach(self, point: Array, loss: float) -> None:
        """Record one finished iteration."""
        self.point = point
        self.losses.append(loss)
        self.show(loss)

    def params(self) -> Params | None:
        """The parameters that it has reached, to be another problem's origin."""
        return self.problem.params_at(self.point) if self.losses else None

    def move_to(self, problem: FitProblem) -> None:
        """Go on from the origin of another problem."""
        self.problem, self.point = problem, np.zeros(problem.size)


@contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the loss after each iteration."""
    if not shown:
        yield lambda loss: None
        return
    from rich import progress  # slow to import, and most fits do without it

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress("{task.description}", *columns, "{task.fields[loss]}") as bar:
        task = bar.add_task(title, total=total, loss="")
        yield lambda loss: bar.update(task, advance=1, loss=f"loss {loss:.6g}")
        bar.update(task, total=bar.tasks[0].completed)  # having converged early is being done
