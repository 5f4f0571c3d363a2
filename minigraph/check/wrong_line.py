"""Name the first wrong line of a backward pass that was written by hand.

Every value that the pass writes is held against the measured gradients of the forward pass. The
first that is surely wrong may have got its error from an earlier one that could not be checked,
so those are weighed too. If that leaves a doubt, no line is named.
"""

import linecache
import re
from dataclasses import dataclass

import numpy as np

from ..core import Array
from .evidence import Evidence
from .nudging import effects
from .pairing import contractions, word_of
from .patterns import SOFTMAX, with_cross_terms
from .trace import RETURNED, Statement, TracedValue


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


class Search(Evidence):
    """Draws the conclusion from the evidence."""

    def find(self) -> tuple[SourceLine, str] | None:
        """The line, and what is known about it."""
        first = next(filter(self.is_wrong, self.values), None)
        if first is None:
            return self._swapped()
        if np.isnan(first.data).any():
            start = _first_nan(first)
            return source_of(start.step.statement, _name(start)), "The NaN arises here."
        if (guilty := self._origin(first)) is None:
            return None
        guilty = self._wrong_operand(guilty) or self._misused(guilty) or guilty
        stage = self._first_stage(guilty)
        if stage.step.statement.code.co_name == "<lambda>":
            return None  # it has only one line
        return source_of(stage.step.statement, _name(guilty)), self._explanation(guilty, stage)

    def _swapped(self) -> tuple[SourceLine, str] | None:
        """Right gradients that are returned in the wrong order."""
        wrong = (value for value in self.results if value in self.wrong_results)
        for value in filter(self.is_misplaced, wrong):
            if returned := [each for each in self.aliases(value) if each.path[0] == RETURNED]:
                text = f"{value.name} is right, but it ends up in the place of another gradient."
                return source_of(returned[-1].step.statement, value.name), text
        return None

    def _origin(self, wrong: TracedValue) -> TracedValue | None:
        """Where the error in the first wrong value came from: often, from itself."""
        inputs = list(filter(self.is_finished, self.inputs(wrong)))
        suspects = [value for value in inputs if not self.is_cleared(value)]
        accepted = {1.0, *(self.factor(value) or 1 for value in inputs if value not in suspects)}
        off = [value for value in suspects if self._is_off(value, accepted, wrong)]
        if rescaled := self._rescaled_input(wrong, inputs):
            return rescaled
        if not self._explains_all(wrong):  # one slip is likelier than two
            common = list(filter(self._explains_all, suspects))
            if shared := [value for value in off if value in common]:
                return shared[0] if len(shared) == 1 or self._is_telling(shared[0]) else None
            if common and (factor := self.factor(common[-1])):
                if factor not in accepted and self.factor(wrong):
                    return next(value for value in common if self.factor(value) == factor)
                if not self._is_surely_right(common[-1]):  # it may lack a step, or a share
                    return common[-1]
        if off:
            return off[0] if self._is_telling(off[0]) else None
        return wrong

    def _is_surely_right(self, value: TracedValue) -> bool:
        match = self.match(value)
        return len(self.pairing.named_after(value)) == 1 and not (match and match.through)

    def _rescaled_input(self, wrong: TracedValue, inputs: list[TracedValue]) -> TracedValue | None:
        """If a statement was right before and is now off by a factor: where the scale changed."""
        same = (each for each in self.results if each.step.statement is wrong.step.statement)
        right = next((v for v in same if v.time < wrong.time and self.results[v] == 1), None)
        if not (right and self.factor(wrong)):
            return None
        scale = next(filter(None, map(self.factor, reversed(self.inputs(right)))), None)
        later = (value for value in inputs if value.time > right.time)
        return next((value for value in later if self.factor(value) not in (scale, None)), None)

    def _explains_all(self, value: TracedValue) -> bool:
        """Whether all later wrong results come from the statement that wrote this value."""
        left = {each for each in self.wrong_results if not each.source and each.time >= value.time}
        for each in self.values:
            if left and each.step.statement is value.step.statement and each.time >= value.time:
                left -= {each, *self.affects(each)}
        return not left

    def _is_off(self, value: TracedValue, accepted: set[float], wrong: TracedValue) -> bool:
        """Whether it is a gradient that could not be confirmed, or one with a harmful factor."""
        if (factor := self.factor(value)) is None:
            return self._carries_gradient(value) or self._belies_its_name(value)
        before = list(filter(None, map(self.factor, self.inputs(value))))
        named = self._is_named(value, strictly=True)
        if (
            factor in accepted
            or not (before or named)
            or (factor in before and not self.pairing.named_after(value))
        ):
            return False
        # The 1/N may come later, so a factor is harmful only if another mends what is wrong.
        place, own = self.place(wrong), self.factor(wrong)
        truths = [place[0]] if place else map(self.forward.slopes, self.pairing.named_after(wrong))
        scales = {1 / own} if own else {2, 0.5, -1, *(each / factor for each in accepted)}
        mended = [effects(self.backward, value, (s - 1) * value.data).get(wrong) for s in scales]
        return any(
            (found := truth.factor(data)) and (found == 1 or not own)
            for truth in filter(None, truths)
            for data in mended
            if data is not None
        )

    def _belies_its_name(self, value: TracedValue) -> bool:
        return (
            self.pairing.differs_from_forward(value) or self.pairing.is_local_slope(value) is False
        )

    def _carries_gradient(self, value: TracedValue) -> bool:
        """Whether it is the first gradient or is computed from one, as a local slope is not."""
        if self.pairing.named_after(value) or "delta" in word_of(value):
            return True
        if any(map(self.factor, self.inputs(value))):
            return True
        named = [each for each in self.aliases(value) if self.pairing.sounds_like_a_gradient(each)]
        read = [use.value for each in (value, *named) for use in each.step.reads]
        if any(self.factor(v) or (self._is_named(v) and self.pairing.match(v)) for v in read):
            return True
        return bool(named) and not any(self.factor(v) for v in self.values if v.time < value.time)

    def _is_named(self, value: TracedValue, strictly: bool = False) -> bool:
        """Whether it goes by a gradient's name. An "error" is often one only up to a factor."""
        names = [v for v in self.aliases(value) if not (strictly and "err" in word_of(v))]
        return any(map(self.pairing.sounds_like_a_gradient, names))

    def _is_telling(self, value: TracedValue) -> bool:
        """Whether a value that is off would surely have been confirmed if it were right."""
        if factor := self.factor(value):
            counts = {n for v in self.pairing.names for n in (v.data.size, *v.data.shape) if n > 2}
            return factor not in counts or any(map(self.factor, self.inputs(value)))
        if self.pairing.named_after(value) or self._belies_its_name(value):
            return True
        computed = [each for each in self.pairing.by_size[value.data.size] if each.written]
        named = self._is_named(value) or word_of(value).startswith(("d", "g"))
        return named and any(map(self.forward.slopes, computed))

    def _wrong_operand(self, value: TracedValue) -> TracedValue | None:
        """If its line is the chain rule to the letter, the operand that must be wrong."""
        inputs = [] if self.factor(value) else self.inputs(value)
        if (gradient := next(filter(self.factor, reversed(inputs)), None)) is None:
            return None
        for slope in reversed(inputs):  # dz = da * slope
            own = [v for v in self.aliases(slope) if v.written and v.step.call == value.step.call]
            right = (
                self.factor(slope) or self.is_cleared(slope) or self.pairing.is_local_slope(slope)
            )
            if own and not right and not self._is_named(slope):
                same_shape = slope.data.shape == gradient.data.shape == value.data.shape
                if same_shape and np.allclose(gradient.data * slope.data, value.data, 1e-12, 0):
                    return own[0]
        if "delta" in word_of(gradient) and not self.is_cleared(gradient):  # dW = x.T @ delta
            for x in value.step.reads:
                products = contractions(x.value.data, gradient.data, value.data.shape)
                if any(_is_multiple(value.data, product) for product in products):
                    return gradient
        return None

    def _misused(self, wrong: TracedValue) -> TracedValue | None:
        """If the same helper gave a right result elsewhere, the result of this call to it."""
        same = (v for v in self.values if v.step.statement is wrong.step.statement)
        if (
            wrong.step.caller
            and not self.factor(wrong)
            and (right := next(filter(self.factor, same), None))
        ):
            sites = {step.statement for step in right.step.callers}
            site = next((s for s in wrong.step.callers if s.statement not in sites), None)
            return next((v for v in self.affects(wrong) if v.step is site), None)
        return None

    def _first_stage(self, value: TracedValue) -> TracedValue:
        """Of the stages that build a variable up, the first that is not accounted for."""
        stages = [value]
        while (before := stages[-1].previous) and before.data.shape == value.data.shape:
            if not before.written or (before in self.values and self.is_finished(before)):
                break
            stages.append(before)
        doubtful = (v for v in reversed(stages) if v in self.values and not self.factor(v))
        return next(filter(self.may_be_gradient, doubtful), value)

    def _explanation(self, value: TracedValue, stage: TracedValue) -> str:
        text, inputs = self._finding(value), self.inputs(stage)
        reads = {use.value: use for use in stage.step.reads}
        given = [each for each in reads if not each.written]
        gradients = filter(self._is_named, [*reversed(inputs), *given])
        if right := next(filter(self.factor, gradients), None):
            use = reads.get(right.source or right)
            name = use.path[0] if use and len(use.path) == 1 else _name(right)
            scaled = "" if self.factor(right) == 1 else " up to a constant factor"
            text = f"{name} is right{scaled}, and {text}"
        for z in self.pairing.named_after(value):
            slopes = self.forward.slopes(z)
            if slopes and any(map(slopes.factor, with_cross_terms(z.data, value.data))):
                text += f" {SOFTMAX}"
        unchecked = [value, *(v for v in inputs if not (self.factor(v) or self.is_cleared(v)))]
        file, line = stage.step.statement.code.co_filename, stage.step.statement.line
        others = [v.step.statement for v in unchecked if v.step.statement.code.co_filename == file]
        if lines := sorted({statement.line for statement in others} - {line})[-4:]:
            listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
            text += f" If this line looks right, see {listed}."
        return text[0].upper() + text[1:] if text.startswith("the ") else text

    def _finding(self, value: TracedValue) -> str:
        name, factor, match = _name(value), self.factor(value), self.match(value)
        names = set(self.pairing.named_after(value).values())
        of = f"any {min(names, key=lambda name: (len(name), name))}" if names else ""
        of = re.sub(r"\[\d+\]|\d+(?='\]$)", "", of) if len(names) > 1 else of[4:]
        if factor and factor != 1:
            times = f"{factor:g} times" if abs(factor) > 1 else f"1/{abs(1 / factor):g} of"
            times = "minus" if factor == -1 else f"minus {times}" if -1 < factor < 0 else times
            return f"{name} is {times} the gradient{of and ' of '}{of}."
        if not of and self.pairing.differs_from_forward(value):
            return f"{name} is not what the forward pass computes under that name."
        if factor or not of:
            return f"{name} is the first value that goes wrong."
        if match and match.through:
            line = match.through.statement.line
            return (
                f"{name} is only the part of the gradient of {of} that comes through line {line}."
            )
        return f"{name} is not the gradient of {of}."


def _name(value: TracedValue) -> str:
    return "the result" if value.path[0] == RETURNED else value.name


def _first_nan(value: TracedValue) -> TracedValue:
    """No nudge shows where a NaN came from, so follow what each step read."""
    read = (use.value for use in value.step.reads if use.value.written)
    earlier = [each for each in (value.source, *read) if each and np.isnan(each.data).any()]
    return _first_nan(earlier[0]) if earlier else value


def _is_multiple(a: Array, b: Array) -> bool:
    a, b = a.ravel(), b.ravel()
    return bool(a.size > 1 and abs(a @ b) > (1 - 1e-12) * np.linalg.norm(a) * np.linalg.norm(b))
