"""Evaluate the claimed gradient: for one upstream, with its rounding, and at which rate."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from ...core import Array
from ..problem import Layout, Problem, UnusableGradient, joined, precision
from .differences import Line, measure, scales

MAX_ARRAYS = 10  # that are measured
ENOUGH = 4  # measurements that agree


class WeightedSum:
    """A problem's outputs as one scalar, and the gradient that is claimed for that.

    Attributes:
        gradient: The claim at x, as one vector.
        rounding: How far rounding alone could have moved each of its entries.
        last_digit: Of the sum's value: the least that its noise can be.
    """

    def __init__(self, problem: Problem, outputs: Layout, upstream: Array) -> None:
        self.problem, self.outputs, self.upstream = problem, outputs, upstream
        self.point = problem.point
        self.last_digit = problem.eps * float(np.hypot.reduce(upstream * outputs.x, initial=0))
        self.parts = self.parts_at(self.point.x)
        self.gradient = self._vector(self.parts)
        self.rounding = self._rounding(max(problem.eps, precision(self.parts)))
        # A right formula can still overflow in a narrow type. So can an upstream of many scales.
        if problem.narrow_vjp and np.abs(upstream).max() <= 1e4 * np.abs(upstream).min():
            narrow = self._vector(problem.narrow_vjp(self.upstreams()))
            self.gradient = np.where(np.isfinite(narrow), self.gradient, narrow)

    def __call__(self, x: Array) -> float:
        """The sum's change from the point. It is NaN outside f's domain."""
        try:  # outputs that have not moved add exactly 0, and so no rounding
            value = float(self.upstream @ (self.problem.values(x) - self.outputs.x))
        except Exception:
            return math.nan
        return value if math.isfinite(value) else math.nan

    def upstreams(self, factor: float = 1) -> list[Array]:
        """A multiple of the upstream gradient, as an array for each output."""
        return self.outputs.split(factor * self.upstream)

    def parts_at(self, x: Array, factor: float = 1) -> list[Array]:
        """The claim at any point, for a multiple of the upstream, as the code gives it."""
        return self.problem.gradients(self.point.inputs(x), self.upstreams(factor))

    def is_linear(self) -> bool:
        """Whether a multiple of the upstream gives that multiple of the claim."""
        other = self._vector(self.parts_at(self.point.x, -2)) / -2
        return not (np.abs(other - self.gradient) > self.rounding + 1e-300).any()

    def bend(self, line: Line, distance: float) -> float:
        """How far the claimed slope along a line is from straight, as it is across a kink."""
        with contextlib.suppress(Exception):  # an end is outside the domain
            ends = sum(joined(self.parts_at(line.point(t))) for t in (distance, -distance))
            return abs(float((ends - 2 * self.gradient)[line.entries] @ line.weights))
        return 0.0

    def refuse_extra_axes(self) -> None:
        """Raise if right numbers come in a shape that would stretch their array in an update."""
        for name, like, part in zip(self.point.names, self.point.arrays, self.parts, strict=True):
            if like.size > 1 and np.broadcast_shapes(like.shape, part.shape) != like.shape:
                raise UnusableGradient.shape(name, like, part, "Its numbers are right.")

    def _vector(self, parts: Sequence[Array]) -> Array:
        for name, like, part in zip(self.point.names, self.point.arrays, parts, strict=True):
            if squeezed(part.shape) != squeezed(like.shape):
                raise UnusableGradient.shape(name, like, part)
        return joined(parts)

    def _rounding(self, eps: float) -> Array:
        """Each entry's last few digits, plus four times its change when x moves by 4 ulps."""
        random, x = np.random.default_rng(1), self.point.x
        sizes, change = np.nan_to_num(np.abs(self.gradient), posinf=0), np.zeros_like(x)
        for _ in range(2 if self.problem.movable else 0):
            shift = 4 * eps * random.choice([-1, 1], x.size)
            for point in (x * (1 + shift), x * (1 - shift)):
                with contextlib.suppress(Exception):  # the point is outside the domain
                    moved = np.abs(joined(self.parts_at(point)) - self.gradient)
                    change = np.fmax(change, np.nan_to_num(moved, posinf=0))
        first = self.point.starts[-1 - self.problem.scaled]  # a step is rounded as its weight is
        change[first:] += eps * np.abs(x[first:]) / self.problem.rate
        largest = joined([np.full(p.shape, p.max(initial=0)) for p in self.point.split(sizes)])
        digits = max(1e-7, min(100 * eps, 1e-5), 2 * eps)
        return digits * np.abs(self.gradient) + 4 * change + self.problem.tolerance * largest


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape without its axes of length 1."""
    return tuple(length for length in shape if length != 1)


def rate_of(total: WeightedSum) -> float:
    """The positive ratio of claimed to measured slopes that most of the scaled arrays share."""
    point, random, sizes = total.point, np.random.default_rng(10), scales(total.point.x)
    groups = point.split(np.arange(point.x.size))[-total.problem.scaled :]
    groups = [group.ravel() for group in groups if np.abs(total.gradient[group]).max() > 0]
    value, ratios, errors, votes = total(point.x), [], [], np.zeros(1)
    for group in groups[:: -max(1, len(groups) // MAX_ARRAYS)]:
        entries = group[total.gradient[group] != 0]
        along = total.gradient[entries] / np.abs(total.gradient[entries]).max()
        # Only a right array gives the same ratio in a second direction.
        for weights in (along, along * random.uniform(0.1, 1, along.size))[: entries.size]:
            line = Line(total, point.x, value, entries, weights)
            found = measure(line, line.steps(sizes)[6:], total.last_digit)
            if found.error < 0.01 * abs(found.slope):
                ratios.append(abs(total.gradient[entries] @ weights / found.slope))
                errors.append(found.error / abs(found.slope))
                slack = 1e-4 + np.add.outer(errors, errors)
                votes = (np.abs(np.log(np.divide.outer(ratios, ratios))) < slack).sum(axis=1)
        if votes.max() >= ENOUGH:
            break
    if not ratios:
        return 1.0
    numbers = [array for _, array in total.problem.data if not array.ndim]  # to break a tie
    is_known = [np.isclose(ratio, numbers, 1e-4, 0).any() for ratio in ratios]
    best = np.lexsort((np.array(errors), -votes - 1.5 * np.array(is_known)))[0]
    rounded = float(f"{ratios[best]:.3g}")
    return rounded if abs(rounded / ratios[best] - 1) < 1e-6 + errors[best] else float(ratios[best])
