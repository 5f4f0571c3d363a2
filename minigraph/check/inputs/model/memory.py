"""Clear what a step remembers of earlier ones, so that any optimiser takes a plain step."""

import contextlib
from collections.abc import Collection

import numpy as np

from ...problem import joined
from .places import Place
from .step import Step, families_of
from .variables import Variable


def clear_sums(step: Step, gradients: Collection[Place], in_loop: bool) -> bool:
    """Start from zero the gradients that the step only adds to.

    In a loop nothing else can reset them. Start there as the second pass does, and return True.
    """
    keys = {(id(place.holder), place.key) for place in gradients}
    own = [v for v in step.moved if any((id(p.holder), p.key) in keys for p in v.places)]
    sums = [each for each in own if abs(step.response(each).kept - 1) < 1e-6]
    starts = [end * in_loop for end in step.run({}, sums)]
    step.fixed |= zip(sums, starts, strict=True)
    return bool(joined(starts).any())


def clear_optimiser(step: Step, weights: list[Variable], used: Collection[Variable]) -> bool:
    """Make the step a multiple of the gradient. Return whether the optimiser is an adaptive one.

    With no velocity, momentum is plain descent. So are Adagrad and Adam, once their sums of
    squares are so large that one more square hardly counts. Those are known by their effect: to
    raise them shortens the step.
    """

    def length_with(family: list[Variable], value: float, at_most: float) -> float:
        """The step's length with a value in a family. If that is allowed, the value stays."""
        values = {each: np.full(each.start.shape, value, float) for each in family}
        with contextlib.suppress(Exception):
            moves = joined(step.run(values, weights)) - joined([each.start for each in weights])
            if 0 < (length := float(np.linalg.norm(moves))) < at_most:
                step.fixed |= values
                return length
        return 0

    others = [each for each in step.moved if each not in used]
    memory = step.influencing(others, lambda values: step.run(values, weights))
    families = families_of(memory)
    for family in families:
        length_with(family, 0, np.inf)
    large = 1e6 * np.abs(joined(step.run({}, memory))).max(initial=0)
    shortest = first = length_with([], 0, np.inf)
    for family in families:
        shortest = length_with(family, large, shortest) or shortest
    return shortest < first
