"""The values that nodes hold: real, read-only, and on the host or on a GPU."""

import contextvars
import math
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or scalar, or a CuPy array. Inside a derivative rule it may also be a node."""

AnyNode: TypeAlias = Any
"""A node, in the modules that `engine` imports and that therefore cannot import `Node`."""

# An inf may be harmless (a branch not taken), so NumPy stays quiet and backward() reports those
# that matter. Running in a saved context does that for a tenth of the cost of `with np.errstate`.
with np.errstate(all="ignore"):
    QUIET = contextvars.copy_context()


class NodeBase:
    """The base of `Node`, by which those modules tell a node from an array."""

    __slots__ = ()


class Deferred:
    """A part of a gradient that becomes an array only when all the parts have been added.

    Indexing gives one, since the rules of x[0], x[1]... would each fill an array as large as x.
    """

    __slots__ = ()
    __array_ufunc__ = None  # so that arrays and nodes leave `+` to it

    def dense(self) -> Array:
        """The array."""
        raise NotImplementedError


_NO_DEVICE = (np.ndarray, np.generic, NodeBase)


def raw_of(value: Any) -> Any:
    """The raw value of a node, and anything else as it is."""
    node: AnyNode = value
    return node.raw if isinstance(value, NodeBase) else value


def on_device(value: object) -> bool:
    """Whether this is an array of another library that answers NumPy's calls, as CuPy's do."""
    return not isinstance(value, _NO_DEVICE) and hasattr(value, "__array_function__")


def is_sparse(value: object) -> bool:
    """Whether this is a SciPy sparse matrix."""
    return hasattr(value, "tocsr")


def to_device_of(value: Array, other: Array) -> Array:
    """Move a host value to the device of `other`, if that is on one."""
    return np.asarray(value, like=other) if on_device(other) and not on_device(value) else value


def to_host(value: Array) -> Array:
    """Any array as a NumPy array, fetched from its device if it is on one."""
    return np.asarray(value.get() if on_device(value) else value)


def read_only(value: Array) -> Array:
    """Make a value fit for a node, without copying it: read-only, and a scalar for shape ()."""
    if type(value) is np.float64:
        return value
    if type(value) is np.ndarray and value.ndim and value.dtype.kind in "fiub":
        value.setflags(False)  # type: ignore[call-arg]  # as a keyword it is far slower
        return value
    if isinstance(value, Deferred):
        return read_only(value.dense())
    if not hasattr(value, "dtype"):
        value = np.asarray(value)
    if value.dtype.kind not in "fiub":
        raise TypeError(f"minigraph computes with real numbers, and got {value.dtype.name} data")
    return read_only(np.asarray(value)[()]) if isinstance(value, np.ndarray) else value


def refuse_mask(value: Any) -> None:
    """Raise for a masked array, whose hidden entries would otherwise be counted."""
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError("a masked array would lose its mask: use .filled() and mg.where")


def private_copy(value: Any) -> Array:
    """Copy a user's data, so that a later change to it cannot reach the graph."""
    if type(value) is float:
        return np.float64(value)
    if is_sparse(value):
        from scipy.sparse import csr_array

        return read_only(csr_array(value, copy=True))
    refuse_mask(value)
    return read_only(value.copy() if on_device(value) else np.array(value))


def as_float(value: Array) -> Array:
    """Integers and booleans as float64; floats as they are. A sparse matrix has no gradient."""
    if is_sparse(value):
        raise TypeError("a sparse matrix can only be a constant: use .toarray() for its gradient")
    return value if value.dtype.kind == "f" else read_only(value.astype(np.float64))


def all_finite(value: Array) -> bool:
    """Whether no entry is inf or NaN."""
    if value.ndim == 0:
        return math.isfinite(value)
    return bool(np.isfinite(value.data if is_sparse(value) else value).all())


def agree(found: Array, true: Array, tolerance: float) -> bool:
    """Whether two host arrays differ by at most a share of the largest finite entry of `true`."""
    largest = np.abs(true[np.isfinite(true)]).max(initial=0)
    return bool(np.allclose(found, true, rtol=0, atol=tolerance * largest, equal_nan=True))


def unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting: an entry that was used many times gets the sum of their gradients."""
    if added := gradient.ndim - len(shape):
        gradient = gradient.sum(axis=tuple(range(added)))
    if gradient.shape != shape:
        stretched = tuple(i for i, size in enumerate(shape) if size != gradient.shape[i])
        gradient = gradient.sum(axis=stretched, keepdims=True)
    return gradient


def fit_to_input(part: Array, source: Array) -> Array:
    """Give a rule's result the shape and the float type of the input that it is for."""
    if part.shape != source.shape:
        part = unbroadcast(part, source.shape)
    return part if part.dtype == source.dtype else part.astype(source.dtype)
