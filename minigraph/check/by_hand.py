"""The claim of a gradient that was derived by hand: `f` and `grad` are plain NumPy."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..containers import is_container, leaves, matching_leaves
from ..core import Array
from .arguments import Arguments
from .claim import EPS, Claim, Unusable, difference, joined, on_host, precision, rounding_of
from .compare import RESOLUTION, Comparison
from .findings import arrays_of


class ByHand:
    """A scalar function, its arguments, and the function that claims to give its gradient."""

    def __init__(
        self, f: Callable[..., Any], args: Sequence[Any], grad: Callable[..., Any]
    ) -> None:
        self.f, self.grad = f, grad
        self.arguments = arguments = Arguments(f, args, lambda array, name: array.copy())
        given = arguments.layout().arrays
        _scalar(arguments.filled(f, arguments.wrapped(given)))
        parts = self._parts(given)
        arguments.hold([i for i in arguments.arrays if parts[i] is None])
        self.first = [_real(parts[i]).copy() for i in arguments.arrays]  # grad may reuse a buffer
        self.layout = arguments.layout()

    def examine(self) -> Comparison:
        """Check the gradient. If its float32 digits are too few to tell, try it in float64."""
        comparison = Comparison(claim := self._claim())
        if comparison.outcome.reason == "unsteady" and precision(self.layout.arrays) > EPS:
            with contextlib.suppress(Exception):  # grad need not take float64
                wide = self._gradient_in_float64(self.layout.x)
                if np.all(np.abs(wide - claim.gradient) <= RESOLUTION * comparison.largest):
                    rounding = rounding_of(self._gradient_in_float64, self.layout.x, wide, EPS)
                    second = Comparison(replace(claim, gradient=wide, rounding=rounding))
                    return second if second.outcome.verdict == "pass" else comparison
        return comparison

    def _claim(self) -> Claim:
        """The gradient is taken in the arguments' own type, and f in float64."""
        x, gradient = self.layout.x, self._vector(self.first)
        eps = precision([*self.first, *self.layout.arrays])
        rounding = rounding_of(self._gradient_as_given, x, gradient, eps)
        if eps > EPS:  # digits lost to cancellation, as in 1 - tanh², do not move with a nudge
            rounding += self._lost_digits(gradient, eps)
        elif (coarse := precision(self._data())) > EPS:
            # A float64 result can have float32 parts, such as X.T @ X, which no nudge of x moves.
            rounding += (
                8 * coarse * np.max(np.abs(gradient), where=np.isfinite(gradient), initial=0)
            )
        value = self._result(x)
        last_digit = precision([value]) * abs(float(value))
        return Claim(
            self.layout, lambda at: float(self._result(at)), last_digit, gradient, rounding
        )

    def _data(self) -> list[Array]:
        given = [leaf for leaf in self.arguments.leaves if isinstance(leaf, np.ndarray)]
        return [*given, *(array for f in (self.f, self.grad) for _, array in arrays_of(f))]

    def _lost_digits(self, gradient: Array, eps: float) -> Array:
        wide = difference(self._gradient_in_float64, self.layout.x, gradient)
        if wide.any():
            return 2 * wide
        return 4 * eps * np.max(np.abs(gradient), where=np.isfinite(gradient), initial=0)

    def _result(self, point: Array) -> Array:
        new = self.arguments.wrapped(self.layout.inputs(point))
        return _scalar(self.arguments.filled(self.f, new))

    def _gradient_as_given(self, point: Array) -> Array:
        pairs = zip(self.layout.inputs(point), self.layout.arrays, strict=True)
        return self._gradient([array.astype(like.dtype) for array, like in pairs])

    def _gradient_in_float64(self, point: Array) -> Array:
        return self._gradient(self.layout.inputs(point))

    def _gradient(self, arrays: list[Array]) -> Array:
        parts = self._parts(arrays)
        return self._vector([_real(parts[i]) for i in self.arguments.arrays])

    def _parts(self, arrays: list[Array]) -> list[Any]:
        """What grad gives for each leaf of the arguments."""
        arguments = self.arguments
        args, result = arguments.args, arguments.filled(self.grad, arguments.wrapped(arrays))
        if result is None:
            raise TypeError("grad returned None: is a `return` missing?")
        if len(args) == 1:
            bare = is_container(args[0]) or not (isinstance(result, tuple) and len(result) == 1)
            result = (result,) if bare else result
        elif len(arguments.floats) == 1 and not isinstance(result, tuple | list | dict):
            # The other arguments are labels and the like.
            return [result if i in arguments.floats else None for i in range(len(arguments.leaves))]
        elif not isinstance(result, tuple | list) or len(result) != len(args):
            raise ValueError(
                f"f has {len(args)} arguments, so grad must return a tuple of {len(args)} "
                "gradients, with None for any argument that is not to be checked"
            )
        parts: list[Any] = []
        for arg, part in zip(args, result, strict=True):
            what = "the gradient of a container"
            parts += [None] * len(leaves(arg)) if part is None else matching_leaves(arg, part, what)
        return parts

    def _vector(self, parts: list[Array]) -> Array:
        for name, like, part in zip(self.layout.names, self.layout.arrays, parts, strict=True):
            if part.shape != like.shape:
                turned = part.ndim > 1 and part.shape[::-1] == like.shape
                hint = "Is it transposed?" if turned else "A gradient has its argument's shape."
                raise Unusable(
                    "shape",
                    f"The gradient has the wrong shape: {part.shape}, where {name} has shape "
                    f"{like.shape}. {hint}",
                )
        return joined(parts)


def _real(value: Any) -> Array:
    array = on_host(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"f and grad must return real numbers, and one returned {value!r:.60}")
    return array


def _scalar(result: Any) -> Array:
    if result is None:
        raise TypeError("f returned None: is a `return` missing?")
    several = isinstance(result, tuple | dict)
    if several or _real(result).size != 1:
        got = f"a {type(result).__name__}" if several else f"shape {_real(result).shape}"
        raise ValueError(
            f"with grad=, f must return a scalar, and it returned {got}: check a weighted sum "
            "of its entries, or build f from minigraph's ops and leave grad= out"
        )
    return _real(result).reshape(())
