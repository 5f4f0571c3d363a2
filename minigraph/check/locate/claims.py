"""Find the loss and the claimed gradients in the record of a run, by their numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import Array
from ..problem import Problem
from .values import Value


@dataclass(eq=False)
class Claim:
    """A value that ends up as the gradient of a weight, or as the weight after a step.

    Attributes:
        name: The weight's.
        truth: Its true gradient.
        size: The slope against which an error is measured.
        start: What the value is for a gradient of 0.
        factor: How the value grows with the gradient: 1, or minus the rate.
        is_free: Whether the rate is unknown, since no step is right.
    """

    name: str
    value: Value
    truth: Array
    size: float
    start: Array
    factor: float
    is_free: bool = False

    def gradient(self, data: Array) -> Array:
        """The gradient that is claimed if the value holds these numbers."""
        return (np.asarray(data) - self.start) / self.factor

    def miss(self, gradient: Array) -> float:
        """The relative error of a gradient. It is 1 for a NaN or a wrong shape."""
        if np.squeeze(gradient).shape != np.squeeze(self.truth).shape:
            return 1.0
        ratio = np.linalg.norm(self.truth) / np.linalg.norm(gradient)
        slack = 1e-5 if self.truth.size == 1 else np.inf if self.is_free else 2e-3
        if self.factor != 1 and abs(ratio - 1) < slack:
            gradient = gradient * ratio  # the rate was only measured
        rounding = 1e-15 * np.abs(self.start / self.factor).max()
        miss = np.abs(np.squeeze(gradient) - np.squeeze(self.truth)).max() - rounding
        return float(np.nan_to_num(miss / self.size, nan=1))


def is_close(a: Any, b: Any, tolerance: float = 1e-6) -> bool:
    """Whether two arrays have the same entries in the same order, whatever their shapes."""
    a, b = np.ravel(a).astype(float), np.ravel(b).astype(float)
    largest = np.abs(b).max(initial=0, where=np.isfinite(b))
    return a.size == b.size and bool(np.all((a == b) | (np.abs(a - b) <= tolerance * largest)))


def is_multiple(a: Array, b: Array) -> bool:
    """Whether two arrays differ only by a factor, by order or by zeros; two numbers, by sign."""
    a, b = (np.sort(np.abs(np.ravel(x) * 1.0)) for x in (a, b))
    a, b = (x[x > 1e-12 * x[-1]] for x in (a, b))
    return is_close(*(x / x[-1] if x.size > 1 else x for x in (a, b)))


def holders(values: Sequence[Value], array: Array, tolerance: float = 1e-13) -> list[Value]:
    """The computed values that hold an array's numbers."""
    entries = np.ravel(array) * 1.0
    margin = tolerance * np.nanmax(np.abs(entries), initial=0)
    alike = (v for v in values if v.inputs and v.array.size == entries.size)
    alike = (v for v in alike if not abs(v.array.flat[0] - entries[0]) > margin)
    return [v for v in alike if np.allclose(v.array.ravel(), entries, 0, margin, equal_nan=True)]


def claims_in(run: list[Value], problem: Problem, claimed: Any, true: Array) -> Iterator[Claim]:
    """The claims, last first. If no value holds a whole array, its entries were kept in a list."""
    point, taken = problem.point, set[Value]()
    for k, truth in reversed(list(enumerate(point.split(true)))):
        is_step = k >= len(claimed) - problem.scaled
        start, factor = (point.arrays[k], -problem.rate) if is_step else (0 * truth.sum(), 1)
        size = max(np.abs(truth).max(), 1e-6 * np.abs(true).max(), 1e-300)
        parts = [(start, start + factor * claimed[k], truth)]
        if not holders(run, parts[0][1]) and np.size(claimed[k]) == truth.size <= 1000:
            parts = list(np.broadcast(*parts[0]))
        for start, end, part in parts:
            found = holders(run, end) if np.any(end != start) or np.size(end) > 1 else []
            taken.update(each for value in found for each in value.inputs)
            for value in [each for each in found if each not in taken][-1:] or found[-1:]:
                taken.add(value)  # two weights may be given the same numbers
                yield Claim(point.names[k], value, part, size, start, factor)
