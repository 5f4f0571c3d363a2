"""What is known about each value of a backward pass: whether it is right, and what it feeds."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ...core import Array
from ..numeric.differences import scales
from .nudging import Forward, Slopes, effects
from .pairing import Match, Pairing
from .trace import RETURNED, TracedRun, TracedValue

AHEAD = 12  # values that are searched for one that clears an earlier one


class Evidence:
    """Measurements on a run that returns the gradient vector at x, each made when needed."""

    def __init__(
        self, forward: Forward, backward: TracedRun, x: Array, outputs: Callable[[Array], Array]
    ) -> None:
        self.forward, self.backward, self.x, self.outputs = forward, backward, x, outputs
        self.pairing, self._returned = Pairing(forward), backward.result.tobytes()
        self.successor = {value.previous: value for value in backward.values if value.previous}
        self.values = dict.fromkeys(filter(self._counts, backward.values))  # an ordered set
        self.affects = functools.cache(self._affects)
        self.match = functools.cache(self._match)
        self.factor = functools.cache(self._factor)
        self.is_cleared = functools.cache(self._is_cleared)
        self._slopes_in = functools.cache(self._measure_in)
        # The values that end up in the gradient, and how many times the truth each is.
        self.results = {
            value: found[0].factor(value.data.ravel(found[1]))
            for value in self.values
            if (found := self.place(value)) and not self.pairing.is_forward(value)
        }
        self.wrong_results = {value for value, factor in self.results.items() if factor != 1}

    def _counts(self, value: TracedValue) -> bool:
        """Whether a step computed it or chose it. A loop that fills an array counts once."""
        later = self.successor.get(value)
        if later and later.in_place and later.step.statement is value.step.statement:
            return False
        if source := value.source:
            from_call = source.written and source.time > value.step.start
            handed_on = value.path[0] == RETURNED and source.step.call >= value.step.call
            return value.written and not from_call and not handed_on
        return value.written

    def _affects(self, value: TracedValue) -> dict[TracedValue, Array]:
        noise = np.random.default_rng(7).uniform(1e-4, 2e-4, value.data.shape)
        return effects(self.backward, value, noise * scales(value.data))

    def inputs(self, value: TracedValue) -> list[TracedValue]:
        """The earlier values of the backward pass that it was computed from."""
        earlier = itertools.takewhile(lambda each: each.time < value.time, self.values)
        return [v for v in earlier if self.may_be_gradient(v) and value in self.affects(v)]

    def aliases(self, value: TracedValue) -> list[TracedValue]:
        """It, under each name that it gets."""
        return [value, *(each for each in self.backward.values if each.source is value)]

    def place(self, value: TracedValue) -> tuple[Slopes, str] | None:
        """If it is part of the returned gradient: the slopes there, and its entries' order."""
        for order in "CF" if value.data.any() else "":
            start, rest = divmod(self._returned.find(value.data.astype(float).tobytes(order)), 8)
            if not rest and (slopes := self._slopes_in(start, value.data.size)):
                return slopes, order
        return None

    def truths(self, value: TracedValue) -> list[Slopes]:
        """The true gradients that it may stand for, by its place in the result or by its name."""
        place = self.place(value)
        return [place[0]] if place else [*map(self.forward.slopes, self.pairing.named_after(value))]

    def _measure_in(self, start: int, size: int) -> Slopes:
        def change(offset: Array) -> float:
            self.backward.budget.check()
            point = self.x.copy()
            point[start : start + size] += offset
            try:
                return self.forward.change(self.outputs(point))
            except Exception:  # the point is outside f's domain
                return 0.0

        return Slopes(change, self.x[start : start + size], self.forward.noise)

    def may_be_gradient(self, value: TracedValue) -> bool:
        """Whether it is neither all zeros nor a value of the forward pass."""
        return bool(value.data.any()) and not self.pairing.is_forward(value)

    def _match(self, value: TracedValue) -> Match | None:
        if value.source in self.values and not self.pairing.named_after(value):
            return self.match(value.source)  # g = dy is the gradient that dy is
        return self.pairing.match(value) if self.may_be_gradient(value) else None

    def _factor(self, value: TracedValue) -> float | None:
        """How many times a true gradient it is, or None if it is no multiple of any."""
        if (factor := self.results.get(value)) and not self.is_misplaced(value):
            return factor
        match = self.match(value)
        return match.factor if match and not self._is_incomplete(value, match) else None

    def _is_incomplete(self, value: TracedValue, match: Match) -> bool:
        """Whether it is named as a whole gradient but is one share, and no other share is used."""
        later = self.successor.get(value, value)
        if match.of not in self.pairing.named_after(value) or not match.through:
            return False
        if later.in_place or later.step.statement is not value.step.statement:
            return False
        return self.pairing.has_other_use(match) and not any(
            other.of is match.of and other.through is not match.through and self.affects(each)
            for each in self.values
            if each.data.size == value.data.size and (other := self.match(each))
        )

    def is_finished(self, value: TracedValue) -> bool:
        """Whether it is used as it stands, and is not only a stage on the way to its successor."""
        later = self.successor.get(value)
        return not later or any(
            other.time < later.time
            and (other in self.results or later.step not in other.step.callers)
            for other in self.affects(value)
            if other in self.values
        )

    def _is_cleared(self, value: TracedValue) -> bool:
        """Whether something right was computed from it. Errors hardly ever cancel."""
        changed = self.affects(value)
        if factor := self.factor(value):  # all that can be wrong with it is its scale
            changed = effects(self.backward, value, value.data / 64)
        later = [
            each
            for each, data in changed.items()
            if each in self.values and not each.source
            if not np.allclose(data, each.data, rtol=0, atol=1e-9 * np.abs(data).max())
        ]
        if any(self.results.get(each) == 1 for each in later):
            return True
        later = [each for each in later if each not in self.results][:AHEAD]
        if factor:
            return any(self.factor(each) == 1 for each in later)
        # Only the next gradient counts, and not if it is a sum, in which an error can vanish.
        known = (each for each in later if self.factor(each) or self.pairing.named_after(each))
        after = next(known, None)
        return bool(after and self.factor(after) and after.data.size >= value.data.size)

    def is_wrong(self, value: TracedValue) -> bool:
        """Whether it is surely not the gradient that its name, or its place in the result, says."""
        if value in self.wrong_results:
            if self.is_misplaced(value):
                return False
        elif not (
            self.pairing.named_after(value)
            and self.may_be_gradient(value)
            and not self.factor(value)
            and self.wrong_results & self.affects(value).keys()
        ):
            return False
        return self.is_finished(value) and not self.is_cleared(value)

    def is_misplaced(self, value: TracedValue) -> bool:
        """Whether it is what its name says, and a later step such as `db = da` makes it wrong."""
        match = self.match(value)
        if not (match and match.factor == 1 and match.of in self.pairing.named_after(value)):
            return False
        return not match.through or any(each.source is value for each in self.results)
