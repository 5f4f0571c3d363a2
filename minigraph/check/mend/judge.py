"""Say quickly which arrays have a right gradient, so that thousands of edits can be tried."""

import ast
import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import Array
from ..numeric import Directions, reaches, scales
from ..problem import Problem
from ..record import Call, Site

MOST_GROUPS = 24  # any more arrays are judged in groups
MOST_PASSES = 20_000  # of `while` loops in one run. An edit can make one endless.


class Judge:
    """The true slopes of a problem at one point, for each group of its arrays."""

    def __init__(self, problem: Problem, x: Array, upstreams: Sequence[Array]) -> None:
        assert problem.program
        self.problem, self.program, self.x, self.upstreams = problem, problem.program, x, upstreams
        groups = problem.point.owners * MOST_GROUPS // max(len(problem.point.arrays), MOST_GROUPS)
        self.directions = Directions([x], groups, reaches(x), problem.eps)
        self._loops = [x for x in self.program.expressions if isinstance(x.statement, ast.While)]
        self.loss = self.value(x)
        self.resolution = max(1e-6, 100 * problem.eps**0.67)  # of the slopes
        self._tolerance = max(1e-5, 2 * problem.tolerance, self.resolution)
        gradient = problem.true_gradient and problem.true_gradient(problem.at(x))
        # Either of the two will do: a step crosses some kinks of a large ReLU net, and a recorded
        # graph may lack a tiny term.
        self.slopes = measured = self.directions.slopes(self.value)[..., 0]
        if gradient is not None:
            self.slopes = self.directions.along(lambda _: upstreams[0].item() * gradient)
        self._either = np.array([measured, self.slopes])

    def value(self, x: Array) -> float:
        """The outputs, weighted by their upstream gradients."""
        with self._bounded():
            outputs = self.problem.outputs(x)
        return float(sum(map(np.vdot, self.upstreams, outputs)))

    def has_same_loss(self) -> bool:
        """Whether the forward pass still gives what it gave."""
        return bool(np.isclose(self.value(self.x), self.loss, 1e-13, 0))

    def claim(self) -> Array:
        """The slopes that the code claims now. They are NaN for a wrong shape or an error."""
        self.program.forgiven.clear()
        with contextlib.suppress(Exception), self._bounded():
            return self.directions.along(self._gradient)
        return self.slopes * np.nan

    def right(self, claim: Array, tolerance: float = 0) -> Array:
        """Which groups of a claim are right. By default, that is within the problem's tolerance."""
        sizes = np.abs(self.slopes).max(axis=1)
        misses = np.abs(claim - self._either).max(axis=2).min(axis=0)
        return misses <= (tolerance or self._tolerance) * (sizes + 1e-4 * sizes.max())

    def factor(self, claim: Array) -> float:
        """What to divide a claim by. If the rate is unknown, any positive one will do."""
        factors = [1.0, 1 / self.problem.factor]
        if self.problem.is_scaled:
            ratios = claim[:, 0] / self.slopes[:, 0]
            factors.extend(ratios[ratios > 0])
        return max(factors, key=lambda each: self.right(claim / each).sum())

    def _bounded(self) -> contextlib.AbstractContextManager[None]:
        """Until the block ends, `while` loops raise an error if they go on for too long."""
        passes = itertools.count()

        def bound(site: Site, call: Call, compute: Callable[[], Any]) -> Any:
            if next(passes) > MOST_PASSES:
                raise TimeoutError
            return compute()

        return self.program.watching(self._loops, bound)

    def _gradient(self, x: Array) -> Array:
        point = self.problem.point
        return point.vector(self.problem.vjp(point.inputs(x), list(map(np.array, self.upstreams))))


def judges_of(problem: Problem, upstreams: Sequence[Array]) -> list[Judge]:
    """Two judges near the point of a problem, where no zeros or equal weights hide anything."""
    random, judges = np.random.default_rng(15), []
    center = problem.point.x if problem.nearby is None else problem.nearby
    for spread in 0.1 / 3.0 ** np.arange(8):
        x = center + spread * scales(center) * random.uniform(0.1, 1, center.size)
        with contextlib.suppress(Exception):  # the point is outside the domain
            judge = Judge(problem, x, upstreams)
            if 0 < np.abs(judge.slopes).sum() < np.inf:
                judges.append(judge)
        if len(judges) == 2:
            return judges
    return []
