"""Ops with no gradient. They are nodes all the same, so `forward()` decides them anew."""

from typing import Any

import numpy as np

from ..core import Array, Node, as_node, primitive
from ..core.arrays import sealed

less = primitive("less", np.less, None, None)
less_equal = primitive("less_equal", np.less_equal, None, None)
greater = primitive("greater", np.greater, None, None)
greater_equal = primitive("greater_equal", np.greater_equal, None, None)
equal = primitive("equal", np.equal, None, None)
not_equal = primitive("not_equal", np.not_equal, None, None)

logical_and = primitive("logical_and", np.logical_and, None, None)
logical_or = primitive("logical_or", np.logical_or, None, None)
logical_xor = primitive("logical_xor", np.logical_xor, None, None)
logical_not = primitive("logical_not", np.logical_not, None)
bitwise_and = primitive("bitwise_and", np.bitwise_and, None, None)
bitwise_or = primitive("bitwise_or", np.bitwise_or, None, None)
bitwise_xor = primitive("bitwise_xor", np.bitwise_xor, None, None)
invert = primitive("invert", np.invert, None)

isfinite = primitive("isfinite", np.isfinite, None)
isinf = primitive("isinf", np.isinf, None)
isnan = primitive("isnan", np.isnan, None)

sign = primitive("sign", np.sign, None)
floor = primitive("floor", np.floor, None)
ceil = primitive("ceil", np.ceil, None)
floor_divide = primitive("floor_divide", np.floor_divide, None, None)

_round = primitive("round", np.round, None)
_argmax = primitive("argmax", np.argmax, None)
_argmin = primitive("argmin", np.argmin, None)
_argsort = primitive("argsort", lambda x, axis: np.argsort(x, axis=axis, kind="stable"), None)
_any = primitive("any", np.any, None)
_all = primitive("all", np.all, None)


def round(a: Any, decimals: int = 0) -> Node:
    """Round to a number of decimals."""
    return _round(a, decimals=decimals)


def argmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Node:
    """The position of the first largest entry."""
    return _argmax(a, axis=axis, keepdims=keepdims)


def argmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Node:
    """The position of the first smallest entry."""
    return _argmin(a, axis=axis, keepdims=keepdims)


def argsort(a: Any, axis: int | None = -1) -> Node:
    """The positions that sort the entries; ties keep their order."""
    return _argsort(a, axis=axis)


def any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """Whether some entry is true."""
    return _any(a, axis=axis, keepdims=keepdims)


def all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    """Whether every entry is true."""
    return _all(a, axis=axis, keepdims=keepdims)


def _filled(like: Array, fill: float, dtype: Any, shape: Any) -> Node:
    return Node(sealed(np.full_like(like, fill, dtype=dtype, shape=shape)), None, (), {})


def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    """A constant of zeros with the shape and type of `a`."""
    return _filled(as_node(a).raw, 0, dtype, shape)


def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    """A constant of ones with the shape and type of `a`."""
    return _filled(as_node(a).raw, 1, dtype, shape)
