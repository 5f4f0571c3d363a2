"""The problem of a gradient that no minigraph graph gives: the user's code does, or a library."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import Array
from ..numeric import squeezed
from ..problem import EPS, Data, Problem, UnusableGradient, joined, precision
from .arguments import Arguments
from .forms import Form
from .matching import reading_of
from .values import converted_like, is_numeric, on_host, real


class HandWritten:
    """A function, its arguments, and the code that claims to give its derivative."""

    def __init__(self, form: Form, args: Sequence[Any], argnums: Sequence[int] | None) -> None:
        self.form = form
        self.arguments = arguments = Arguments(form.functions[0], form.outputs, args, argnums)
        given = arguments.wrapped(arguments.layout().arrays)
        try:  # labels and counts may have to stay whole for the gradient, though not for f
            result = self._first_call({i: given[i] for i in arguments.floats})
        except Exception:
            if len(arguments.floats) == len(arguments.arrays):
                raise
            result = self._first_call(given)
        self.reading = reading_of(arguments, result, self._fits)
        arguments.hold([i for i in arguments.arrays if i not in self.reading(result)])

    def problem(self, near: Data) -> Problem:
        """Whether the claim is right. `near` has all else that the code refers to."""
        given = zip(self.arguments.names, self.arguments.leaves, strict=True)
        named = [*given, *(each for each in near if not each[0].startswith("args["))]
        data = [(name, on_host(x)) for name, x in named if is_numeric(x) and np.ndim(x)]
        point = self.arguments.layout()
        arrays = point.inputs(point.x)
        outputs = self.f(arrays)
        parts = self._parts(arrays, [np.ones(output.shape) for output in outputs])
        # A float64 result can have float32 parts, such as X.T @ X.
        coarse = precision([*parts, *(array for name, array in data if name not in point.names)])
        is_narrow = precision(point.arrays) > EPS
        return Problem(
            self.f,
            self.vjp,
            point,
            eps=precision(outputs),
            tolerance=8 * coarse if coarse > EPS else 0,
            narrow_vjp=(lambda upstreams: self.vjp(point.arrays, upstreams)) if is_narrow else None,
            jacobian=self.jacobian if self.form.is_jacobian else None,
            data=data,
            unchecked=tuple(self.arguments.held),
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
                name, like = self.arguments.names[i], self.arguments.arrays[i]
                hint = f"A Jacobian has a row for each output: {rows, like.size}."
                raise UnusableGradient.shape(name, like, part, hint)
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
