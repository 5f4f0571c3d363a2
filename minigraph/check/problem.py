"""The one question that every check asks: is this the vector-Jacobian product of f at x?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import Array
from ..core.arrays import to_device_of, to_host

if TYPE_CHECKING:
    from .replay import Replay

EPS = float(np.finfo(np.float64).eps)
Data = Sequence[tuple[str, Any]]  # arrays, each with its name


def joined(arrays: Sequence[Array]) -> Array:
    """All the entries of some arrays, as one new float64 vector."""
    return np.concatenate([[], *(to_host(array).ravel() for array in arrays)], dtype=np.float64)


def precision(arrays: Sequence[Any]) -> float:
    """The machine epsilon of the coarsest float type among some arrays or nodes."""
    types = {array.dtype for array in arrays}
    return max([EPS, *(float(np.finfo(dtype).eps) for dtype in types if dtype.kind == "f")])


class Layout:
    """Named arrays, laid end to end as the vector `x`."""

    def __init__(self, names: Sequence[str], arrays: Sequence[Array]) -> None:
        self.names, self.arrays = list(names), list(arrays)
        self.starts = np.cumsum([0, *(array.size for array in arrays)]).tolist()
        self.x = joined(arrays)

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
        k = int(np.searchsorted(self.starts, entry, side="right")) - 1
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
        scaled: How many of the last arrays have a claim that holds only up to one common positive
            factor, as a step does.
        rate: That factor, once it has been found.
        named_rate: The step over the gradients that the code names, if it is a multiple of them.
        skipped: A mask of the entries that are not to be compared.
        movable: Whether `vjp` can be asked at other points.
        narrow_vjp: The claim at the point in the user's own float type, if that is not float64.
        jacobian: The whole claimed matrix at a point, if the code gives one.
        graph: The graph whose rules make the claim at a point, if they do.
        files: Where the Python code that makes the claim is, if a line can be to blame.
        data: The arrays that f uses. A wrong factor may be the length of one.
        objection: What to raise in place of a pass, if the call seems to mean something else.
        unchecked: The names of the numbers that f uses and that are not checked.
        details: Headings and texts that tell the reader what was checked.
    """

    f: Callable[[Sequence[Array]], list[Array]]
    vjp: Callable[[Sequence[Array], Sequence[Array]], list[Array]]
    point: Layout
    eps: float = EPS
    tolerance: float = 0.0
    scaled: int = 0
    rate: float = 1.0
    named_rate: float | None = None
    skipped: Array = False
    movable: bool = True
    narrow_vjp: Callable[[Sequence[Array]], list[Array]] | None = None
    jacobian: Callable[[Sequence[Array]], Array] | None = None
    graph: Callable[[Sequence[Array]], Replay] | None = None
    files: frozenset[str] = frozenset()
    data: Data = ()
    objection: Exception | None = None
    unchecked: tuple[str, ...] = ()
    details: tuple[tuple[str, str], ...] = ()

    def values(self, x: Array) -> Array:
        """All the outputs as one vector, where the arrays are the vector x."""
        return joined(self.f(self.point.inputs(x)))

    def gradients(self, arrays: Sequence[Array], upstreams: Sequence[Array]) -> list[Array]:
        """The claim, with the rate taken out."""
        parts, exact = self.vjp(arrays, upstreams), len(arrays) - self.scaled
        return [*parts[:exact], *(part / self.rate for part in parts[exact:])]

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
        hint = hint or "Is it transposed?" * (part.shape[::-1] == like.shape)
        text = f"It has the wrong shape: {part.shape}, where {name} has shape {like.shape}."
        return cls("shape", f"{text} {hint}".strip())

    @classmethod
    def raised(cls, error: Exception) -> UnusableGradient:
        """The forward pass has worked, so an error in the backward pass is a failed check."""
        if "returned shape" in str(error):
            return cls("shape", f"The gradient has the wrong shape: {error}.")
        return cls("error", f"The backward pass raised {type(error).__name__}: {error}")
