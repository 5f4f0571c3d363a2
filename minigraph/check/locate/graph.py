"""Rebuild a recorded forward pass from minigraph's ops, so that one sweep gives every gradient."""

import contextlib
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core import Array, Kind, Node, Primitive, as_node, primitive
from ..numeric import central, scales
from .claims import is_close
from .values import TooLong, Value, same

MOST_MEASURED = 10_000_000  # entries of the Jacobian of an operation that minigraph has no op for
IDENTITY = Primitive("identity", same, (lambda upstream, *_: upstream,), Kind.IDENTITY)

_FIRST = 2.0**40  # entries are numbered from here on, above any constant in the code
_NAMES = ("add", "sub", "mul", "truediv", "pow", "matmul")
_NOT_IN_PLACE = {getattr(operator, f"i{name}"): getattr(operator, name) for name in _NAMES}
_NOT_IN_PLACE[operator.setitem] = lambda array, index, part: array.at[index].set(part)


def nodes_of(forward: Sequence[Value], weights: Node) -> dict[Value, Node]:
    """A node for each value that depends on the weights, which are one vector."""
    nodes, order = dict[Value, Node](), np.argsort(weights.raw)
    for value in (each for each in forward if each.array.dtype.kind == "f"):
        if any(each in nodes for each in value.inputs):
            nodes[value] = _node(value, nodes)
        elif not value.inputs and value.array.size <= weights.size:
            # No two weights are equal, so a number tells which weight it is.
            found = order[np.searchsorted(weights.raw, value.array, sorter=order) % order.size]
            if np.array_equal(weights.raw[found], value.array):
                nodes[value] = weights[found]
    return nodes


def _node(value: Value, nodes: dict[Value, Node]) -> Node:
    moving, shape = [nodes[each] for each in value.inputs if each in nodes], value.array.shape
    if value.function is same:  # under a new name, an array has a gradient of those uses alone
        return IDENTITY(moving[0]) if shape else moving[0]

    def function(*arrays: Array) -> Array:
        supply = iter(arrays)
        given = (x.like(next(supply)) if x in nodes else x.data for x in value.inputs)
        return np.array(value.compute(given), float)

    for way in (partial(_with_ops, value, nodes), partial(_rearranged, function, moving)):
        with contextlib.suppress(Exception):
            if is_close((node := way()).raw, value.array, 1e-11):
                return as_node(node if node.shape == shape else node.reshape(shape))
    return primitive("measured", function, partial(_measured, function), variadic=True)(*moving)


def _with_ops(value: Value, nodes: dict[Value, Node]) -> Any:
    """Make the same call on nodes, which answer NumPy's functions."""
    first, *others = (nodes.get(each, each.array[()]) for each in value.inputs)
    function = _NOT_IN_PLACE.get(value.function, value.function)
    if getattr(function, "__module__", None) == "math":
        function = getattr(np, function.__name__)
    return value.compute([as_node(first), *others], function)


def _rearranged(function: Callable[..., Array], moving: list[Node]) -> Any:
    """If a function only copies entries, then giving it their numbers shows where they go."""
    ends = np.cumsum([node.size for node in moving])
    numbers = np.split(_FIRST + np.arange(ends[-1]), ends[:-1])
    found = function(*(n.reshape(x.shape) for n, x in zip(numbers, moving, strict=True)))
    entries: Any = np.concatenate([node.ravel() for node in moving])
    return np.where(found >= _FIRST, entries[np.maximum(found - _FIRST, 0).astype(int)], found)


def _measured(function: Any, i: int, upstream: Array, out: Array, *at: Array) -> Array:
    """The rule of any function for input i, by finite differences."""
    if at[i].size * out.size > MOST_MEASURED:
        raise TooLong

    def moved(k: int, step: float) -> Array:
        x = at[i] + step * np.eye(1, at[i].size, k).reshape(at[i].shape)
        return np.sum(upstream * function(*at[:i], x, *at[i + 1 :]))

    steps = enumerate(1e-5 * np.maximum(scales(at[i]), 0.01).ravel())
    return np.reshape([central(partial(moved, k), step) for k, step in steps], at[i].shape)
