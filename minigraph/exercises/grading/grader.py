"""The grader of any exercise that has a forward function and some sample inputs."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import minigraph as mg

from .answer import Answer, Case
from .checks import check_gradient
from .forward import Forward

LEAST_CASES = 4  # in a single case a wrong formula may be right by chance, as x² is 2 x at 2
MOST_MOVED = 20  # copies of the samples that we try, each moved a little


class Grader:
    """It asks for the gradients of a forward function, and minigraph knows the answer.

    `names` are the globals of the stub and of the grader. They must have `SAMPLES`, and may have
    `GRADIENTS`, `MISTAKES`, `AXES` and `picture`. The student writes `answer`, which is
    `backward` for `forward`, or else `NAME_backward` for `NAME`.

    Attributes:
        takes_upstream: Whether the answer gets an upstream gradient. A loss needs none.
    """

    def __init__(self, names: Mapping[str, Any], answer: str) -> None:
        given = names.get("SAMPLES")
        if not given:
            raise ValueError("it needs a list SAMPLES, or else a function `grade`")
        self.names, self.asks = names, [answer]
        is_gate = answer != "backward"
        function = names[answer.removesuffix("_backward") if is_gate else "forward"]
        samples = [_as_case(sample, function) for sample in given]
        first = samples[0]
        self.parameters = list(first.arguments)
        with np.errstate(all="ignore"):
            result = first.apply(function)
        if not isinstance(result, (np.ndarray, np.number, float, int)):
            raise TypeError("the forward function must return one number or array, and no cache")
        self.takes_upstream = is_gate or np.shape(result) != ()
        self.forward = Forward(function, names.get("GRADIENTS") or _real_arguments(first))
        smooth = filter(self.forward.is_smooth_at, self._with_moved_copies(samples))
        self.cases = list(itertools.islice(smooth, max(len(samples), LEAST_CASES)))
        if not self.cases:
            raise ValueError("at the SAMPLES, the gradient is not finite or differs in each call")

    def _with_moved_copies(self, samples: list[Case]) -> Iterator[Case]:
        """The samples, then points near them. Those stand in for a sample that is on a kink."""
        for case in samples:
            yield self.forward.moved(case, 0)
        for seed, case in zip(range(MOST_MOVED), itertools.cycle(samples)):
            yield self.forward.moved(case, 0.2, seed)

    def grade(self, answer: Answer) -> None:
        """Raise `Wrong` unless the answer gives the right gradients in every case."""
        function, of = self.forward
        mistakes, axes = self.names.get("MISTAKES", ()), self.names.get("AXES")
        upstream = self.takes_upstream
        check_gradient(answer, function, self.cases, of, mistakes, axes=axes, upstream=upstream)

    def picture(self) -> mg.Node:
        """The graph for the hints. By default it is that of the first case."""
        own = self.names.get("picture")
        return own() if own else self.forward.graph_at(self.cases[0], "f")


def _as_case(sample: Any, function: Any) -> Case:
    """A sample is a tuple of the arguments, or the only one. It may leave out the defaults."""
    values = sample if isinstance(sample, tuple) else [sample]
    arrays = (np.array(x) if isinstance(x, list) else x for x in values)
    return Case().with_(**inspect.signature(function).bind(*arrays).arguments)


def _real_arguments(case: Case) -> list[str]:
    """The arguments with a decimal point. The others are labels or axes, unless all are whole."""
    reals = [name for name, x in case.arguments.items() if np.asarray(x).dtype.kind == "f"]
    return reals or list(case.arguments)
