"""How the plain numbers and arrays among an op's operands become leaves."""

import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from .arrays import QUIET, AnyNode, NodeBase, on_device, private_copy, to_device_of
from .operators import OPS

N = TypeVar("N")


def as_leaf(operand: Any, node_type: Any) -> AnyNode:
    """A node as it is, and anything else as a leaf that holds a copy."""
    if isinstance(operand, NodeBase):
        return operand
    try:
        return node_type(private_copy(operand))
    except TypeError:
        if not isinstance(operand, list | tuple):
            raise
    return OPS["stack"](operand)  # it holds nodes, as in mg.sum([a, b])


def as_leaves(operands: tuple[Any, ...], node_type: type[N]) -> tuple[N, ...]:
    """Make nodes of one op's operands.

    Python numbers take the type of the rest, so float32 stays float32, and host arrays join
    the rest on their GPU.
    """
    for operand in operands:
        if type(operand) is not node_type:
            break
    else:
        return operands
    make: Any = node_type
    if len(operands) == 2:  # a float64 node and a Python number: the common case, cut short
        x, y = operands
        if type(x) is make and type(y) in _NUMBERS and x.raw.dtype is _FLOAT64:
            return x, make(np.float64(y))
        if type(y) is make and type(x) in _NUMBERS and y.raw.dtype is _FLOAT64:
            return make(np.float64(x)), y
    return _promoted(operands, make)


_NUMBERS, _FLOAT64 = (float, int), np.dtype(np.float64)
_common_type = functools.lru_cache(typed=True)(np.result_type)


def _promoted(operands: Sequence[Any], make: Any) -> tuple[AnyNode, ...]:
    nodes, types, numbers, device = list(operands), [], [], None
    for i, operand in enumerate(operands):
        kind = type(operand)
        if kind in _NUMBERS or (kind is not make and getattr(kind, "adapts", False)):
            numbers.append(i)
            types.append(0 if kind is int else 0.0)
        else:
            nodes[i] = node = as_leaf(operand, make)
            types.append(node.raw.dtype)
            device = node.raw if on_device(node.raw) else device
    if device is not None:
        for operand, node in zip(operands, nodes, strict=True):
            if node is not operand and node.ndim:
                node.raw = to_device_of(node.raw, device)
    if numbers:
        dtype = _common_type(*types)
        for i in numbers:
            nodes[i] = _number(operands[i], dtype, make)
    return tuple(nodes)


def _number(number: Any, dtype: np.dtype[Any], make: Any) -> AnyNode:
    if type(number) not in _NUMBERS:
        return number if number.dtype == dtype else number.astype(dtype)
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        dtype = np.dtype(np.int64)  # as in bytes / 256
    return make(QUIET.copy().run(dtype.type, number))
