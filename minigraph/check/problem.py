"""The one question that every check asks: is this the vector-Jacobian product of f at x?"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import Array
from ..core.arrays import to_device_of, to_host

if TYPE_CHECKING:
    from .inputs.script.training import Training
    from .record import Program
    from .replay import Replay

EPS = float(np.finfo(np.float64).eps)


def joined(arrays: Iterable[Array]) -> Array:
    """All the entries of some arrays, as one new float64 vector."""
    return np.concatenate([[], *(to_host(array).ravel() for array in arrays)], dtype=np.float64)


def precision(arrays: Iterable[Any]) -> float:
    """The machine epsilon of the coarsest float type among some arrays or nodes."""
    types = {array.dtype for array in arrays}
    return max([EPS, *(float(np.finfo(dtype).eps) for dtype in types if dtype.kind == "f")])


def is_multiple(a: Array, b: Array, tolerance: float = 1e-6) -> bool:
    """Whether one array is a multiple of another. Neither may be all zeros."""
    if a.size != b.size:
        return False
    a, b = a.ravel(), b.ravel()
    miss = np.abs(a - b * (a @ b) / (b @ b)).max()
    return bool(miss < tolerance * np.abs(a).max())


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape without its axes of length 1."""
    return tuple(length for length in shape if length != 1)


def is_alike(a: Array, b: Array) -> bool:
    """Whether two arrays have the same shape, but for axes of length 1."""
    return squeezed(a.shape) == squeezed(b.shape)


def fits(part: Array, like: Array) -> bool:
    """Whether a gradient has its array's shape, or one that an update would not stretch it to."""
    if not is_alike(part, like):
        return False
    return bool(like.size == 1 or np.broadcast_shapes(like.shape, part.shape) == like.shape)


class Layout:
    """Named arrays, laid end to end as the vector `x`."""

    def __init__(self, names: Sequence[str], arrays: Sequence[Array]) -> None:
        self.names, self.arrays = list(names), list(arrays)
        self.starts = np.cumsum([0, *(array.size for array in arrays)]).tolist()
        self.x = joined(arrays)

    @property
    def owners(self) -> Array:
        """For each entry of the vector, the number of its array."""
        return np.repeat(np.arange(len(self.arrays)), np.diff(self.starts))

    def vector(self, parts: Sequence[Array]) -> Array:
        """A gradient for each array, laid end to end. One that does not fit its array is NaN."""
        pairs = zip(parts, self.arrays, strict=True)
        return joined([x if fits(x, like) else np.full(like.shape, np.nan) for x, like in pairs])

    def split(self, vector: Array) -> list[Array]:
        """Cut a vector into arrays of the original shapes. They are views of it."""
        spans = zip(self.starts, self.starts[1:], self.arrays, strict=False)
        return [vector[start:stop].reshape(like.shape) for start, stop, like in spans]

    def inputs(self, vector: Array) -> list[Array]:
        """As `split`, with each array where the original is: on the host or on a GPU."""
        pairs = zip(self.split(vector.copy()), self.arrays, strict=True)
        return [to_device_of(array, like)[()] for array, like in pairs]

    def locate(self, entry: int) -> tuple[int, tuple[int, ...]]:
        """Which array holds an entry of the vector, and its index there."""
        k = bisect.bisect(self.starts, entry) - 1
        index = np.unravel_index(entry - self.starts[k], self.arrays[k].shape)
        return k, tuple(map(int, index))


@dataclass(frozen=True, eq=False)
class Problem:
    """A function, a claimed vector-Jacobian product, and a point.

    Only those three are needed. The other fields hold what else is known, for a finer verdict or
    a fuller report.

    Attributes:
        f: From a list of float64 arrays to a list of outputs.
        vjp: From those arrays and an upstream gradient for each output, to the claimed gradient
            of each array, in the shape that the code under test gives it.
        point: The arrays at which to check.
        eps: The precision of the outputs.
        tolerance: The share of an array's largest slope by which the claim may be off.
        rate: The learning rate, if the claim is a step and the code has one rate.
        smallest_rate: What a step was divided by to make the claim. That magnifies its rounding.
        is_scaled: Whether that number is only a guess, since no part of the claim is right.
        factor: The part of that number which is no learning rate. A fix may take it away.
        nearby: A second point at which the claim must hold.
        movable: Whether `vjp` can be asked at other points.
        narrow_vjp: The claim at the point in the user's own float type, if that is not float64.
        jacobian: The whole claimed matrix at a point, if the code gives one.
        graph: The graph whose rules make the claim at a point, if they do.
        true_gradient: If f is costly: gives its gradient at the point of a problem, or None.
        program: The Python code that makes the claim, if a line can be to blame.
        training: The loop that the claim is one step of, in a script.
        name: What the script calls the loss.
        objection: What to raise in place of a pass, if the call seems to mean something else.
        doubt: What to raise in place of a failure, unless a mended line shows that it is one.
        is_unusual: Whether the step descends some other loss, so that no line is to be mended.
        error: What the backward pass has raised. The program now goes on past that.
        unchecked: The names of the numbers that f uses and that are not checked.
        details: Headings and texts that tell the reader what was checked.
    """

    f: Callable[[Sequence[Array]], list[Array]]
    vjp: Callable[[Sequence[Array], Sequence[Array]], list[Array]]
    point: Layout
    eps: float = EPS
    tolerance: float = 0.0
    rate: float | None = None
    smallest_rate: float = np.inf
    is_scaled: bool = False
    factor: float = 1.0
    nearby: Array = None
    movable: bool = True
    narrow_vjp: Callable[[Sequence[Array]], list[Array]] | None = None
    jacobian: Callable[[Sequence[Array]], Array] | None = None
    graph: Callable[[Sequence[Array]], Replay] | None = None
    true_gradient: Callable[[Problem], Array | None] | None = None
    program: Program | None = None
    training: Training | None = None
    name: str = ""
    objection: Exception | None = None
    doubt: Exception | None = None
    is_unusual: bool = False
    error: Exception | None = None
    unchecked: tuple[str, ...] = ()
    details: tuple[tuple[str, str], ...] = ()

    def outputs(self, x: Array) -> list[Array]:
        """What f gives, where the arrays are copies from the vector x."""
        return self.f(self.point.inputs(x))

    def values(self, x: Array) -> Array:
        """As `outputs`, as one vector."""
        return joined(self.outputs(x))

    def at(self, x: Array) -> Problem:
        """The same problem at another point."""
        return replace(self, point=Layout(self.point.names, self.point.inputs(x)), narrow_vjp=None)


class UnusableGradient(Exception):
    """The claim cannot even be compared: it has the wrong shape, or the backward pass raised."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind, self.text = kind, text

    @classmethod
    def shape(cls, name: str, like: Array, part: Array, hint: str = "") -> UnusableGradient:
        """The gradient `part` does not fit the array `like`."""
        if not hint and part.shape[::-1] == like.shape:
            hint = "Is it transposed?"
        text = f"It has the wrong shape: {part.shape}, where {name} has shape {like.shape}."
        return cls("shape", f"{text} {hint}".strip())

    @classmethod
    def raised(cls, error: Exception) -> UnusableGradient:
        """The forward pass has worked, so an error in the backward pass is a failed check."""
        if isinstance(error, UnusableGradient):
            return error
        if "returned shape" in str(error):
            return cls("shape", f"The gradient has the wrong shape: {error}.")
        return cls("error", f"The backward pass raised {type(error).__name__}: {error}")
