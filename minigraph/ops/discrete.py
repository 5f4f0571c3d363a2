"""Ops with no gradient. They are nodes all the same, so `forward()` decides them anew."""

from typing import Any

import numpy as np

from ..core import Kind, Node
from . import kernels
from .registry import built_in, elementwise
from .shapes import with_axis

less = elementwise("less", np.less, None, None)
less_equal = elementwise("less_equal", np.less_equal, None, None)
greater = elementwise("greater", np.greater, None, None)
greater_equal = elementwise("greater_equal", np.greater_equal, None, None)
equal = elementwise("equal", np.equal, None, None)
not_equal = elementwise("not_equal", np.not_equal, None, None)

logical_and = elementwise("logical_and", np.logical_and, None, None)
logical_or = elementwise("logical_or", np.logical_or, None, None)
logical_xor = elementwise("logical_xor", np.logical_xor, None, None)
logical_not = elementwise("logical_not", np.logical_not, None)
bitwise_and = elementwise("bitwise_and", np.bitwise_and, None, None)
bitwise_or = elementwise("bitwise_or", np.bitwise_or, None, None)
bitwise_xor = elementwise("bitwise_xor", np.bitwise_xor, None, None)
invert = elementwise("invert", np.invert, None)

isfinite = elementwise("isfinite", np.isfinite, None)
isinf = elementwise("isinf", np.isinf, None)
isnan = elementwise("isnan", np.isnan, None)

sign = elementwise("sign", np.sign, None)
floor = elementwise("floor", np.floor, None)
ceil = elementwise("ceil", np.ceil, None)
floor_divide = elementwise("floor_divide", np.floor_divide, None, None)

_round = elementwise("round", np.round, None)
_argmax = built_in(Kind.REDUCTION, "argmax", np.argmax, None)
_argmin = built_in(Kind.REDUCTION, "argmin", np.argmin, None)
_argsort = built_in(Kind.ALONG_AXIS, "argsort", kernels.argsort, None)
_any = built_in(Kind.REDUCTION, "any", np.any, None)
_all = built_in(Kind.REDUCTION, "all", np.all, None)


def round(a: Any, decimals: int = 0) -> Node:
    """Round to a number of decimals."""
    return _round(a, decimals=decimals)


def argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Node:
    """The position of the first largest entry."""
    return _argmax(a, axis=axis, keepdims=keepdims)


def argmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Node:
    """The position of the first smallest entry."""
    return _argmin(a, axis=axis, keepdims=keepdims)


def argsort(
    a: Any, axis: int | None = -1, kind: Any = None, order: None = None, *, stable: Any = None
) -> Node:
    """The positions that sort the entries. Ties keep their order, whatever the `kind`."""
    np.argsort([], kind=kind, order=order, stable=stable)  # NumPy checks the keywords
    x, axis = with_axis(a, axis)
    return _argsort(x, axis=axis)


def any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """Whether some entry is true."""
    return _any(a, axis=axis, keepdims=keepdims)


def all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """Whether every entry is true."""
    return _all(a, axis=axis, keepdims=keepdims)
