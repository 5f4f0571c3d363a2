"""The claim of a gradient that no minigraph graph gives: the user's code does, or a library."""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...core import Array
from ..numeric.compare import GROUPS, ONE_BY_ONE, RESOLUTION, Comparison
from ..report.findings import arrays_of
from ..report.patterns import Data
from .arguments import Arguments, dressed_as
from .claim import EPS, Claim, Layout, Unusable, difference, joined, precision, rounding_of
from .forms import Form, real
from .matching import guess_in, ignored_keys, reading_of
from .problem import NEARBY, Problem


class ByHand(Problem):
    """A function, its arguments, and the code that claims to give its gradient."""

    def __init__(self, form: Form, args: Sequence[Any], argnums: Sequence[int] | None) -> None:
        self.form, self.takes_upstream = form, form.takes_upstream
        self.arguments = arguments = Arguments(form.functions[0], form.outputs, args, argnums)
        layout = arguments.layout()
        try:  # labels and counts may have to stay whole for the gradient, though not for f
            given = {i: arguments.wrap(i, arguments.arrays[i]) for i in arguments.floats}
            result = self._first_call(layout, given)
        except Exception:
            if len(arguments.floats) == len(arguments.arrays):
                raise
            result = self._first_call(layout, arguments.wrapped(layout.arrays))
        self.reading = reading_of(arguments, result, self._fits)
        parts = self.reading(result)
        arguments.hold([i for i in arguments.arrays if i not in parts])
        self.claimed_in = precision([real(parts[i]) for i in arguments.arrays])
        self._start(arguments.layout())
        self.guess = guess_in(arguments, result)  # worth a word only if the check fails
        if ignored := ignored_keys(result, parts):
            self.notes["ignored"] = f"Ignored, as no argument has such a name: {ignored}."

    def _first_call(self, layout: Layout, new: dict[int, Any]) -> Any:
        self.like = self.arguments.filled(self.form.outputs, new)
        super().__init__(layout, [real(output) for output in self.like])
        return self._derivative(new, self.upstream)

    def _start(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__(layout, outputs := self.results(layout.x))
        self.computed_in = precision(outputs)

    def at(self, layout: Layout) -> Self:
        """The same problem at another point."""
        moved = copy.copy(self)
        moved._start(layout)
        return moved

    def nearby(
        self, comparison: Comparison, always: bool = False
    ) -> tuple[Self, Comparison] | None:
        """A scale of all ones hides mistakes even if its own gradient is not checked."""
        other, random = copy.copy(self), np.random.default_rng(9)
        other.arguments = copy.copy(self.arguments)
        other.arguments.leaves = leaves = list(self.arguments.leaves)
        for i, leaf in enumerate(leaves):
            floats = isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and leaf.size > 1
            if floats and i not in self.arguments.arrays and (leaf == 1).all():
                leaves[i] = random.uniform(1 - NEARBY, 1, leaf.shape).astype(leaf.dtype)
                always = True
        return Problem.nearby(other, comparison, always)

    def results(self, point: Array) -> list[Array]:
        """f is given float64, whatever the type of its arguments."""
        new = self.arguments.wrapped(self.layout.inputs(point))
        return [real(output) for output in self.arguments.filled(self.form.outputs, new)]

    def gradient(self, point: Array, upstream: Array, wide: bool = False) -> Array:
        """The claimed gradient, in the arguments' own type unless `wide`."""
        parts = self.parts(point, upstream, wide)
        for name, i, part in zip(self.layout.names, self.arguments.arrays, parts, strict=True):
            if not self._fits(part, i):
                raise self._wrong_shape(name, self.arguments.arrays[i], part)
        return self._vector(parts, upstream)

    def parts(self, point: Array, upstream: Array, wide: bool) -> list[Array]:
        """What the code under test gives for each array that is checked."""
        pairs = zip(self.layout.inputs(point), self.layout.arrays, strict=True)
        arrays = [array if wide else array.astype(like.dtype) for array, like in pairs]
        parts = self.reading(self._derivative(self.arguments.wrapped(arrays), upstream))
        return [real(parts[i]) for i in self.arguments.arrays]

    def examine(self, one_by_one: int = ONE_BY_ONE, groups: int = GROUPS) -> Comparison:
        """Check the gradient. If its float32 digits are too few to tell, try it in float64."""
        comparison = super().examine(one_by_one, groups)
        if comparison.outcome.reason == "unsteady" and precision(self.layout.arrays) > EPS:
            with contextlib.suppress(Exception):  # the gradient need not take float64
                claim, wide = comparison.claim, self._wide(self.layout.x)
                if np.all(np.abs(wide - claim.gradient) <= RESOLUTION * comparison.largest):
                    rounding = rounding_of(self._wide, self.layout.x, wide, EPS)
                    second = Comparison(replace(claim, gradient=wide, rounding=rounding))
                    return second if second.outcome.verdict == "pass" else comparison
        return comparison

    def claim(self, upstream: Array) -> Claim:
        """The claim, with what rounding can have done to it."""
        x, eps = self.layout.x, max(self.claimed_in, precision(self.layout.arrays))
        gradient = self.gradient(x, upstream)
        rounding = rounding_of(lambda at: self.gradient(at, upstream), x, gradient, eps)
        largest = np.max(np.abs(gradient), where=np.isfinite(gradient), initial=0)
        if eps > EPS:  # digits lost to cancellation, as in 1 - tanh², do not move with a nudge
            lost = difference(lambda at: self.gradient(at, upstream, wide=True), x, gradient)
            rounding += 2 * lost if lost.any() else 4 * eps * largest
        elif (coarse := precision([array for _, array in self.data()])) > EPS:
            # A float64 result can have float32 parts, such as X.T @ X, which no nudge of x moves.
            rounding += 8 * coarse * largest
        return self.weighted(upstream, gradient, rounding, self.computed_in)

    def data(self) -> Data:
        """The arrays that the code is given or refers to, with their names."""
        given = zip(self.arguments.names, self.arguments.leaves, strict=True)
        return arrays_of(dict(given), *self.form.functions)

    def _wide(self, point: Array) -> Array:
        return self.gradient(point, self.upstream, wide=True)

    def _derivative(self, new: dict[int, Any], upstream: Array) -> Any:
        parts = self.shaped(upstream) if self.takes_upstream else []
        upstreams = list(map(dressed_as, self.like, parts))
        return self.arguments.filled(lambda *args: self.form.gradients(upstreams, *args), new)

    def _fits(self, part: Any, i: int) -> bool:
        shape, like = real(part).shape, self.arguments.arrays[i]
        return bool(shape == like.shape or np.prod(shape) == like.size == 1)

    def _vector(self, parts: list[Array], upstream: Array) -> Array:
        return joined(parts)

    def _wrong_shape(self, name: str, like: Array, part: Array) -> Unusable:
        return Unusable.shape(name, like.shape, part.shape)
