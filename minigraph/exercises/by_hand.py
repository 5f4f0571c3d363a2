"""Find numbers at which a formula of scalars is a good exercise, to be worked by hand."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .exercise import CourseError
from .grading.answer import Case
from .grading.forward import Forward

# An input is up to so many steps from 0, with so many steps to 1. We use the easiest that will do.
GRIDS = [(3, 1), (5, 1), (9, 1), (9, 2), (9, 10), (50, 10), (500, 100)]
PATIENCE = 60  # draws in a row that give nothing, before we go on to the next grid
SMALLEST, LARGEST = 0.01, 500  # a number outside these is awkward
ROUNDING = 1e-9  # a smaller gradient counts as 0
UNUSABLE = (math.inf, True)

Flaws = tuple[Any, bool]  # how many gradients are 0, and whether any number is awkward


def easy_points(forward: Forward, rng: np.random.Generator) -> Iterator[Case]:
    """Points that all differ, and are on no kink.

    No gradient is 0 and no number is awkward, as long as there are such points. Then we allow the
    fewest flaws that we have seen: one gradient of max(x, y) is always 0.
    """
    flaws_at: dict[tuple[float, ...], Flaws] = {}
    allowed: Flaws = (0, False)
    while allowed < UNUSABLE:
        for grid in GRIDS:
            misses = 0
            while misses < PATIENCE:
                point = _point(len(forward.of), *grid, rng)
                case = Case().with_(**dict(zip(forward.of, point, strict=True)))
                if point not in flaws_at:
                    flaws_at[point] = _flaws(forward, case)
                misses += 1
                if flaws_at[point] <= allowed:
                    flaws_at[point], misses = UNUSABLE, 0
                    yield case
        allowed = min(flaws_at.values())
    raise CourseError("the formula has a finite gradient at too few points with easy numbers")


def _point(inputs: int, most: int, per_unit: int, rng: np.random.Generator) -> tuple[float, ...]:
    steps = rng.integers(1, most + 1, inputs) * rng.choice([-1, 1], inputs)
    return tuple((steps / per_unit).tolist())


def _flaws(forward: Forward, case: Case) -> Flaws:
    if not forward.is_smooth_at(case):
        return UNUSABLE
    with warnings.catch_warnings(action="ignore"):  # about an overflow on the way
        result = forward.graph_at(case)
    wires = [x for x in result.history() if x.grad is not None and not x.group]  # not in a sigmoid
    gradients = np.abs([x.grad for x in wires])
    sizes = np.append(np.abs([x.value for x in wires]), gradients)
    is_awkward = (sizes > LARGEST) | ((sizes > ROUNDING) & (sizes < SMALLEST))
    return np.count_nonzero(gradients <= ROUNDING), any(is_awkward)
