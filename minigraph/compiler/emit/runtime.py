"""The functions that generated code calls, and the exception by which it gives up."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import Array, GraphError, Node, Primitive
from ...core.arrays import all_finite


class NotFinite(Exception):
    """Generated code met an inf or a NaN that the graph itself must deal with."""


def require_finite(value: Array, below: float = math.inf) -> None:
    """Give up on the generated code at an inf or a NaN, or if the entries may not be `below`."""
    if type(value) is np.ndarray and value.itemsize > 2:
        flat = value if value.ndim == 1 else value.ravel("K")
        if math.sqrt(flat.dot(flat)) < below:  # one pass on BLAS
            return
    elif isinstance(value, np.generic) and abs(float(value)) < below:
        return
    if below < math.inf or not all_finite(value):
        raise NotFinite


def forward_of(op: Primitive, params: dict[str, Any], shape: Any) -> Callable[..., Any]:
    """A primitive's forward function, held to any shape that later steps were written for."""
    if shape is None:
        return functools.partial(op.forward, **params)

    def forward(*inputs: Array) -> Array:
        value = op.forward(*inputs, **params)
        if isinstance(value, Node):
            value = value.raw
        elif not hasattr(value, "dtype"):
            value = np.asarray(value)
        if value.shape != shape:
            raise GraphError(
                f"{op.name!r} had shape {shape} when it was compiled, and now has {value.shape}: "
                "keep shapes independent of values, with mg.where, or do not compile"
            )
        return value if shape else value[()]

    return forward
