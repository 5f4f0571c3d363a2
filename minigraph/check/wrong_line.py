"""Name the first wrong line of a backward pass that was written by hand.

Every value that the pass writes is held against the measured gradients of the forward pass. The
first that is surely wrong may have got its error from an earlier one that could not be checked,
so those are weighed too. If that leaves a doubt, no line is named.
"""

import functools
import itertools
import linecache
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..core import Array
from .differences import scales
from .nudging import Forward, Slopes, effects, slopes_of
from .pairing import Match, Pairing, word_of
from .patterns import SOFTMAX, with_cross_terms
from .trace import RETURNED, Statement, Trace, Value


@dataclass(frozen=True)
class SourceLine:
    """A line of the user's code, and the variable that it gets wrong."""

    file: str
    number: int
    text: str  # empty if Python kept no source, as for exec()
    name: str

    def __str__(self) -> str:
        file = self.file.replace("\\", "/").rpartition("/")[2]
        return f"{file}:{self.number}   {self.text}".rstrip()


def source_of(statement: Statement, name: str = "") -> SourceLine:
    """Where a statement starts."""
    file, number = statement.code.co_filename, statement.line
    return SourceLine(file, number, linecache.getline(file, number).strip(), name)


class Search:
    """The search for the wrong line, in a run of f and a run that gives its gradient vector."""

    def __init__(
        self, forward: Forward, backward: Trace, x: Array, results: Callable[[Array], Array]
    ) -> None:
        self.forward, self.backward, self.x, self.results = forward, backward, x, results
        self.pairing = Pairing(forward)
        self.successor = {value.previous: value for value in backward.values if not value.source}
        self.values = [value for value in backward.values if self._is_own(value)]
        self.affects = functools.cache(self._affects)
        self._factor = functools.cache(self._factor_of)
        self.slopes_in = functools.cache(self._slopes_in)
        self.results_right = dict(self._results())

    def find(self) -> tuple[SourceLine, str] | None:
        """The line, and what is known about it."""
        first = next(filter(self._is_wrong, self.values), None)
        if first is None or (guilty := self._origin(first)) is None:
            return None
        blamed = self._first_version(guilty)
        if blamed.step.statement.code.co_name == "<lambda>":
            return None  # it has only one line
        name = self._name(guilty)
        return source_of(blamed.step.statement, name), self._explanation(guilty, blamed, name)

    def _is_own(self, value: Value) -> bool:
        """Whether a step computed it, or chose it; a loop that fills an array counts once."""
        later = self.successor.get(value)
        if later and later.in_place and later.step.statement is value.step.statement:
            return False
        if source := value.source:  # not a call's result, nor what is packed up to be returned
            from_call = source.written and source.time > value.step.start
            handed_on = value.path[0] == RETURNED and source.step.call >= value.step.call
            return value.written and not from_call and not handed_on
        return value.written

    def _affects(self, value: Value) -> dict[Value, Array]:
        noise = np.random.default_rng(7).uniform(1e-4, 2e-4, value.data.shape)
        return effects(self.backward, value, noise * scales(value.data))

    def _slopes_in(self, start: int, size: int) -> Slopes | None:
        def change(offset: Array) -> float:
            self.backward.check_time()
            point = self.x.copy()
            point[start : start + size] += offset
            return self.forward.change(self.results(point))

        return slopes_of(change, self.x[start : start + size], self.forward.noise)

    def _place(self, value: Value) -> tuple[Slopes | None, str]:
        """If a value is part of the returned gradient: the slopes there, and its order there."""
        for order in "CF" if value.data.any() else "":
            start, rest = divmod(self._bytes.find(value.data.astype(float).tobytes(order)), 8)
            if not rest:
                return self.slopes_in(start, value.data.size), order
        return None, "C"

    @functools.cached_property
    def _bytes(self) -> bytes:
        return bytes(self.backward.result.tobytes())

    def _results(self) -> Iterator[tuple[Value, bool]]:
        """Each value that ends up in the returned gradient, and whether it is right there."""
        for value in self.values:
            slopes, order = self._place(value)
            if slopes and not self.pairing.is_forward(value):
                yield value, slopes.factor(value.data.ravel(order)) == 1

    def _factor_of(self, value: Value) -> float | None:
        """How many times a true gradient it is, or None if it is no multiple of any."""
        if self.results_right.get(value):
            return 1
        match = self._match(value)
        return match.factor if match and not self._is_incomplete(value, match) else None

    def _match(self, value: Value) -> Match | None:
        return self.pairing.match(value) if self._may_be_gradient(value) else None

    def _is_incomplete(self, value: Value, match: Match) -> bool:
        """Whether it is named as a whole gradient, but is one share, and no other share exists."""
        later = self.successor.get(value, value)
        if match.of not in self.pairing.named_after(value) or not match.through:
            return False
        if later.in_place or later.step.statement is not value.step.statement:
            return False
        return self.pairing.lacks_a_share(match) and not any(
            other.of is match.of and other.through is not match.through and self.affects(each)
            for each in self.values
            if each.data.size == value.data.size and (other := self._match(each))
        )

    def _may_be_gradient(self, value: Value) -> bool:
        return bool(value.data.any()) and not self.pairing.is_forward(value)

    def _is_finished(self, value: Value) -> bool:
        """Whether it is used as it stands, and is not only a stage on the way to its successor."""
        later = self.successor.get(value)
        return not later or any(
            other.time < later.time and not other.source and other.step.caller is not later.step
            for other in self.affects(value)
        )

    def _is_cleared(self, value: Value) -> bool:
        """Whether something right was computed from it. Errors hardly ever cancel."""
        if factor := self._factor(value):  # all that can be wrong with it is its scale
            changed = effects(self.backward, value, value.data / 64)
            later = [
                v
                for v, data in changed.items()
                if np.abs(data - v.data).max() > 1e-6 * np.abs(data).max()
            ]
        else:
            later = list(self.affects(value))
        later = [each for each in later if not each.source and each in self._own]
        if any(self.results_right.get(each) for each in later):
            return True
        later = [each for each in later if each not in self.results_right]
        if factor:
            return any(self._factor(each) == 1 for each in later)
        # Only the next gradient counts, and not if it is a sum, in which an error can vanish.
        known = (each for each in later if self._factor(each) or self.pairing.named_after(each))
        after = next(known, None)
        return bool(after and self._factor(after) and after.data.size >= value.data.size)

    @functools.cached_property
    def _own(self) -> set[Value]:
        return set(self.values)

    def _is_wrong(self, value: Value) -> bool:
        if self.results_right.get(value) is False:
            if self.pairing.named_after(value) and self._is_right_elsewhere(value):
                return False  # da is right, and `db = da` is the slip
        elif not (
            self.pairing.named_after(value)
            and self._may_be_gradient(value)
            and not self.results_right.get(value)
            and not self._factor(value)
            and self._wrong_results() & self.affects(value).keys()
        ):
            return False
        return self._is_finished(value) and not self._is_cleared(value)

    def _is_right_elsewhere(self, value: Value) -> bool:
        match, data = self.pairing.match(value), value.data.tobytes()
        copied = any(v.time > value.time and v.data.tobytes() == data for v in self.results_right)
        return bool(match and match.factor == 1 and copied)

    def _wrong_results(self) -> set[Value]:
        return {value for value, right in self.results_right.items() if not right}

    def _explains_all(self, value: Value) -> bool:
        """Whether every wrong result comes from the statement that wrote this value."""
        left = self._wrong_results()
        for each in self.values:
            if left and each.step.statement is value.step.statement and each.time >= value.time:
                left -= {each, *self.affects(each)}
        return all(each.source or each.time < value.time for each in left)

    def _inputs(self, value: Value) -> list[Value]:
        """The earlier values of the backward pass that it was computed from."""
        earlier = itertools.takewhile(lambda each: each.time < value.time, self.values)
        return [v for v in earlier if self._may_be_gradient(v) and value in self.affects(v)]

    def _origin(self, wrong: Value) -> Value | None:
        """Where the error in the first wrong value came from: often, from itself."""
        inputs = [value for value in self._inputs(wrong) if self._is_finished(value)]
        cleared = [value for value in inputs if self._is_cleared(value)]
        accepted = {1, *map(self._factor, cleared)}
        suspects = [value for value in inputs if value not in cleared]
        off = [value for value in suspects if self._is_off(value, accepted, wrong)]
        if not self._explains_all(wrong):  # one slip is likelier than two
            common = [value for value in suspects if self._explains_all(value)]
            if shared := [value for value in off if value in common]:
                return shared[0] if len(shared) == 1 or self._is_telling(shared[0]) else None
            if common and not self._is_surely_right(common[-1]):
                return common[-1]
        if not off:
            return self._misused(wrong) or wrong
        return off[0] if self._is_telling(off[0]) else None

    def _misused(self, wrong: Value) -> Value | None:
        """If the same helper gave a right result elsewhere, the result of this call to it."""
        same = [v for v in self.values if v.step.statement is wrong.step.statement]
        if wrong.step.caller and (right := next(filter(self._factor, same), None)):
            sites = {step.statement for step in right.step.callers}
            site = next((s for s in wrong.step.callers if s.statement not in sites), None)
            changed = self.affects(wrong)
            return next((v for v in changed if v.step is site), None)
        return None

    def _is_off(self, value: Value, accepted: set[float | None], wrong: Value) -> bool:
        """Whether it is a gradient that could not be confirmed, or one with a harmful factor."""
        if (factor := self._factor(value)) is None:
            return self._carries_gradient(value) or self.pairing.is_wrong_local_slope(value)
        follows = any(map(self._factor, self._inputs(value)))
        if factor in accepted or not (follows or self.pairing.named_after(value)):
            return False
        # The 1/N may come later, so a factor is harmful only if mending it mends the result.
        slopes = self._place(wrong)[0]
        truths = [slopes] if slopes else map(self.forward.slopes, self.pairing.named_after(wrong))
        own = slopes and slopes.factor(wrong.data)
        mended = [
            effects(self.backward, value, (each / factor - 1) * value.data).get(wrong, wrong.data)
            for each in {*filter(None, accepted), factor / (own or 1)} - {factor}
        ]
        wanted = {1} if slopes else accepted - {None}
        return any(truth and truth.factor(data) in wanted for truth in truths for data in mended)

    def _carries_gradient(self, value: Value) -> bool:
        """Whether it is the first gradient or is computed from one, as a local slope is not."""
        if any(map(self._factor, self._inputs(value))):
            return True
        named = [
            each
            for each in self._aliases(value)
            if self._is_named(each) or re.match("d(l|j|loss)_?d", word_of(each))
        ]
        read = [use.value for each in (value, *named) for use in each.step.reads]
        if any(self._factor(v) or (self._is_named(v) and self.pairing.match(v)) for v in read):
            return True
        return bool(named) and not any(self._factor(v) for v in self.values if v.time < value.time)

    def _is_named(self, value: Value) -> bool:
        return self.pairing.sounds_like_a_gradient(value)

    def _is_telling(self, value: Value) -> bool:
        """Whether a value that is off would surely have been confirmed if it were right."""
        if factor := self._factor(value):
            sizes = {n for v in self.pairing.names for n in (v.data.size, *v.data.shape) if n > 2}
            return factor not in sizes or any(map(self._factor, self._inputs(value)))
        computed = [each for each in self.pairing.by_size[value.data.size] if each.written]
        named = any(map(self._is_named, self._aliases(value)))
        checkable = any(map(self.forward.slopes, computed))
        return (named and checkable) or self.pairing.is_wrong_local_slope(value)

    def _is_surely_right(self, value: Value) -> bool:
        return len(self.pairing.named_after(value)) == 1 or not self._factor(value)

    def _aliases(self, value: Value) -> list[Value]:
        return [value, *(each for each in self.backward.values if each.source is value)]

    def _first_version(self, value: Value) -> Value:
        """Of the stages that build a variable up, the first that is not accounted for."""
        versions = [value]
        while (before := versions[-1].previous) and before.data.shape == value.data.shape:
            if not before.written or (before in self._own and self._is_finished(before)):
                break
            versions.append(before)
        own = [each for each in reversed(versions) if each in self._own]
        return next((v for v in own if self._may_be_gradient(v) and not self._factor(v)), value)

    def _name(self, value: Value) -> str:
        return value.name if value.path[0] != RETURNED else "the result"

    def _explanation(self, value: Value, blamed: Value, name: str) -> str:
        match, named = self.pairing.match(value), self.pairing.named_after(value)
        of = next(iter(named.values()), "")
        if match and match.factor != 1:
            times = f"{match.factor:g}" if abs(match.factor) > 1 else f"1/{1 / match.factor:g}"
            times = "minus" if match.factor == -1 else f"{times} times"
            text = f"{name} is {times} the gradient{of and ' of '}{of}."
        elif of and not self._factor(value):
            text = f"{name} is not the gradient of {of}."
            if match and match.through:
                text += (
                    f" It is only the part that comes through line {match.through.statement.line}."
                )
        else:
            text = f"{name} is the first gradient that goes wrong."
        inputs = self._inputs(blamed)
        given = [use.value for use in blamed.step.reads if not use.value.written]
        if right := next(filter(self._factor, [*reversed(inputs), *given]), None):
            names = [use for use in blamed.step.reads if use.value is (right.source or right)]
            scaled = "" if self._factor(right) == 1 else " up to a constant factor"
            label = names[0].path[0] if names and len(names[0].path) == 1 else self._name(right)
            text = f"{label} is right{scaled}, and {text}"
        for z in named:
            slopes = self.forward.slopes(z)
            if slopes and any(map(slopes.factor, with_cross_terms(z.data, value.data))):
                text += f" {SOFTMAX}"
        unchecked = [v for v in inputs if not self._factor(v) and not self._is_cleared(v)]
        unchecked += [value] if value.step.statement is not blamed.step.statement else []
        if lines := sorted(
            {v.step.statement.line for v in unchecked} - {blamed.step.statement.line}
        ):
            text += f" If this line looks right, see line{'s' * (len(lines) > 1)} "
            text += f"{', '.join(map(str, lines[-4:]))}."
        return text
