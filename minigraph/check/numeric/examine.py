"""Decide a problem: choose the upstream gradients, and leave a point that can hide a mistake."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core import Array
from ..problem import Layout, Problem, UnusableGradient, joined
from .claimed import WeightedSum
from .compare import GROUPS, ONE_BY_ONE, Comparison, Verdict
from .differences import reaches, scales

FEW_GROUPS = 2  # for a second opinion
NEARBY = 0.1  # how far a nearby point is, relative to each entry


@dataclass(frozen=True, eq=False)
class Result:
    """What the numbers say about a problem.

    Attributes:
        problem: At the point that the verdict rests on.
        upstreams: The gradient of each output that it rests on.
        found: All that was measured, or else why the claim could not be compared.
        nonlinear: Whether the claim is out of proportion to its upstream.
        moved: Whether the verdict rests on a point close by.
    """

    problem: Problem
    upstreams: list[Array]
    found: Comparison | UnusableGradient
    nonlinear: bool = False
    moved: bool = False

    @property
    def verdict(self) -> Verdict:
        """Whether the claim is right."""
        return self.found.outcome.verdict if isinstance(self.found, Comparison) else "fail"


def examine(problem: Problem) -> Result:
    """Check a problem at its point, and close by as well if that point can hide a mistake."""
    first = examine_here(problem)
    if first.verdict == "fail" or not (isinstance(first.found, Comparison) and problem.movable):
        return first
    passed = first.verdict == "pass"
    own = [] if problem.nearby is None else [problem.nearby]
    others = _past_luck(first.found) if passed else _past_kinks(first.found)
    for point in itertools.chain(own, others):
        with contextlib.suppress(Exception):  # the point is outside the domain
            second = examine_here(problem.at(point), groups=FEW_GROUPS if passed else GROUPS)
            if second.verdict == "fail" or (second.verdict == "pass" and not passed):
                return replace(second, moved=True)
            if passed and np.isfinite(problem.values(point)).all():
                break
    return first


def examine_here(problem: Problem, one_by_one: int = ONE_BY_ONE, groups: int = GROUPS) -> Result:
    """Check at one point: against the tangent plane of f if that is known, and else against f."""
    gradient = problem.true_gradient and problem.true_gradient(problem)
    if gradient is not None:
        result = _against_each_upstream(_linearized(problem, gradient), one_by_one, groups)
        is_second_opinion = result.verdict == "pass" and groups == FEW_GROUPS
        if is_second_opinion or (
            isinstance(result.found, Comparison) and result.found.holds_for(problem)
        ):
            return replace(result, problem=problem)
    return _against_each_upstream(problem, one_by_one, groups)


def _linearized(problem: Problem, gradient: Array) -> Problem:
    """The same claim about the tangent plane of f, which costs almost nothing to evaluate."""
    x = problem.point.x
    (value,) = problem.outputs(x)

    def plane(arrays: Sequence[Array]) -> list[Array]:
        return [value + gradient @ (joined(arrays) - x)]

    return replace(problem, f=plane)


def _against_each_upstream(problem: Problem, one_by_one: int, groups: int) -> Result:
    """The first upstream decides, unless a later one fails."""
    values = problem.outputs(problem.point.x)
    outputs = Layout([""] * len(values), values)
    if not (problem.point.x.size and outputs.x.size):
        raise ValueError("there is nothing to check: the inputs or the result hold no floats")
    upstream = _random_upstream(outputs.x.size)
    try:
        total = WeightedSum(problem, outputs, upstream)
        others = _evened(problem, outputs.x) if groups == GROUPS else []
        if nonlinear := not total.is_linear():  # a rule that forgets its upstream is right at 1
            others.append(-2 * upstream)
        comparison = Comparison(total, one_by_one, groups)
        for other in others:
            if comparison.outcome.verdict != "fail":
                second = Comparison(WeightedSum(problem, outputs, other), one_by_one, FEW_GROUPS)
                comparison = second if second.outcome.verdict == "fail" else comparison
        if comparison.outcome.verdict == "pass":
            total.refuse_extra_axes()
    except UnusableGradient as error:
        return Result(problem, outputs.split(upstream), error)
    return Result(problem, comparison.total.upstreams(), comparison, nonlinear)


def _random_upstream(count: int) -> Array:
    """Random, since a plain sum hides errors: softmax's entries always add up to 1."""
    random = np.random.default_rng(3)
    upstream = random.uniform(0.5, 1.5, count) if count > 1 else np.ones(1)
    upstream[random.permutation(count)[: count // 2]] *= -1
    return upstream


def _evened(problem: Problem, values: Array) -> list[Array]:
    """Large outputs would drown the errors of much smaller ones, so give those their turn."""
    sizes = np.abs(values)
    if problem.jacobian:
        matrix = problem.jacobian(problem.point.inputs(problem.point.x))
        sizes = np.nan_to_num(np.abs(matrix)).max(axis=1)
    sizes = np.where(sizes > 1e-150, sizes, sizes.max())
    weights = np.random.default_rng(4).uniform(0.5, 1.5, sizes.size)
    return [weights / sizes] if sizes.max() > 1e4 * sizes.min() else []


def _past_luck(comparison: Comparison) -> Iterator[Array]:
    """Yield other points at which to check again, in case the check passed by luck.

    For example, the wrong derivative 2x² of x² is right at x = 0 and at x = 1. So we shift each
    array that holds only zeros and ones, or one repeated value. If the gradient of some array is
    all zeros, we shift all the arrays.
    """
    layout, x = comparison.total.point, comparison.x
    flat = comparison.outcome.reason or not all(map(np.any, layout.split(comparison.gradient)))
    # Towards 1/2, since many domains end at 0 or at 1.
    offset = np.random.default_rng(8).uniform(0.2, 1, x.size) * scales(x) * np.where(x < 0.5, 1, -1)
    for array, part in zip(layout.split(x), layout.split(offset), strict=True):
        constant = array.size > 1 and (array == array.flat[0]).all()
        if not (flat or constant or np.isin(array, (0, 1)).all()):
            part[...] = 0
        elif array.ndim == 2 and not constant and np.array_equal(array, array.T):
            part[...] = (part + part.T) / 2  # f may be defined for symmetric matrices only
    yield from (x + NEARBY * share * offset for share in (1, -1, 0.01, -0.01) if offset.any())


def _past_kinks(comparison: Comparison) -> Iterator[Array]:
    """A network with small weights and zero biases starts on or next to many kinks."""
    x, reason, random = comparison.x, comparison.outcome.reason, np.random.default_rng(9)
    if reason == "noise" or (reason == "kink" and len(comparison.total.point.arrays) > 1):
        sizes = reaches(x)
        yield from (x + k * NEARBY * sizes * random.uniform(-1, 1, x.size) for k in (1, 3, 10))
