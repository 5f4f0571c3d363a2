"""Show a value to be wrong: with a true one in its place, what follows comes out right."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core import Array
from .claims import Claim, is_close, is_multiple
from .matches import Matches
from .references import Reference, rounded
from .values import TooLong, Value, ancestors, descendants

AHEAD = 40  # operations after a value, in which a repair must begin to show
MOST_REPLAYED = 100_000  # operations, in the whole search


class Repair:
    """The ways to put a wrong claim right.

    Attributes:
        region: The claim and what it was computed from, back to the values that are right.
        passes: The variables among them that are not right, by their place in the code.
    """

    def __init__(self, matches: Matches, claim: Claim) -> None:
        self.matches, self.claim, self._replayed = matches, claim, 0
        self.references, self.truth = matches.references, Reference("gradient", None, claim.truth)
        self.region, self.passes = matches.behind(claim.value), defaultdict[Any, list[Value]](list)
        for value in filter(matches.is_unmatched, self.region):
            self.passes[value.place].append(value)

    def first_wrong(self) -> tuple[Value, Reference | None]:
        """The first value that is shown to be wrong, and what it should be, if that is known."""
        for value in filter(self.matches.is_unmatched, self.region):
            first, *others = self.passes[value.place]
            if value is self.claim.value.origin:
                return (first, None) if others else (value, self.truth)
            is_tried = value in (first, *others[:1], *others[-1:])
            if needed := is_tried and (self._rescaled(value) or self.of(value, value)):
                return (first, None) if value is not first and value.is_sum else (value, needed)
            if np.isnan(value.array).any() or self.matches.is_gradient_elsewhere(value):
                return value, None
        return self.claim.value, self.truth

    def of(self, value: Value, wrong: Value, needed: Reference | None = None) -> Reference | None:
        """What to put in the place of `value`, so that `wrong` leads to right results.

        The claim must then be right. But if `wrong` is in a loop, its next pass goes wrong again,
        so there it is enough that it is as `needed`, or that a new right gradient follows.
        """
        later, in_loop = descendants([value], self.region), wrong in self.passes[wrong.place][:-1]
        in_loop |= bool(needed and needed.is_gradient and needed is not self.truth)
        without = 0 if in_loop else self._claimed({value: 0 * value.data}, later)
        own = {each.node for each in self.matches.wholes(value)}
        for each in self._substitutes(value, later, needed.factor if needed else 1):
            changed = {value: value.like(each.array)}
            if in_loop or len(later) > AHEAD:
                self._claimed(changed, later[:AHEAD])
                if not self._shows(changed, each, wrong, each.node not in own and needed):
                    continue
            factor = 1 if in_loop else self._factor(self._claimed(changed, later), without)
            if factor == 1 or (factor and each.is_gradient):
                return each.times(factor)
        return None

    def _shows(self, changed: Any, given: Reference, wrong: Value, needed: Any) -> bool:
        if needed and needed.is_gradient and wrong in changed:
            return is_close(changed[wrong], needed.array)
        named = [v for v in list(changed)[1:] if v.role == "computed" and not self.matches.of(v)]
        arrays = (np.asarray(changed[value]) for value in named[:4])
        old: Any = [given, *filter(self.matches.gradients, self.matches.behind(wrong)[-12:])]
        new = (a for a in arrays if a.any() and not any(is_multiple(a, x.array) for x in old))
        return any(each.is_gradient for array in new for each in self.references.matching(array))

    def _factor(self, claimed: Array, without: Array = 0) -> float:
        """By how much a substitute must be multiplied to make the claim right, or else 0."""
        factors = [1.0]
        with contextlib.suppress(ValueError):  # the shapes differ
            effect, wanted = claimed - without, self.claim.truth.ravel() - np.ravel(without)
            factor = np.vdot(wanted, effect) / np.vdot(effect, effect)
            factors.append(float(factor if effect.size > 1 else rounded(factor, 2, 1e-6)))
        misses = (self.claim.miss(without + f * effect if f != 1 else claimed) for f in factors)
        return next((f for f in factors if next(misses) <= self.matches.tolerance), 0)

    def _rescaled(self, value: Value) -> Reference | None:
        """If the claim is off by a factor: the gradient that lacks it, in every pass."""
        factor = self._factor(self.claim.gradient(self.claim.value.data))
        passes = self.passes[value.place]
        found = [each.times(factor) for each in self.matches.of(value) if each.is_gradient]
        changed = {each: each.data * factor for each in passes}
        later = [each for each in descendants(passes, self.region) if each not in changed]
        is_right = factor and found and self._factor(self._claimed(changed, later)) == 1
        return found[0] if is_right else None

    def _substitutes(self, value: Value, later: list[Value], factor: float) -> Iterator[Reference]:
        """The references that arise near those that it is computed from or combined with."""
        matches, references = self.matches, self.references
        inputs = [v for v in ancestors([value, *later[:6]], matches.is_right) if v.name]
        read = [each for v in inputs if v.array.any() for each in matches.of(v.origin)]
        times = [x.time for x in read if x.is_gradient] or [x.time for x in read] or [0]
        # A gradient can stand only for a gradient, and a value of the forward pass for another.
        kinds = [["gradient", "share"], ["value", "slope"]]
        sources = [value] if matches.is_right(value) else matches.behind(value)
        if any(map(matches.gradients, sources)):
            kinds = kinds[:1]
        elif value.origin in references.forward and value.role != "copy":
            kinds = [["value"]]
        found = matches.wholes(value)
        for time, some in itertools.product(sorted({min(times), max(times), times[-1]}), kinds):
            found += references.near(time, value.array.size, some)
        found.sort(key=lambda each: each.kind != "gradient")
        factors, seen = [1, factor, *sorted(matches.factors)[:2]], {value.array.tobytes()}
        for each in (x.times(f) for x in found for f in (factors if x.is_gradient else [1])):
            if each.array.any() and each.array.tobytes() not in seen:
                seen.add(each.array.tobytes())
                yield each._replace(array=each.array.reshape(value.array.shape))
        yield from [self.truth] * (value.array.size <= self.truth.array.size)  # it may lack an axis

    def _claimed(self, changed: dict[Value, Any], later: list[Value]) -> Array:
        """Add to `changed` what the later values become, and give the gradient that is claimed."""
        self._replayed += len(later)
        if self._replayed > MOST_REPLAYED:
            raise TooLong
        with contextlib.suppress(Exception):
            for value in later:
                changed[value] = value.compute(changed.get(x, x.data) for x in value.inputs)
        return self.claim.gradient(changed.get(self.claim.value, np.nan))
