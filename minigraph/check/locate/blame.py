"""Choose the line to blame: what it reads has been shown right, and what it writes wrong."""

import linecache
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ...core import in_order
from .claims import holders, is_close, is_multiple
from .instrument import RESULT
from .references import Reference
from .repair import Repair
from .values import Value, ancestors, descendants

MOST_INPUTS = 12
_GRADIENT_OF = "(d(l|j|e|c|loss|cost)?|g|grad|gradient|delta|nabla|bar)*"


class Finding(NamedTuple):
    """Where a backward pass goes wrong.

    Attributes:
        wrong: The first value that is shown to be wrong.
        needed: What it should be, if that is known.
        suspects: The values whose statements may hold the slip. If there is one, it does.
        misread: A value that is read, and what would be right in its place.
    """

    wrong: Value
    needed: Reference | None
    suspects: list[Value]
    misread: tuple[Value, Reference] | None = None


class Blame:
    """Goes back from the wrong claims of a run to their cause."""

    def __init__(self, repair: Repair, run: list[Value], wrong: list[Value]) -> None:
        self.repair, self.matches, self.run, self.wrong = repair, repair.matches, run, wrong
        forward = repair.matches.references.forward
        self.forward = {v.statement for v in forward if v.origin is v and v.inputs}

    def find(self) -> Finding:
        """Find the first wrong value, and ask whether what it reads leaves room for doubt."""
        matches, (wrong, needed) = self.matches, self.repair.first_wrong()
        behind = [value for value in matches.behind(wrong)[:-1] if value.name]
        inputs = [v for v in behind if matches.is_right(v) or v.role == "argument"][-MOST_INPUTS:]
        # Zeros that a sum starts from can make up for any error, so they prove nothing.
        inputs = [v for v in inputs if v.array.any() or not any(map(matches.is_unmatched, behind))]
        options = {v: better for v in inputs if (better := self.repair.of(v, wrong, needed))}
        is_scaled = needed and is_multiple(wrong.array, needed.array)
        if options := {v: x for v, x in options.items() if x.is_gradient or not is_scaled}:
            found = self._with_better_input(wrong, needed, options)
        elif is_scaled:  # if no gradient is right yet, the factor may be left for any later line
            is_first = len(self.wrong) == 1 and not any(map(matches.gradients, behind))
            later = descendants([wrong] * is_first, self.repair.region)
            found = Finding(wrong, needed, [wrong, *filter(matches.is_unmatched, later)])
        else:
            doubts = [v for v in behind if matches.is_unmatched(v) and v not in matches.shown]
            doubts = [v for v in doubts if not (needed and matches.of(v) and v.array.size > 1)]
            while doubts and self._only_passes_on(wrong, doubts[-1]):
                wrong, needed = doubts.pop(), None
            found = Finding(wrong, needed, [*doubts, wrong])
        if not found.needed and matches.is_gradient_elsewhere(found.suspects[-1]):
            # The line is right in other passes, so here it may have been given the wrong gradient.
            given = [v.origin for v in inputs if matches.gradients(v) and v not in matches.shown]
            found.suspects.extend(given)
        # A helper that the loss is computed with is right, so the slip is in the call of it.
        inside = [v for v in found.suspects if v.statement in self.forward and v.callers]
        suspects = [v for v in found.suspects if v not in inside]
        suspects += [replace(value, statement=value.callers[-1]) for value in inside]
        return found._replace(suspects=_narrowed(suspects, self.explains_all))

    def _only_passes_on(self, wrong: Value, value: Value) -> bool:
        """Whether `wrong` is right in other passes, or is just `value` rescaled or added on."""
        read = [v for v in ancestors([wrong], lambda v: v.name) if self.matches.is_right(v)]
        starts = [0.0, *(v.array for v in read if v.array.shape == wrong.array.shape)]
        is_same = any(is_multiple(wrong.array - start, value.array) for start in starts)
        return is_same or self.matches.is_gradient_elsewhere(wrong)

    def _with_better_input(self, wrong: Value, needed: Any, options: dict[Value, Any]) -> Finding:
        """A statement would be right if it read something else. Is the slip its own?"""
        matches, earlier = self.matches, [value for value in self.run[: wrong.time] if value.name]
        held = {v: holders(earlier, better.array, 1e-6) for v, better in options.items()}
        calls = [v for v in options if self._had_better(v, options[v], held[v])]
        values = _narrowed(calls[:1] or list(options), held.get)
        value = _narrowed(values, lambda v: any(x.is_gradient for x in matches.of(v.origin)))[-1]
        better, later = options[value], descendants([value], matches.behind(wrong))
        reader = next(filter(matches.is_unmatched, later), wrong)
        suspects = [reader]
        if writer := value if calls else self._writer(value, better, reader):
            is_wrong = self._is_wrong(writer, better, reader, held[value])
            if (loop := self._short_loop(writer, better)) or (is_wrong and not calls):
                return Finding(writer, better, [loop] if loop else self._with_terms(writer, better))
            suspects = {True: [writer], None: [writer, reader], False: [reader]}[is_wrong]
        return Finding(reader, needed if reader is wrong else None, suspects, (value, better))

    def _with_terms(self, writer: Value, better: Reference) -> list[Value]:
        """A true value that is the wrong one may come from a slope, or a term, that is so too."""
        matches, total = self.matches, writer.is_sum and self._is_part(writer, better)
        read = {v.origin for v in matches.behind(writer) if v.name != writer.name} - matches.cleared
        read = {v for v in read if v.role == "computed" and v.statement not in self.forward}
        slopes = [v for v in read if {x.kind for x in matches.truths(v)} == {"slope"}]
        missing = total and better.array.ravel() - writer.array.ravel()
        is_open = total and not holders(self.run[: writer.time], missing, 1e-6)
        return [writer, *slopes, *(v for v in read if is_open and self._is_part(v, better))]

    def _had_better(self, value: Value, better: Reference, held: list[Value]) -> bool:
        """Whether it is an argument, and only the caller had the value that would be right."""
        had = better.kind == "value" or any(v.time < value.time for v in held)
        is_open = value.role == "argument" and value not in self.matches.shown
        return is_open and had and all(v.callers != value.callers for v in held)

    def _writer(self, value: Value, better: Reference, reader: Value) -> Value | None:
        """The statement that computed a true value, or the last that chose to hand it on."""
        claim = self.repair.claim  # an optimiser hands a weight's gradient on with a factor
        is_rated = claim.factor != 1 and is_multiple(better.array, claim.truth)
        is_like = is_multiple if is_rated > is_multiple(value.array, claim.truth) else is_close
        stages = ancestors([value], lambda v: not is_like(v.array, value.array))
        stages = [v for v in stages if is_like(v.array, value.array)]
        stages = [v for v in stages if v.statement not in self.forward]
        is_part = self._is_part(value, better)  # then a right share may have overwritten others
        stages = [v for v in stages if v not in self.matches.cleared or (is_part and _is_choice(v))]
        own = [v for v in stages if v.role == "computed" or _is_choice(v)]
        if is_part:  # a term is missing where the sum starts
            own = [v for v in own if not v.is_sum] or own[:1]
        elif self.matches.gradients(value):
            passers = [v for v in own[1:] if v.is_unchanged]
            passers = [v for v in passers if self._is_meant_as(v, better) is not False]
            passers = _narrowed(passers, self.explains_all)
            own = _narrowed(passers, lambda v: not self._is_trusted(v)) or own[:1]
        else:  # a slope is no gradient, but its helper is right; and a cache holds any value
            own = [v for v in own if v.role == "computed" or v.callers == reader.callers]
            if better.is_gradient and not is_multiple(value.array, better.array):
                calls = (v for v in self.run if v.role == "argument")
                given = {v.callers for v in calls if self.matches.gradients(v)}
                returns = [v for v in stages if v.name == RESULT and v.callers in given]
                own = returns[:1] or [v for v in own if v.name != RESULT]
        return own[-1] if own else None

    def _is_wrong(self, writer: Value, better: Any, reader: Value, held: Any) -> bool | None:
        """Whether the slip is the writer's and not the reader's. None if nothing tells."""
        truths, gradients = self.matches.truths(writer), self.matches.gradients(writer)
        is_only, is_last = self.explains_all(writer), reader is self.repair.claim.value
        is_inner = len(writer.callers) > len(reader.callers) and not is_last
        if is_only != self.explains_all(reader) and not is_last:
            return is_only
        is_meant = self._is_meant_as(writer, better)
        if writer.role == "argument":  # a helper that repeats a forward step needs its input
            is_earlier = any(better.time < each.time for each in truths[:1])
            return better.is_gradient or is_earlier or self._is_trusted(reader) or is_meant
        at_hand = any(v.callers == reader.callers or v.statement not in self.forward for v in held)
        is_same = any(is_close(x.array / x.factor, better.array / better.factor) for x in gradients)
        if at_hand or is_same or reader.role != "computed":  # the last only hands it on
            return not at_hand and reader.role != "computed"
        if len(self.wrong) == 1 and not gradients and is_multiple(writer.array, better.array):
            return None  # the first gradient may leave a factor to any later line
        if (is_part := self._is_part(writer, better)) or is_meant is not None:
            # A helper may be right to give one term, if its caller is to add the others.
            return None if is_part and is_inner else is_part or is_meant
        if not gradients:  # a forward value, or zeros that nothing has written to, may be right
            is_plain = any(each.kind == "value" for each in truths)
            is_plain &= writer.role == "computed" or not better.is_gradient
            return None if is_plain or better.kind == "value" or not writer.origin.inputs else True
        # A step of the chain rule may be missing from either line, if any steps lead there at all.
        is_ahead = any(better.node in set(in_order([each.node])) for each in gradients[:4])
        return None if is_ahead and not writer.is_unchanged else True

    def _is_part(self, value: Value, whole: Reference) -> bool:
        return any(is_close(each.array, whole.array) for each in self.matches.wholes(value))

    def _short_loop(self, total: Value, whole: Reference) -> Value | None:
        """If a sum has fewer terms than the forward pass had steps: the loop, or its `return`."""
        (file, _, loop), uses = total.statement, self.matches.references.uses
        if not (loop and total.is_sum and self._is_part(total, whole)):
            return None
        steps = Counter(use.node.op for use in uses[self.matches.wholes(total)[0].node])
        terms = sum(v.place == total.place and v.role == "computed" for v in self.run)
        last = [v.statement for v in self.run if v.statement[::2] == (file, loop)][-1]
        cause = last if linecache.getline(*last[:2]).split()[0] == "return" else (file, loop, loop)
        return replace(total, statement=cause) if terms < max(steps.values()) else None

    def _is_meant_as(self, value: Value, better: Reference) -> bool | None:
        """What its name says, where numbers cannot tell: `dz` is meant as the gradient of z."""

        def says(truth: Reference) -> bool:
            values = self.matches.references.values[truth.node]
            number, affix = r"\d" * (value.role == "argument"), _GRADIENT_OF * truth.is_gradient
            words = {re.sub(number, "", _word(v.name)) for v in values if v.role != "argument"}
            return any(re.fullmatch(affix + w + affix, _word(value.name)) for w in words - {""})

        is_better = any(map(says, self.repair.references.matching(better.array)))
        return is_better if is_better != any(map(says, self.matches.truths(value))) else None

    def _is_trusted(self, value: Value) -> bool:
        """Whether its statement has led to a right gradient, or was right for another caller."""
        same = [v for v in self.run if v.place[:2] == value.place[:2] and v.name and v.array.any()]
        others = (v for v in same[:50] if v.callers != value.callers and self.matches.is_right(v))
        return not self.matches.shown.isdisjoint(same) or any(others)

    def explains_all(self, value: Value) -> bool:
        """Whether every wrong claim comes from its statement. One slip is likelier than two."""
        own = {v for v in self.run if value.statement in (v.statement, *v.callers)}
        own -= self.matches.cleared | self.matches.references.forward
        return own.union(descendants(own, self.run)) >= set(self.wrong)


def _narrowed(values: list[Value], test: Callable[[Value], Any]) -> list[Value]:
    """Those that pass a test, or all of them if none does."""
    return list(filter(test, values)) or values


def _is_choice(value: Value) -> bool:
    """Whether a new name is one like `dz = da`, or a `return` of what the function was given."""
    return value.role == "copy" and (value.name != RESULT or value.inputs[0].role == "argument")


def _word(name: str) -> str:
    return re.sub(r"^self\.|[\W_]", "", name.lower())
