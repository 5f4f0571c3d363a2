"""Measure a slope by finite differences, with an error bar and no step size to choose.

A short step drowns in rounding, and a long one in curvature. So try ever longer steps, give
each estimate its own error, and keep the best.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core import Array

Function = Callable[[Array], float]
Trouble = Literal["kink", "edge", "noise"]

RATIO = 4  # between one step and the next
SHORTEST = 1e-12  # relative to |x|
LONGEST = 4  # relative to max(|x|, 1)
ENOUGH = 3e-8  # a relative error at which no longer step is tried


def scales(x: Array) -> Array:
    """The size of each entry. A zero has none, so it borrows the typical one."""
    sizes = np.where(np.isfinite(x), np.abs(x), 0)
    typical = min(np.median(sizes[sizes > 0]), 1) if sizes.any() else 1
    return np.maximum(np.where(sizes > 0, sizes, typical), 1e-290)


def reaches(x: Array) -> Array:
    """How far to move each entry when all move together. A tiny one goes as far as most do."""
    sizes = scales(x)
    return np.maximum(sizes, np.median(sizes))


def central(f: Callable[[float], Array], step: float) -> Array:
    """The central difference of f at 0. Its error falls with the square of the step."""
    return (f(step) - f(-step)) / (2 * step)


def slope_along(f: Callable[[Array], Array], x: Array, way: Array, step: float) -> Array:
    """The central difference of f at x, in the direction `way`."""
    return central(lambda t: f(x + t * way), step)


class Line:
    """f on a line through x, on which the chosen `entries` move at the speeds `weights`."""

    def __init__(self, f: Function, x: Array, value: float, entries: Array, weights: Array) -> None:
        self.f, self.x, self.entries, self.weights = f, x, entries, weights
        self.value, self.known = value, {0.0: value}

    def __call__(self, t: float) -> float:
        """f at distance t from x. It is NaN outside f's domain."""
        if t not in self.known:
            self.known[t] = self.f(self.point(t))
        return self.known[t]

    def point(self, t: float) -> Array:
        """The point at distance t from x."""
        point = self.x.copy()
        point[self.entries] += t * self.weights
        return point

    @functools.cached_property
    def unit(self) -> float:
        """The distance at which some entry has moved by max(|x|, 1)."""
        return float(np.min(np.maximum(np.abs(self.x[self.entries]), 1) / np.abs(self.weights)))

    def steps(self, sizes: Array) -> list[float]:
        """The steps to try. They are powers of two, so that x + step is seldom rounded."""
        shortest = max(SHORTEST * np.min(sizes[self.entries] / np.abs(self.weights)), 1e-305)
        longest = min(LONGEST * self.unit, 1e308)
        first, last = math.floor(math.log2(shortest)), math.floor(math.log2(longest))
        return [2.0**power for power in range(first, last + 1, int(math.log2(RATIO)))]

    def central(self, step: float) -> float:
        """The mean of the slopes to the right and to the left."""
        return float(central(self, step))

    def gap(self, step: float) -> float:
        """The slope to the right, less the slope to the left."""
        right, left = self._rises(step)
        return (right + left) / step

    def movement(self, step: float) -> float:
        """How far f moves within one step either way."""
        right, left = self._rises(step)
        return abs(right) + abs(left)

    def _rises(self, step: float) -> tuple[float, float]:
        return self(step) - self.value, self(-step) - self.value


@dataclass(frozen=True)
class Estimate:
    """A slope as one step size shows it. The true slope is within `error` of it."""

    step: float
    slope: float
    error: float
    gap: float = 0.0  # between the slopes on either side, if that does not shrink with the step
    roundoff: float = 0.0  # the part of the error that is due to f's noise

    @property
    def has_one_slope(self) -> bool:
        """Whether a slope could be measured, and is the same on both sides."""
        return not self.gap and math.isfinite(self.error)

    @property
    def trouble(self) -> Trouble:
        """What keeps the error from being smaller."""
        if not math.isfinite(self.error):
            return "edge"
        return "kink" if self.gap or self.error > 8 * self.roundoff else "noise"


UNMEASURED = Estimate(math.nan, math.nan, math.inf)


def _without(order: int, estimate: Callable[[float], float], step: float) -> float:
    """Richardson's extrapolation: two steps cancel the error that grows as step ** order."""
    near, far = estimate(step), estimate(RATIO * step)
    return float(near + (near - far) / (RATIO**order - 1))


def estimates(line: Line, steps: list[float], noise: float) -> Iterator[Estimate]:
    """An estimate for each step while f is defined. Each uses the next two steps as well."""
    for step in steps[:-2]:
        both = step, RATIO * step
        slope, next_slope = (_without(2, line.central, h) for h in both)
        gap, next_gap = (_without(1, line.gap, h) for h in both)
        roundoff = 4 * max(noise, math.ulp(line(step)) / 2, math.ulp(line(-step)) / 2) / step
        width = abs(gap)
        error = 2 * abs(slope - next_slope) + width + roundoff
        if not math.isfinite(error):
            return
        stays = width > roundoff and abs(gap - next_gap) < width / 2
        yield Estimate(step, slope, error, gap if stays else 0.0, roundoff)


def measure(line: Line, steps: list[float], noise: float, negligible: float = 0) -> Estimate:
    """The best estimate that agrees with all those from shorter steps.

    It stops at the first whose error is `negligible`.
    """
    while len(steps) > 6 and line.movement(steps[5]) <= 16 * noise:
        steps = steps[3:]  # f does not feel steps this short, nor the next three
    best, low, high = UNMEASURED, -math.inf, math.inf
    for found in estimates(line, steps, noise):
        low, high = max(low, found.slope - found.error), min(high, found.slope + found.error)
        # Past this point a long step may look precise again, by stepping over what matters.
        if low > high or found.error > 8 * best.error:
            break
        if abs(best.gap) > 8 * best.roundoff and abs(found.gap - best.gap) > abs(best.gap) / 10:
            break  # x is on a kink, which others further off might cancel
        best = found if found.error < best.error else best
        if best.error <= ENOUGH * abs(best.slope) + negligible:
            break
    return best
