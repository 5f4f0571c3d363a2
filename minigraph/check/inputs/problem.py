"""What all forms of the check share: outputs become one scalar, and a special point is left."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from ...core import Array
from ..numeric.compare import GROUPS, ONE_BY_ONE, Comparison
from ..numeric.differences import scales
from ..report.patterns import Data
from .claim import Claim, Layout, joined

FEW_GROUPS = 2  # for a second opinion
NEARBY = 0.1  # how far a nearby point is, relative to each entry


class Problem(ABC):
    """Some outputs as a function of the vector `layout.x`, and what claims to be their gradient."""

    takes_upstream = True  # whether the code under test multiplies by the upstream itself

    def __init__(self, layout: Layout, outputs: Sequence[Array]) -> None:
        self.layout, self.shapes = layout, [output.shape for output in outputs]
        if not sum(output.size for output in outputs):
            raise ValueError("there is nothing to check: the result holds no floats")
        self.values = joined(outputs)
        self.upstream = np.ones(self.values.size)  # the one that the verdict rests on
        self.notes: dict[str, str] = {}

    @abstractmethod
    def results(self, point: Array) -> list[Array]:
        """The outputs at another point."""

    @abstractmethod
    def gradient(self, point: Array, upstream: Array) -> Array:
        """The claimed gradient of the outputs' weighted sum."""

    @abstractmethod
    def claim(self, upstream: Array) -> Claim:
        """The claim at x."""

    @abstractmethod
    def at(self, layout: Layout) -> Self:
        """The same problem at another point."""

    def examine(self, one_by_one: int = ONE_BY_ONE, groups: int = GROUPS) -> Comparison:
        """Check against each upstream. The first decides, unless a later one fails."""
        self.upstream, *others = self._upstreams()
        comparison = Comparison(self._linear_claim(self.upstream), one_by_one, groups)
        for upstream in others if comparison.outcome.verdict != "fail" and groups == GROUPS else ():
            another = Comparison(self._linear_claim(upstream), one_by_one, FEW_GROUPS)
            another.evaluations += comparison.evaluations
            comparison.evaluations = another.evaluations
            if another.outcome.verdict == "fail":
                comparison, self.upstream = another, upstream
        return comparison

    def weighted(self, upstream: Array, gradient: Array, rounding: Array, eps: float) -> Claim:
        """The claim that `gradient` is that of the outputs' weighted sum."""

        def f(point: Array) -> float:
            # Outputs that have not moved add exactly 0, and so no rounding.
            return float(upstream @ (joined(self.results(point)) - self.values))

        last_digit = eps * float(np.hypot.reduce(upstream * self.values, initial=0))
        return Claim(self.layout, f, last_digit, gradient, rounding)

    def shaped(self, upstream: Array) -> list[Array]:
        """A vector of upstream gradients, as an array for each output."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes])
        parts = np.split(upstream.copy(), ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def data(self) -> Data:
        """The arrays that f uses, with their names: a wrong factor may be a length of one."""
        return []

    def output_sizes(self) -> Array:
        """How much each output weighs in a plain sum."""
        return np.abs(self.values)

    def _upstreams(self) -> list[Array]:
        """Random, since a plain sum hides errors: softmax's entries always add up to 1."""
        if (count := self.values.size) == 1:
            return [np.ones(1)]
        random = np.random.default_rng(3)
        first, second = random.uniform(0.5, 1.5, (2, count))
        first[random.permutation(count)[: count // 2]] *= -1
        sizes = self.output_sizes()
        sizes = np.where(sizes > 1e-150, sizes, sizes.max())
        # Large outputs would drown the errors of much smaller ones, so give those their turn.
        return [first, second / sizes] if sizes.max() > 1e4 * sizes.min() else [first]

    def _linear_claim(self, upstream: Array) -> Claim:
        """A rule that forgets its upstream is right whenever that is 1, so try another."""
        claim = self.claim(upstream)
        if self.takes_upstream:
            rescaled = self.gradient(self.layout.x, -2 * upstream) / -2
            if (np.abs(rescaled - claim.gradient) > claim.rounding + 1e-300).any():
                claim = replace(claim, linear=False)
                if Comparison(claim).outcome.verdict == "pass":
                    self.notes["rescaled"] = _RESCALED
                    return replace(claim, gradient=rescaled)
        return claim

    def nearby(
        self, comparison: Comparison, always: bool = False
    ) -> tuple[Self, Comparison] | None:
        """A check close to x, inside f's domain, if x is a point that can hide mistakes."""
        for point in _nearby_points(comparison, always):
            with contextlib.suppress(Exception):  # the point is outside the domain
                problem = self.at(self.layout.at(point))
                if np.isfinite(problem.values).all():
                    return problem, problem.examine(groups=FEW_GROUPS)
        return None


def _nearby_points(comparison: Comparison, always: bool) -> Iterator[Array]:
    """Move the arrays that are special. If the gradient of one is zero, move them all."""
    layout, x = comparison.claim.layout, comparison.x
    flat = comparison.outcome.reason or not all(map(np.any, layout.split(comparison.gradient)))
    # Towards 1/2, since many domains end at 0 or at 1.
    offset = np.random.default_rng(8).uniform(0.2, 1, x.size) * scales(x) * np.where(x < 0.5, 1, -1)
    for array, part in zip(layout.split(x), layout.split(offset), strict=True):
        constant = array.size > 1 and (array == array.flat[0]).all()
        if not (flat or constant or np.isin(array, (0, 1)).all()):
            part[...] = 0
        elif array.ndim == 2 and not constant and np.array_equal(array, array.T):
            part[...] = (part + part.T) / 2  # f may be defined for symmetric matrices only
    if always or offset.any():
        yield from (x + NEARBY * share * offset for share in (1, -1, 0.01, -0.01))


_RESCALED = "The claim is the result for an upstream gradient of -2, divided by -2."
