"""Arrays in the shape of another. `order`, `subok` and `device` mean nothing for a node."""

from typing import Any

import numpy as np

from ..core import Node, as_node, as_nodes
from ..core.arrays import on_device, read_only
from .elementwise import astype
from .shapes import broadcast_to


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Node:
    """One value, in the shape and type of `a`. If it is a node, it gets a gradient."""
    like = as_node(a)
    shape, dtype = like.shape if shape is None else shape, like.dtype if dtype is None else dtype
    if np.isscalar(fill_value):
        where: Any = {"like": like.raw} if on_device(like.raw) else {}
        return Node(read_only(np.full(shape, fill_value, dtype, **where)))
    return astype(broadcast_to(as_nodes(like, fill_value)[1], shape), dtype)


def zeros_like(a: Any, *args: Any, **keywords: Any) -> Node:
    """A constant of zeros. It takes the arguments of `full_like`."""
    return full_like(a, 0, *args, **keywords)


def ones_like(a: Any, *args: Any, **keywords: Any) -> Node:
    """A constant of ones. It takes the arguments of `full_like`."""
    return full_like(a, 1, *args, **keywords)
