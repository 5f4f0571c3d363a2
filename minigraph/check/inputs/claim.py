"""What every form of the check comes down to: a function of one long vector, and its gradient."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import Array, GraphError
from ...core.arrays import raw_of, to_device_of, to_host
from ..numeric.differences import Function

EPS = float(np.finfo(np.float64).eps)


def library_of(value: Any) -> str | None:
    """Which of "torch" and "jax" an array belongs to, if either."""
    roots = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    found = "torch" if "torch" in roots else "jax" if roots & {"jax", "jaxlib"} else None
    return found if hasattr(value, "dtype") and hasattr(value, "shape") else None


def on_host(value: Any) -> Array:
    """A node's value, or any array, as a NumPy array."""
    if hasattr(value, "toarray"):  # a SciPy sparse matrix
        return value.toarray()
    if library := library_of(value):
        if "key" in (dtype := str(value.dtype)):  # JAX's random key holds no number to vary
            return np.empty(0)
        if library == "torch":
            return (value.float() if "bfloat" in dtype else value).numpy(force=True)
        return np.asarray(value)
    return to_host(raw_of(value))


def joined(arrays: Sequence[Any]) -> Array:
    """All the entries, as one new float64 vector."""
    return np.concatenate([on_host(array).ravel() for array in arrays], dtype=np.float64)


def precision(arrays: Sequence[Any]) -> float:
    """The machine epsilon of the coarsest float type among the arrays or nodes."""
    types = {array.dtype for array in arrays}
    return max([EPS, *(float(np.finfo(dtype).eps) for dtype in types if dtype.kind == "f")])


class Layout:
    """The named arrays that are being checked, laid end to end as the vector `x`."""

    def __init__(self, names: Sequence[str], arrays: Sequence[Array]) -> None:
        self.names, self.arrays = list(names), list(arrays)
        self.starts = np.cumsum([0, *(array.size for array in arrays)]).tolist()
        self.x = joined(arrays) if arrays else np.empty(0)
        if not self.x.size:
            raise ValueError("there is nothing to check: no input holds a number")

    def span(self, k: int) -> slice:
        """Where array number k lies in the vector."""
        return slice(self.starts[k], self.starts[k + 1])

    def split(self, vector: Array) -> list[Array]:
        """Cut a vector into arrays of the original shapes. They are views of it."""
        return [vector[self.span(k)].reshape(like.shape) for k, like in enumerate(self.arrays)]

    def inputs(self, vector: Array) -> list[Array]:
        """As `split`, with each array where the original is: on the host or on a GPU."""
        pairs = zip(self.split(vector), self.arrays, strict=True)
        return [to_device_of(array, like)[()] for array, like in pairs]

    def at(self, vector: Array) -> "Layout":
        """The same arrays with other entries."""
        pairs = zip(self.inputs(vector), self.arrays, strict=True)
        return Layout(self.names, [array.astype(like.dtype) for array, like in pairs])

    def locate(self, entry: int) -> tuple[int, tuple[int, ...]]:
        """Which array holds an entry of the vector, and its index there."""
        k = int(np.searchsorted(self.starts, entry, side="right")) - 1
        index = np.unravel_index(entry - self.starts[k], self.arrays[k].shape)
        return k, tuple(map(int, index))


@dataclass(frozen=True, eq=False)
class Claim:
    """The claim that `gradient` is the gradient of `f` at `layout.x`."""

    layout: Layout
    f: Function
    last_digit: float  # of f's value: the least that its noise can be
    gradient: Array
    rounding: Array  # how far rounding alone could have moved each entry of the gradient
    linear: bool = True  # whether a graph's gradient is in proportion to its upstream


class Unusable(Exception):
    """The claimed gradient cannot even be compared: it has the wrong shape, or a rule raised."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind, self.text = kind, text

    @classmethod
    def shape(cls, name: str, wanted: tuple[int, ...], given: tuple[int, ...]) -> "Unusable":
        """The gradient of the array `name` has the wrong shape."""
        turned = len(given) > 1 and given[::-1] == wanted
        hint = "Is it transposed?" if turned else "A gradient has its argument's shape."
        text = f"The gradient has the wrong shape: {given}, where {name} has shape {wanted}."
        return cls("shape", f"{text} {hint}")


@contextlib.contextmanager
def backward_may_raise() -> Iterator[None]:
    """The forward pass has worked, so an error now is a rule's, and a finding of the check."""
    try:
        yield
    except Exception as error:
        if isinstance(error, GraphError) and "returned shape" in str(error):
            raise Unusable("shape", f"The gradient has the wrong shape: {error}.") from error
        text = f"The backward pass raised {type(error).__name__}: {error}"
        raise Unusable("error", text) from error


def rounding_of(
    gradient_at: Callable[[Array], Array], x: Array, gradient: Array, eps: float
) -> Array:
    """Each entry's last few digits, plus four times its change when x is nudged by 4 ulps."""
    random = np.random.default_rng(1)
    change = np.zeros_like(gradient)
    for _ in range(2):
        nudge = 4 * eps * random.choice([-1, 1], x.size)
        for point in (x * (1 + nudge), x * (1 - nudge)):
            change = np.fmax(change, difference(gradient_at, point, gradient))
    return max(1e-7, min(100 * eps, 1e-5), 2 * eps) * np.abs(gradient) + 4 * change


def difference(gradient_at: Callable[[Array], Array], point: Array, gradient: Array) -> Array:
    """How far the gradient at another point is from this one; 0 where that cannot be told."""
    try:
        return np.nan_to_num(np.abs(gradient_at(point) - gradient), posinf=0)
    except Exception:  # the point is outside the domain
        return np.zeros_like(gradient)


def value_or_nan(f: Function, point: Array) -> float:
    """f has worked at x, so an error at another point only marks the edge of its domain."""
    try:
        value = f(point)
    except Exception:
        return math.nan
    return value if math.isfinite(value) else math.nan
