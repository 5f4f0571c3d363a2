"""The problem of a gradient that no minigraph graph gives: the user's code does, or a library."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Array
from ..numeric import NEARBY, squeezed
from ..problem import EPS, Data, Problem, UnusableGradient, joined, precision
from .arguments import Arguments
from .forms import Form
from .matching import guess_in, ignored_keys, reading_of
from .values import converted_like, real


class HandWritten:
    """A function, its arguments, and the code that claims to give its derivative."""

    def __init__(self, form: Form, args: Sequence[Any], argnums: Sequence[int] | None) -> None:
        self.form = form
        self.arguments = arguments = Arguments(form.functions[0], form.outputs, args, argnums)
        given = arguments.wrapped(arguments.layout().arrays)
        try:  # labels and counts may have to stay whole for the gradient, though not for f
            self.result = self._first_call({i: given[i] for i in arguments.floats})
        except Exception:
            if len(arguments.floats) == len(arguments.arrays):
                raise
            self.result = self._first_call(given)
        self.reading = reading_of(arguments, self.result, self._fits)
        arguments.hold([i for i in arguments.arrays if i not in self.reading(self.result)])

    def problem(self, data: Data) -> Problem:
        """Whether the claim is right. `data` has the other arrays that the code refers to."""
        point = self.arguments.layout()
        arrays = point.inputs(point.x)
        outputs = self.f(arrays)
        parts = self._parts(arrays, [np.ones(output.shape) for output in outputs])
        # A float64 result can have float32 parts, such as X.T @ X.
        coarse = precision([*parts, *(array for name, array in data if name not in point.names)])
        ignored = ignored_keys(self.result, self.reading(self.result))
        note = ("Note", f"Ignored, as no argument has such a name: {ignored}.")
        is_narrow = precision(point.arrays) > EPS
        problem = Problem(
            self.f,
            self.vjp,
            point,
            eps=precision(outputs),
            tolerance=8 * coarse if coarse > EPS else 0,
            narrow_vjp=(lambda upstreams: self.vjp(point.arrays, upstreams)) if is_narrow else None,
            jacobian=self.jacobian if self.form.is_jacobian else None,
            data=data,
            unchecked=tuple(self.arguments.held),
            details=(note,) if ignored else (),
            hints=guess_in(self.arguments, self.result),
        )
        other = self._without_ones()
        return replace(
            problem, variant=replace(problem, f=other.f, vjp=other.vjp) if other else None
        )

    def f(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, where the checked arguments hold these arrays."""
        return [real(output) for output in self.arguments.call(self.form.outputs, arrays)]

    def vjp(self, arrays: Sequence[Array], upstreams: Sequence[Array]) -> list[Array]:
        """The claimed gradient of each array."""
        if self.form.is_jacobian:
            return self.arguments.layout().split(joined(upstreams) @ self.jacobian(arrays))
        parts = self._parts(arrays, upstreams)
        return parts if self.form.takes_upstream else [upstreams[0].item() * p for p in parts]

    def jacobian(self, arrays: Sequence[Array]) -> Array:
        """The claimed matrix, with the columns of all the arguments side by side."""
        parts, rows = self._parts(arrays, []), real(self.outputs[0]).size
        for i, part in zip(self.arguments.arrays, parts, strict=True):
            if not self._fits(part, i):
                wanted = (rows, self.arguments.arrays[i].size)
                raise UnusableGradient(
                    "shape",
                    f"The Jacobian has the wrong shape: {part.shape}. It needs a row for each "
                    f"output and a column for each entry of {self.arguments.names[i]}: {wanted}."
                    + " Is it transposed?"
                    * (part.shape[::-1] == wanted),
                )
        return np.hstack([part.reshape(rows, -1) for part in parts], dtype=float)

    def _first_call(self, new: dict[int, Any]) -> Any:
        self.outputs = self.arguments.filled(self.form.outputs, new)
        return self._derivative(new, [np.ones(real(output).shape) for output in self.outputs])

    def _derivative(self, new: dict[int, Any], upstreams: Sequence[Array]) -> Any:
        given = list(map(converted_like, self.outputs, upstreams))
        return self.arguments.filled(lambda *args: self.form.gradients(given, *args), new)

    def _parts(self, arrays: Sequence[Array], upstreams: Sequence[Array]) -> list[Array]:
        parts = self.reading(self._derivative(self.arguments.wrapped(arrays), upstreams))
        return [real(parts[i]).copy() for i in self.arguments.arrays]

    def _fits(self, part: Any, i: int) -> bool:
        like, output = self.arguments.arrays[i], real(self.outputs[0])
        allowed = [like.shape]
        if self.form.is_jacobian:
            allowed = [(*output.shape, *like.shape), (output.size, like.size)]
        return squeezed(real(part).shape) in map(squeezed, allowed)

    def _without_ones(self) -> "HandWritten | None":
        """A scale of all ones hides mistakes even if its own gradient is not checked."""
        other, random = copy.copy(self), np.random.default_rng(9)
        other.arguments, found = copy.copy(self.arguments), False
        other.arguments.leaves = leaves = list(self.arguments.leaves)
        for i, leaf in enumerate(leaves):
            floats = isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and leaf.size > 1
            if floats and i not in self.arguments.arrays and (leaf == 1).all():
                leaves[i], found = random.uniform(1 - NEARBY, 1, leaf.shape), True
        return other if found else None
