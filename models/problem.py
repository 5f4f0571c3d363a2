"""A model's objective as a solver sees it: a function of one flat, well-scaled vector.

The graph runs on centred data, which only moves the intercept, and the first layer's weights
are `basis @ V`. Neither changes the objective, and together they make raw data as easy as scaled.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import minigraph as mg

from . import losses
from .samples import Array, Moments, Samples, blocks

Params = list[Array]
"""Each layer's weights and then its intercept: [W, b], or [W1, b1, W2, b2...]."""


_step = mg.compile(mg.value_and_grad(losses.objective))  # all fits share its traces


@dataclass
class Problem:
    """The samples, the form of the objective, and the map from a solver's point to parameters."""

    form: tuple[Any, ...]  # the last arguments of `losses.objective`
    samples: Samples
    shapes: list[tuple[int, ...]]
    dtype: np.dtype[Any]
    x_moments: Moments
    y_moments: Moments | None  # of a regression's targets
    basis: Array  # a matrix, or just its diagonal
    units: Array = 1.0  # how far a regression's targets spread
    origin: Params | None = None  # what the point 0 stands for, if not zeros

    def __post_init__(self) -> None:
        self.centre = self.x_moments.mean.astype(self.dtype)
        self.y_centre = 0.0 if self.y_moments is None else self.y_moments.mean
        self.point_shapes = [(self.basis.shape[-1], *self.shapes[0][1:]), *self.shapes[1:]]
        self.ends = np.cumsum([math.prod(shape) for shape in self.point_shapes])

    @property
    def unit(self) -> float:
        """The size of the objective for a model that has learned nothing, roughly."""
        return float(np.mean(np.square(self.units)))

    def penalty_curvature(self, l2: float) -> Array:
        """The penalty's second derivative along each entry of a point."""
        squares = np.square(self.basis, dtype=np.float64)
        lengths = squares.sum(axis=0) if squares.ndim == 2 else squares
        first = _times(lengths, np.ones(self.point_shapes[0]))
        rest = [np.full(shape, i % 2) for i, shape in enumerate(self.shapes[1:])]  # no intercepts
        return l2 * _flat([first, *rest])

    def batch(self, rows: Array) -> tuple[Array, Array, Array | None]:
        """Some rows, centred, with weights whose mean over all rows is 1."""
        X, y, weights = self.samples.X, self.samples.y[rows], self.samples.weights
        if self.y_moments is not None:
            y = (y - self.y_centre).astype(self.dtype)
        mean_weight = self.x_moments.weight / self.x_moments.count
        if weights is not None or mean_weight != 1:
            given = np.ones(len(y)) if weights is None else weights[rows]
            weights = (given / mean_weight).astype(self.dtype)
        return np.subtract(X[rows], self.centre, dtype=self.dtype, order="C"), y, weights

    def on_rows(self, point: Array, rows: Array) -> tuple[float, Array]:
        """The objective on one minibatch, and its slope."""
        value, grads = _step(self._centred(point), *self.batch(rows), *self.form)
        return float(value), self._slope(grads)

    def on_all(self, point: Array) -> tuple[float, Array]:
        """The objective on all samples, and its slope. Blocks add up in float64."""
        params, total = self._centred(point), 0.0
        sums = [np.zeros(shape) for shape in self.shapes]
        for rows in self._blocks():
            value, grads = _step(params, *self.batch(rows), *self.form)
            share = (rows.stop - rows.start) / len(self.samples)
            total += share * float(value)
            for gradient_sum, gradient in zip(sums, grads, strict=True):
                gradient_sum += share * gradient
        return total, self._slope(sums)

    def params_at(self, point: Array) -> Params:
        """The parameters for raw data that a point stands for."""
        W, b, *rest = self._centred(point)
        exact = np.asarray(b + self._shift(W))
        rounded = exact.astype(self.dtype)
        # Far from the origin an intercept is huge, and float32 would lose what matters of it.
        return [W, rounded if np.all(abs(rounded - exact) <= 1e-4 * self.units) else exact, *rest]

    def point_of(self, params: Params) -> Array:
        """The inverse of `params_at`, for a diagonal basis."""
        W, b, *rest = params
        V = (W.T / self.basis).T / self.units
        return _flat([V, (b - self._shift(W)) / self.units, *rest])

    def _shift(self, W: Array) -> Array:
        """What centring took out of the intercept."""
        return self.y_centre - self.centre.astype(np.float64) @ W

    def _centred(self, point: Array) -> Params:
        parts = zip(np.split(point, self.ends[:-1]), self.point_shapes, strict=True)
        V, b, *rest = (part.reshape(shape) for part, shape in parts)
        first = [_times(self.basis, V) * self.units, b * self.units]
        if self.origin:
            W, b = self.origin
            first = [first[0] + W, first[1] + (b - self._shift(W))]
        return [np.asarray(param, self.dtype, order="C") for param in first + rest]

    def _slope(self, grads: Params) -> Array:
        """The chain rule through `_centred`, for each output's objective in its own units."""
        dW, db, *rest = grads
        first = [_times(self.basis.T, dW) / self.units, db / self.units]
        return _flat(first + rest)

    def _blocks(self) -> Iterator[slice]:
        """Enough rows to spread the cost of a call, and few enough to stay in the cache."""
        width = max(max(shape, default=1) for shape in self.shapes)
        return blocks(len(self.samples), width, at_least=min(1024, 64 + 2**20 // width))


def _times(basis: Array, V: Array) -> Array:
    return basis @ V if basis.ndim == 2 else (basis * V.T).T


def _flat(arrays: Params) -> Array:
    return np.concatenate([np.ravel(array) for array in arrays])


REACHED_MAX_ITER = "it was still improving when it reached max_iter={}; raise max_iter"


@dataclass
class Progress:
    """How far a solver has got. It is what remains after Ctrl-C."""

    problem: Problem
    point: Array
    show: Callable[[float], None]
    losses: list[float] = field(default_factory=list)

    def reach(self, point: Array, loss: float) -> None:
        """Record one finished iteration."""
        self.point = point
        self.losses.append(loss)
        self.show(loss)

    def move_to(self, problem: Problem) -> None:
        """Go on from the origin of another problem."""
        self.problem, self.point = problem, np.zeros(problem.ends[-1])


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
