"""The few helpers that generated code calls."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Array, GraphError, Node, Primitive
from ..core.arrays import all_finite


class NotFinite(Exception):
    """Generated code met an inf or a NaN that the graph itself must deal with."""


def require_finite(value: Array) -> None:
    """Give up on the generated code if any entry is inf or NaN."""
    if type(value) is np.ndarray and value.itemsize > 2:
        flat = value.ravel("K")
        if math.isfinite(flat.dot(flat)):  # one pass on BLAS; only an overflow needs the full test
            return
    if not all_finite(value):
        raise NotFinite


def forward_of(op: Primitive, params: dict[str, Any], shape: tuple[int, ...]) -> Callable[..., Any]:
    """A primitive's forward function, held to the shape that later steps were written for."""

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
