"""Show a value to be right: it has the numbers of a reference, or leads to one that does."""

import functools
import operator

from .claims import is_multiple
from .references import Reference, References
from .values import Value, ancestors

_ADDS = (operator.iadd, operator.isub)  # these build up a gradient, and never a slope


class Matches:
    """What is known of the values behind some claims.

    A gradient may carry a factor that goes later, such as a minus or the batch size. It does no
    harm if a right claim shows that, or if `is_scaled` is false and the first gradient, or a
    right one that is rescaled, has it.

    Attributes:
        cleared: What the right claims were computed from. Errors hardly ever cancel.
        shown: Those, and what any other right gradient was computed from.
        factors: The harmless ones. Each tells whether a weight's gradient may still carry it.
    """

    def __init__(self, references: References, wrong: Value, right: list[Value], is_scaled: bool):
        self.references, self.tolerance = references, references.tolerance
        self.of, self.cleared = functools.cache(self._of), set(ancestors(right))
        values = ancestors([wrong, *right], references.forward.__contains__)
        values = [v for v in values if v.role == "computed" and v not in references.forward]
        # Oldest first, since a sum asks for the matches of the one before.
        values = [v for v in values if all(each.kind != "value" for each in self.of(v))]
        self.factors: dict[float, bool] = {}
        for value in values:
            found = [x for x in self.of(value) if x.is_gradient and value.inputs and x.array.any()]
            found = [x for x in found if x.array.size > 1 or abs(x.factor) in (0.5, 1, 2)]
            if found and all(each.factor != 1 for each in found):
                is_first = not is_scaled and self._is_first(value)
                for x in found[: 1 if value in self.cleared else 3 * is_first]:
                    is_kept = x.node in references.weights or not right
                    self.factors[x.factor] = is_kept or self.factors.get(x.factor, False)
        made = [v for v in values if self.gradients(v) and not v.is_unchanged]
        # A right entry tells nothing of the rest of its array.
        read = [x for v in made for x in v.inputs if x.function is not operator.getitem]
        read = ancestors(read, lambda v: v.function is operator.getitem)
        scaled = {value for value in values if self.of(value) and not self.truths(value)}
        self.shown = self.cleared | (set(read) - scaled)
        self._places = {value.place for value in made}

    def _is_first(self, value: Value) -> bool:
        """Whether a gradient is made from no other, unless it only rescales its own array."""
        read = [v for v in self.behind(value)[:-1] if v.name and self.gradients(v)]
        own = [v for v in read if v.name == value.name and v.array.size > 1]
        return read == [each for each in own if is_multiple(each.array, value.array)]

    def _of(self, value: Value) -> list[Reference]:
        """A sum of shares of one gradient is a share too."""
        found = self.references.matching(value.array)
        for start in value.inputs * (value.is_sum and value not in self.references.forward):
            parts = {(x.node, x.factor) for x in self.of(start.origin) if x.kind == "share"}
            if parts and start.array.shape == value.array.shape and start.array.any():
                term = value.array - start.array
                added = self.references.matching(term) if term.any() else self.of(start.origin)
                found += [x for x in added if x.kind == "share" and (x.node, x.factor) in parts]
        return [x for x in found if x.is_gradient or value.function not in _ADDS]

    def truths(self, value: Value) -> list[Reference]:
        """The references that a value is equal to, but for a harmless factor."""

        def is_harmless(x: Reference) -> bool:
            is_kept = self.factors.get(x.factor)
            return is_kept is not None and (is_kept or x.node not in self.references.weights)

        return [x for x in self.of(value.origin) if x.factor == 1 or is_harmless(x)]

    def gradients(self, value: Value) -> list[Reference]:
        """The gradients and shares among those. Zeros tell nothing."""
        return [each for each in self.truths(value) if each.is_gradient and value.array.any()]

    def wholes(self, value: Value) -> list[Reference]:
        """The gradients that a value is a share of."""
        shares, wholes = (x for x in self.truths(value) if x.is_gradient), self.references.wholes
        return [wholes[each.node].times(each.factor) for each in shares if each.node in wholes]

    def is_right(self, value: Value) -> bool:
        """Whether a value was given to the backward pass, or is a variable that holds a truth."""
        is_given = value.origin in self.references.forward or not value.origin.inputs
        return is_given or bool(value.name and self.truths(value))

    def is_exact(self, step: Value) -> bool:
        """Whether a step is computed from a variable that holds the very gradient of a weight."""
        found = (x for v in ancestors([step]) if v.role == "computed" for x in self.of(v))
        nodes = {each.node for each in found if each.kind == "gradient" and each.factor == 1}
        return bool(nodes & self.references.weights)

    def is_unmatched(self, value: Value) -> bool:
        """Whether a statement has computed a value that is not known to be right."""
        return value.role == "computed" and not self.is_right(value)

    def is_gradient_elsewhere(self, value: Value) -> bool:
        """Whether it is meant to be a gradient, since its code gives one in another pass."""
        return value.place in self._places and value not in self.shown

    def behind(self, value: Value) -> list[Value]:
        """A value and what it was computed from, back to right ones under their callers' names."""
        return ancestors([value], lambda v: self.is_right(v) and v.role != "argument")
