"""Name the first wrong line of a backward pass that was written by hand.

Every value that the pass writes is held against the measured gradients of the forward pass. The
first that is surely wrong may have got its error from an earlier one that could not be checked,
so those are weighed too. If that leaves a doubt, the report lists the lines and names none.
"""

import linecache
import re
from dataclasses import dataclass

import numpy as np

from ...core import Array
from ..report.patterns import SOFTMAX, with_cross_terms
from .evidence import Evidence
from .nudging import effects
from .pairing import contractions, word_of
from .trace import RETURNED, Execution, Statement, TracedValue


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

    def find(self) -> tuple[SourceLine | None, str] | None:
        """The line, and what is known about it. If there is a doubt, only the latter."""
        first = next(filter(self.is_wrong, self.values), None)
        if first is None:
            return self._swapped()
        if np.isnan(first.data).any():
            start = _first_nan(first)
            return source_of(start.step.statement, _name(start)), "The NaN arises here."
        if idle := self._idle_edit(first):
            return idle
        guilty = self._origin(first)
        guilty = guilty and (self._wrong_operand(guilty) or self._misused(guilty))
        value = guilty or first
        stages = self._stages(value)
        if stages[0].step.statement.code.co_name == "<lambda>":
            return None  # it has only one line
        line = source_of(stages[0].step.statement, _name(value))
        text, others = self._explanation(value, stages[0]), self._other_lines(stages)
        if not guilty or self._in_doubt(guilty, stages):
            return None, f"{line}\n{text} The slip is here or {others or 'in what this line uses'}."
        return line, f"{text} If this line is right, the slip is {others}." if others else text

    def _idle_edit(self, wrong: TracedValue) -> tuple[SourceLine, str] | None:
        """A step such as `dh[h < 0] = 0` that was meant to change an input, and did not."""
        active = {value.step.statement for value in self.backward.values if value.written}
        edits = [s for s in self.backward.steps if s.statement.assigns_item and s.end <= wrong.time]
        for step in (step for step in edits if step.statement not in active):
            for value in filter(self._is_named, self.inputs(wrong)):
                if any(use.value is value for use in step.reads) and not self.is_cleared(value):
                    text = f"This line leaves {value.name} as it was, and {self._finding(wrong)}"
                    return source_of(step.statement, value.name), text
        return None

    def _unchecked(self, value: TracedValue) -> list[TracedValue]:
        """Its inputs that nothing confirms."""
        return [
            each
            for each in self.inputs(value)
            if not (self.factor(each) or self.is_cleared(each) or self.pairing.is_local_slope(each))
        ]

    def _in_doubt(self, value: TracedValue, stages: list[TracedValue]) -> bool:
        """Whether the slip could as well be in another value of its function, or in a helper."""
        if self.factor(value):  # an error in an input would hardly leave a round multiple
            return False
        read = {use.value for use in stages[0].step.reads}
        terms = [each.data for each in read if each.data.shape == value.data.shape]
        if any(t.is_off_along(value.data, term) for term in terms for t in self.truths(value)):
            return False  # one term has the wrong sign or factor, so the others are right
        return any(
            self.is_finished(each) and not (_is_copy(each) or self._is_proven(each))
            for each in self._unchecked(stages[0])
            if (each in read and each.step.call == value.step.call and each not in stages)
            or (each.step.caller is value.step and not self._carries_gradient(each))
        )

    def _is_proven(self, value: TracedValue) -> bool:
        """Whether its statement gives a true local slope, or a forward value, in any call."""
        same = (v for v in self.values if v.step.statement is value.step.statement)
        return any(self.pairing.is_forward(v) or self.pairing.is_any_slope(v) for v in same)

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
            elif common and not self.factor(wrong):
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
        named = self._is_named(value)
        if (
            factor in accepted
            or (self.factor(wrong) and not (before or named))
            or (factor in before and not self.pairing.named_after(value))
        ):
            return False
        if set(before) == {1} and abs(factor) in (0.5, 1, 2) and self.pairing.named_after(value):
            return True  # no 1/N is that
        # The 1/N may come later, so a factor is harmful only if another mends what is wrong.
        own = self.factor(wrong)
        scales = {1 / own} if own else {2, 0.5, -1, *(each / factor for each in accepted)}
        scales = {scale for scale in scales if own or scale * factor > 0}  # no mend adds a minus
        mended = [effects(self.backward, value, (s - 1) * value.data).get(wrong) for s in scales]
        return any(
            (found := truth.factor(data)) and (found == 1 or not own)
            for truth in self.truths(wrong)
            for data in mended
            if data is not None
        )

    def _belies_its_name(self, value: TracedValue) -> bool:
        pairing = self.pairing
        return pairing.differs_from_forward(value) or pairing.is_local_slope(value) is False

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

    def _is_named(self, value: TracedValue) -> bool:
        """Whether it goes by a gradient's name."""
        return any(map(self.pairing.sounds_like_a_gradient, self.aliases(value)))

    def _is_telling(self, value: TracedValue) -> bool:
        """Whether a value that is off would surely have been confirmed if it were right."""
        if factor := self.factor(value):
            counts = {n for v in self.pairing.names for n in (v.data.size, *v.data.shape) if n > 2}
            odd = factor not in counts and self._is_named(value)  # a count may be the 1/N to come
            return odd or any(map(self.factor, self.inputs(value)))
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
        for slope in reversed(self._unchecked(value)):  # dz = da * slope
            own = [v for v in self.aliases(slope) if v.written and v.step.call == value.step.call]
            same_shape = slope.data.shape == gradient.data.shape == value.data.shape
            is_product = same_shape and _is_multiple(gradient.data * slope.data, value.data)
            if own and is_product and not self._is_named(slope):
                return own[0]
        is_delta = "delta" in word_of(gradient) and not self.pairing.named_after(gradient)
        if is_delta and not self.is_cleared(gradient):  # dW = x.T @ delta
            for x in value.step.reads:
                products = contractions(x.value.data, gradient.data, value.data.shape)
                if any(_is_multiple(value.data, product) for product in products):
                    return gradient
        return None

    def _misused(self, wrong: TracedValue) -> TracedValue | None:
        """If its helper may have been given the wrong thing: that call's result, or else None."""
        if self.factor(wrong) or not (site := wrong.step.caller):
            return wrong
        same = (v for v in self.values if v.step.statement is wrong.step.statement)
        if right := next(filter(self.factor, same), None):  # the line was right in another call
            sites = {step.statement for step in right.step.callers}
            if not (
                site := next((s for s in wrong.step.callers if s.statement not in sites), None)
            ):
                return wrong
        elif not self._skips_gradient(site):
            given = any(self.factor(use.value) for use in site.reads)
            return None if given and not self._explains_all(wrong) else wrong
        return next((v for v in self.affects(wrong) if v.step is site), None)

    def _skips_gradient(self, site: Execution) -> bool:
        """Whether the step before it gave a right gradient, which nothing then uses."""
        steps = [s for s in self.backward.steps if s.call == site.call and s.start < site.start]
        made = (v.source or v for v in self.backward.values if v.written and v.step in steps[-1:])
        unread = (v for v in made if not any(use.value is v for use in site.reads))
        return any(
            self.factor(v) and self.results.keys().isdisjoint([v, *self.affects(v)]) for v in unread
        )

    def _stages(self, value: TracedValue) -> list[TracedValue]:
        """Of the stages in which a variable is built up, those that may hold the slip."""
        stages = [value]
        while (before := stages[0].previous) and before.data.shape == value.data.shape:
            if not before.written or (before in self.values and self.is_finished(before)):
                break
            stages.insert(0, before)
        last = {stage.step.statement: stage for stage in stages}
        added: dict[Statement, Array] = dict.fromkeys(last, 0.0)
        for stage, start in zip(stages, [0, *(each.data for each in stages)], strict=False):
            added[stage.step.statement] += stage.data - start
        # A wrong sign or factor in a statement leaves an error in proportion to what it adds.
        for statement in reversed(added) if len(added) > 1 else ():
            if any(t.is_off_along(value.data, added[statement]) for t in self.truths(value)):
                return [last[statement]]
        unconfirmed = (v for v in last.values() if self.may_be_gradient(v) and not self.factor(v))
        return [v for v in unconfirmed if v in self.values and not _is_copy(v)] or [value]

    def _other_lines(self, stages: list[TracedValue]) -> str:
        """Where else the slip may be, such as "on line 3 or 5"."""
        own, *others = (each.step.statement for each in (*stages, *self._unchecked(stages[0])))
        lines = {each.line for each in others if each.code.co_filename == own.code.co_filename}
        listed = ", ".join(map(str, sorted(lines - {own.line})[-4:]))
        return listed and f"on line {' or '.join(listed.rsplit(', ', 1))}"

    def _explanation(self, value: TracedValue, stage: TracedValue) -> str:
        text, inputs = self._finding(value), self.inputs(stage)
        reads = {use.value: use for use in stage.step.reads}
        given = [each for each in reads if not each.written]
        gradients = filter(self._is_named, [*reversed(inputs), *given])
        if right := next(filter(self.factor, gradients), None):
            use = reads.get(right.source or right)
            name = use.path[0] if use and len(use.path) == 1 else _name(right)
            scaled = "" if self.factor(right) == 1 else " up to a constant factor"
            name = f"the previous {name}" if name == _name(value) else name
            text = f"{name} is right{scaled}, and {text}"
        for z in self.pairing.named_after(value):
            slopes = self.forward.slopes(z)
            if slopes and any(map(slopes.factor, with_cross_terms(z.data, value.data))):
                text += f" {SOFTMAX}"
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


def _is_copy(value: TracedValue) -> bool:
    """Whether its step only took numbers out of another array."""
    others = (use.value for use in value.step.reads if use.value is not value.previous)
    return any(np.isin(value.data, each.data).all() for each in others)


def _first_nan(value: TracedValue) -> TracedValue:
    """No nudge shows where a NaN came from, so follow what each step read."""
    read = (use.value for use in value.step.reads if use.value.written)
    earlier = [each for each in (value.source, *read) if each and np.isnan(each.data).any()]
    return _first_nan(earlier[0]) if earlier else value


def _is_multiple(a: Array, b: Array) -> bool:
    a, b = a.ravel(), b.ravel()
    return bool(a.size > 1 and abs(a @ b) > (1 - 1e-12) * np.linalg.norm(a) * np.linalg.norm(b))
