"""Turn the arrays of NumPy, pandas, PyTorch and JAX into plain ones, and back."""

import functools
import sys
import weakref
from numbers import Real
from typing import Any

import numpy as np

from ..core import Array
from ..core.arrays import raw_of, to_host
from ..core.foreign import is_pandas

_SNAPSHOTS = weakref.WeakValueDictionary[tuple[int, Any], Any]()


def library_of(value: Any) -> str | None:
    """Which of "torch" and "jax" an array belongs to, if either."""
    found = _library_of_class(type(value))  # type: ignore[arg-type]
    return found if found and isinstance(getattr(value, "shape", None), tuple) else None


def is_tensor(value: Any) -> bool:
    """Whether a value is an array of PyTorch's."""
    return library_of(value) == "torch"


@functools.lru_cache
def _library_of_class(kind: Any) -> str | None:
    roots = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    return "torch" if "torch" in roots else "jax" if roots & {"jax", "jaxlib"} else None


def on_host(value: Any) -> Array:
    """A node's value, or any array, as a NumPy array."""
    if hasattr(value, "toarray"):  # a SciPy sparse matrix
        return value.toarray()
    if library := library_of(value):
        if "key" in (dtype := str(value.dtype)):  # JAX's random key holds no number to vary
            return np.empty(0)
        if library == "torch":
            return (value.float() if "bfloat" in dtype else value).to_dense().numpy(force=True)
        return np.asarray(value, np.float32 if "bfloat" in dtype else None)
    return to_host(raw_of(value))


def snapshot(array: Array, dtype: Any = None) -> Array:
    """A copy, by default of the same type. All such copies of a large, unchanged array are one.

    So nobody may change it. Only a copy of another type can be handed on: if that is changed, the
    next call makes a new one.
    """
    dtype = array.dtype if dtype is None else dtype
    if array.size < 100_000:
        return array.astype(dtype)
    key = id(array), dtype
    copy = _SNAPSHOTS.get(key)
    if copy is None or not np.array_equal(copy, array):
        copy = _SNAPSHOTS[key] = array.astype(dtype)
    return copy


def real(value: Any) -> Array:
    """A result as a NumPy array.

    Raises:
        TypeError: If it holds anything but real numbers.
    """
    array = on_host(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"f and its gradient must be real numbers, and one is {value!r:.60}")
    return array


def returned(result: Any, by: str) -> Any:
    """A function's result, which cannot be None."""
    if result is None:
        raise TypeError(f"{by} returned None: is a `return` missing?")
    return result


def converted_like(like: Any, array: Array) -> Any:
    """A copy that the user's code is free to edit, of the kind that it expects."""
    library = library_of(like)
    if library == "torch":
        dtype = like.dtype if like.is_floating_point() else None
        tensor = sys.modules["torch"].tensor(array, dtype=dtype, device=like.device)
        return tensor.requires_grad_(like.requires_grad).clone()
    if library == "jax":
        return sys.modules["jax"].numpy.array(array, like.dtype if like.dtype.kind == "f" else None)
    if is_pandas(like):
        if np.array_equal(array, like, equal_nan=True):
            return like.copy()  # each column keeps its type
        return type(like)(array, *like.axes, copy=True)
    return array.view(np.matrix).copy() if isinstance(like, np.matrix) else array[()].copy()


def holds_numbers(thing: Any) -> bool:
    """Whether a thing is a number, a mask or an array, which arithmetic works on entry by entry."""
    if isinstance(thing, np.ndarray | np.generic):
        return thing.dtype.kind in "fiub"
    return is_numeric(thing) and not isinstance(thing, list)


def is_numeric(thing: Any, tensors: bool = True) -> bool:
    """Whether a thing is a real number, a list of such, or an array."""
    if isinstance(thing, list):
        return bool(thing) and all(isinstance(item, Real) for item in thing)
    if isinstance(thing, np.ndarray):
        return thing.dtype.kind in "fiu"
    return isinstance(thing, Real) or is_pandas(thing) or (tensors and bool(library_of(thing)))
