"""Recognise a clip or a small constant that is in only one of f and its gradient."""

from collections.abc import Iterator

import numpy as np

from ..locate.trace import Execution, TracedRun

SMALL = 1e-3  # a constant up to this size may be there for safety
_LIMITS = {"clip", "maximum", "minimum", "max", "min"}
_POLES = {"log", "log2", "log10", "sqrt", "/"}


def guards_in(trace: TracedRun, miss: float) -> Iterator[tuple[Execution, str, float]]:
    """Each step with a guard that acts strongly enough to explain a relative miss.

    With it come what to call the guard, and the size of its constant.
    """
    for step in trace.steps:
        words = step.statement.words | step.statement.variables
        data = [np.abs(use.value.data) for use in step.reads]
        numbers = [abs(word) for word in words if isinstance(word, float | int)]
        numbers += [float(array) for array in data if not array.ndim]
        small = max((number for number in numbers if 0 < number <= SMALL), default=0)
        arrays = [array for array in data if array.ndim] or [a for a in data if a != small]
        if small and words & (_LIMITS | _POLES):
            nearest = min((np.minimum(a, abs(1 - a)).min() for a in arrays), default=1)
            if small >= nearest * (1 if words & _LIMITS else min(miss, 1) / 10):
                what = "A clip" if words & _LIMITS else f"The constant {small:g}"
                yield step, what, small
        elif "clip" in words:
            low, high = min(numbers, default=0), max(numbers, default=0)
            if any(a.max() > high or a.min() < low < high for a in arrays):
                yield step, "A clip", 0
