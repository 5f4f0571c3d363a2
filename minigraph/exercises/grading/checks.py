"""Compare an answer with the right values or gradients, and with the typical mistakes."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import minigraph as mg

from . import feedback
from .answer import Answer, Case, Floats, Wrong, as_numbers, by_name, plain
from .feedback import alike
from .forward import Forward

# Two right formulas differ by about 1e-16, from rounding. The best central difference is off by
# about 1e-11. So 12 digits tell a formula from a measurement.
FORMULA_DIGITS = 12
EXTREME_DIGITS = 9
FLOAT32_DIGITS = 5

Function = Callable[..., Any]


@dataclass(frozen=True)
class Mistake:
    """A typical wrong answer, and the message for a student who gives the same result.

    Args:
        message: What the student reads.
        gives: A function of the student's arguments that makes this mistake.
        of: Among several gradients, the argument whose gradient `gives` returns.
    """

    message: str
    gives: Function
    of: str | None = None


def shaped(value: Any, what: str, shape: tuple[int, ...]) -> Floats:
    """Turn a part of a student's result into an array. It must be finite and have this shape.

    Args:
        value: What the student gave.
        what: Its name in a message, such as "dx".
        shape: The shape that it should have.

    Returns:
        An array of floats. Otherwise it raises `Wrong`, with the reason.
    """
    array = as_numbers(value, what)
    if array.shape != shape:
        raise Wrong(feedback.wrong_shape(what, array.shape, shape))
    if not np.isfinite(array).all():
        raise Wrong(feedback.not_finite(what, array))
    return array


def check_values(
    answer: Answer,
    reference: Function,
    cases: Iterable[Case],
    mistakes: Sequence[Mistake] = (),
    *,
    digits: int = 9,
    advice: str = "",
) -> None:
    """The answer must return what `reference` does.

    Args:
        answer: The student's function, as `grade` got it.
        reference: A function that gives the right result.
        cases: The arguments to try.
        mistakes: Typical wrong answers.
        digits: How many digits must agree, counted from the first digit of the largest entry.
        advice: Added to the message when no mistake fits.
    """
    for case in cases:
        wanted = _expected(case.apply(reference))
        got = answer.numbers(case)
        if not _agree(got, wanted, digits, case.extreme):
            if known := _recognised(mistakes, case, got, wanted):
                raise Wrong(known)
            shaped(got, "result", wanted.shape)
            raise Wrong(f"{feedback.worst_entry('result', got, wanted)} {advice}".strip())


def check_gradient(
    answer: Answer,
    forward: Function,
    cases: Iterable[Case],
    of: Sequence[str],
    mistakes: Sequence[Mistake] = (),
    *,
    axes: Mapping[str, Sequence[str]] | None = None,
    upstream: bool = True,
    order: Sequence[str] | None = None,
) -> None:
    """The answer must return the gradients of `forward` for the arguments named in `of`.

    Args:
        answer: The student's function, as `grade` got it.
        forward: Written with operators and `np.*` or `mg.*` calls, so that it also takes nodes.
        cases: The arguments to try. We explain the first one that fails.
        of: The names of the arguments whose gradients the answer returns, in order.
        mistakes: Typical wrong answers.
        axes: Names for the lengths of some arguments' axes, such as `{"X": ["the batch size"]}`,
            to explain a gradient that is off by that factor.
        upstream: Whether the answer gets a random upstream gradient after a case's arguments.
        order: Which gradient to judge first; by default as in `of`.
    """
    rng = np.random.default_rng(0)
    always_perturbs = True  # so far, each call has run a helper at points near an argument
    for case in cases:
        trial = _Trial(answer, forward, case, of, upstream, rng)
        step = answer.monitor.step
        if not step:
            always_perturbs = False
        elif step.imag:  # an imaginary step gives an exact result, so the digits do not show it
            raise Wrong(feedback.differenced(step))
        for name in order or of:
            if trial.is_right(name):
                continue
            # Calls near an argument prove nothing alone. The result must also be roughly right.
            if always_perturbs and trial.agrees(name, digits=1):
                raise Wrong(feedback.differenced(step))
            message = trial.explain(name, mistakes, feedback.named_sizes(case, axes or {}))
            raise Wrong(f"{message}{trial.line(name)}")


class _Trial:
    """One call of a student's backward pass, beside the gradients that minigraph finds.

    If the answer takes an upstream gradient, `rng` makes it.
    """

    def __init__(
        self,
        answer: Answer,
        forward: Function,
        case: Case,
        of: Sequence[str],
        has_upstream: bool,
        rng: np.random.Generator,
    ) -> None:
        self.answer, self.case, self.of, self.has_upstream = answer, case, of, has_upstream
        self.out, pullback = Forward(forward, of).vjp_at(case)
        self.upstream, self.call = 1.0, case
        if self.has_upstream:
            self.upstream = _random_upstream(rng, np.shape(self.out))
            self.call = case.with_(upstream=self.upstream)
        (exact,) = pullback(self.upstream)
        self.wanted = {name: _expected(gradient) for name, gradient in exact.items()}
        parts = by_name(answer(self.call), of).items()
        self.got = {name: as_numbers(part, f"d{name}").copy() for name, part in parts}

    def is_right(self, name: str) -> bool:
        """Whether one gradient has all the digits that a formula gives."""
        digits = EXTREME_DIGITS if self.case.extreme else FORMULA_DIGITS
        if self.answer.monitor.in_float32 and not self.answer.monitor.step:
            digits = FLOAT32_DIGITS
        return self.agrees(name, digits)

    def agrees(self, name: str, digits: int) -> bool:
        """Whether one gradient has this many right digits."""
        return _agree(self.got[name], self.wanted[name], digits, self.case.extreme)

    def explain(self, name: str, mistakes: Sequence[Mistake], sizes: dict[int, str]) -> str:
        """Say what is wrong with one gradient."""
        what, got, wanted = f"d{name}", self.got[name], self.wanted[name]
        mistakes = [each for each in mistakes if each.of in (name, None)]
        if known := _recognised(mistakes, self.call, got, wanted):
            return known
        for other, gradient in self.wanted.items():
            if alike(got, gradient) and not alike(got, wanted):
                return feedback.swapped(name, other, self.of)
        shaped(got, what, wanted.shape)
        if self.has_upstream and got.any():
            with contextlib.suppress(Exception):
                again = self.call.with_(upstream=-3 * self.upstream).apply(self.answer.function)
                if np.array_equal(as_numbers(by_name(again, self.of)[name], what), got):
                    return feedback.ignored_upstream(what)
        return feedback.explained(what, got, wanted, sizes)

    def line(self, name: str) -> str:
        """More lines for the message, if `mg.gradcheck` can prove which line is wrong.

        Its proof is a fix that makes the check pass. We keep that back, for the student to find.
        """
        # Each gradient of the right shape is checked, since it may show where another goes wrong.
        checked = [each for each in self.of if self.got[each].shape == self.wanted[each].shape]
        if self.answer.stub and name in checked:
            with contextlib.suppress(Exception):  # the answer may fail at the points nearby
                line = self._gradcheck(checked).line
                if line and line.fix and line.file == self.answer.function.__code__.co_filename:
                    where = feedback.at_line(line.file, line.number, self.answer.namespace)
                    return f"\nA gradient first goes wrong{where}\n{line.reason}".rstrip()
        return ""

    def _gradcheck(self, checked: Sequence[str]) -> Any:
        """Check some of the student's gradients against their own forward pass, or the stub's.

        The grader's forward pass calls minigraph. The stub's is plain NumPy with named steps, so
        the report can use the names that the student knows.
        """
        # The checker finds the student's function among a partial's arguments. It would not look
        # for it in a closure, since that would be minigraph's own code.
        gradients = partial(_checked_gradients, self.answer.function, self.of, checked)
        claim: dict[str, Any]
        name, claim = "loss", {"grad": gradients}
        if self.has_upstream:
            name = self.answer.name.removesuffix("_backward")
            claim = {"backward": partial(_with_upstream_last, gradients)}
        if self.answer.name == "backward":
            name = "forward"
        assert self.answer.stub
        forward = (self.answer.stub() | self.answer.namespace)[name]
        np.testing.assert_allclose(self.case.apply(forward), self.out)  # they may have changed it
        point = self.case.arguments
        argnums = [list(point).index(name) for name in checked]
        return mg.gradcheck(forward, *point.values(), argnums=argnums, **claim)


def _checked_gradients(
    function: Function, of: Sequence[str], checked: Sequence[str], *arguments: Any
) -> tuple[Any, ...]:
    """Call a student's function, which gives the gradients in `of`. Keep those in `checked`."""
    parts = by_name(function(*arguments), of)
    return tuple(parts[name] for name in checked)


def _with_upstream_last(function: Function, upstream: Any, *arguments: Any) -> Any:
    """The checker gives the upstream gradient first, and a student's function takes it last."""
    return function(*arguments, upstream)


def _floats(value: Any) -> Floats:
    """Turn one of the grader's own results into an array. An error here is not the student's."""
    return np.asarray(plain(value), float)


def _expected(value: Any) -> Floats:
    expected = _floats(value)
    if not np.isfinite(expected).all():
        raise ValueError(f"the grader's own answer is not finite, so none can match it: {value}")
    return expected


def _random_upstream(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Random numbers of either sign. None is near 0 or 1, so we see if an answer omits them."""
    upstream = rng.uniform(1.25, 3, shape) * rng.choice([-1, 1], shape)
    return upstream if shape else round(float(upstream), 2)


def _agree(got: Floats, wanted: Floats, digits: int, extreme: bool) -> bool:
    """Whether every entry is close. A NaN is close to nothing."""
    if got.dtype.itemsize < 8:
        digits = min(digits, FLOAT32_DIGITS)
    size = np.abs(wanted).max()
    if extreme:  # such a result may cancel to nearly 0, but its terms do not
        size += 1
    return got.shape == wanted.shape and np.allclose(got, wanted, 0, size / 10**digits)


def _recognised(mistakes: Iterable[Mistake], case: Case, got: Floats, wanted: Floats) -> str:
    """The message of the typical mistake that gives the student's result, or ""."""
    for mistake in mistakes:
        # If a mistake raises an error for these shapes, the student has not made that mistake.
        with contextlib.suppress(ValueError, IndexError):
            theirs = _floats(case.apply(mistake.gives))
            if alike(got, theirs) and not alike(wanted, theirs):
                return mistake.message
    return ""
