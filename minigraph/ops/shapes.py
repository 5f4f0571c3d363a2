"""Ops that move entries without changing them. Each rule moves the gradient back."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core import Array, Kind, Node, as_node, composite
from ..core.arrays import on_device, to_device_of
from ..core.in_place import view_of
from . import elementwise
from .elementwise import as_arrays, typed
from .registry import built_in

_reshape = built_in(
    Kind.LAYOUT,
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, out, x, shape: g.reshape(x.shape),
)
_transpose = built_in(
    Kind.LAYOUT,
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: g.transpose(tuple(axes.index(i) for i in range(len(axes)))),
)
_broadcast_to = built_in(Kind.LAYOUT, "broadcast_to", np.broadcast_to, lambda g, out, x, shape: g)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The index that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)


def _together(values: Sequence[Array]) -> Sequence[Array]:
    device = next(filter(on_device, values), None)  # Python numbers are still on the host
    return values if device is None else [to_device_of(value, device) for value in values]


def _stack_values(*values: Array, axis: int) -> Array:
    return np.stack(_together(values), axis=axis)


_concatenate = built_in(
    Kind.JOIN,
    "concatenate",
    lambda *xs, axis, edges: np.concatenate(_together(xs), axis=axis),
    lambda i, g, out, *xs, axis, edges: g[along(axis, slice(edges[i], edges[i + 1]))],
    variadic=True,
)
_stack = built_in(
    Kind.JOIN, "stack", _stack_values, lambda i, g, out, *xs, axis: g[along(axis, i)], variadic=True
)

# Each call of a variadic rule is handed all the inputs, so one node with n of them costs n².
MAX_JOINED = 256


def batches(items: Sequence[Any], size: int = MAX_JOINED) -> list[Sequence[Any]]:
    """The inputs of a variadic op, in groups for a node each."""
    return [items[i : i + size] for i in range(0, len(items), size)]


def _to_join(arrays: Iterable[Any], dtype: Any = None, casting: str = "same_kind") -> list[Node]:
    if not (nodes := as_arrays(*arrays)):
        raise ValueError("there is nothing to join: the sequence is empty")
    return list(nodes) if dtype is None else [typed(node, dtype, casting) for node in nodes]


def concatenate(arrays: Iterable[Any], axis: int | None = 0, **keywords: Any) -> Node:
    """Join along an axis that the arrays have. All the joins take `dtype` and `casting`.

    Args:
        arrays: The nodes or arrays to join.
        axis: The axis, or None for the flattened array.
        **keywords: `dtype` and `casting`, as in NumPy.

    Returns:
        One node.
    """
    nodes = _to_join(arrays, **keywords)
    if axis is None:
        nodes, axis = [ravel(node) for node in nodes], 0
    if len({node.ndim for node in nodes}) > 1 or nodes[0].ndim == 0:
        shapes = list(dict.fromkeys(node.shape for node in nodes))
        raise ValueError(f"cannot concatenate shapes {shapes}; mg.stack joins scalars")
    axis = normalize_axis_index(axis, nodes[0].ndim)
    while len(nodes) > MAX_JOINED:
        nodes = [concatenate(batch, axis) for batch in batches(nodes)]
    edges = (0, *itertools.accumulate(node.shape[axis] for node in nodes))
    return _concatenate(*nodes, axis=axis, edges=edges)


def stack(arrays: Iterable[Any], axis: int = 0, **keywords: Any) -> Node:
    """Join along a new axis. This is how a list of nodes becomes one node.

    Args:
        arrays: Nodes, arrays or nested lists of them, all of one shape.
        axis: Where the new axis goes.
        **keywords: `dtype` and `casting`, as in NumPy.

    Returns:
        A node with one axis more.

    Example:
        >>> a = mg.variable(2.0)
        >>> print(mg.stack([[a, 0], [1, a * a]]).value)
        [[2. 0.]
         [1. 4.]]
    """
    nodes = _to_join(arrays, **keywords)
    axis = normalize_axis_index(axis, nodes[0].ndim + 1)
    stacks = [_stack(*batch, axis=axis) for batch in batches(nodes)]
    return stacks[0] if len(stacks) == 1 else concatenate(stacks, axis)


def _sizes(shape: Any) -> tuple[int, ...]:
    return tuple(shape) if np.iterable(shape) else (shape,)


def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Node:
    """The same entries in a new shape.

    Args:
        a: A node, an array or a list.
        shape: The new shape; one length may be -1.
        order: "C" reads the last axis fastest, and "F" the first.
        copy: True to copy, or False to refuse to, as in NumPy.

    Returns:
        A node of that shape.
    """
    if copy:
        return elementwise.copy(reshape(a, shape, order))
    if order == "F":
        return transpose(reshape(transpose(a), _sizes(shape)[::-1], copy=copy))
    if order != "C":
        raise TypeError(f"order={order!r} has no counterpart in minigraph: use 'C' or 'F'")
    node = _reshape(a, shape=_sizes(shape))
    is_view = on_device(node.raw) or np.may_share_memory(node.raw, node.inputs[0].raw)
    if copy is False and not is_view and node.size > 1:
        raise ValueError("this reshape needs a copy, and was given copy=False")
    return view_of(node) if is_view else node


def transpose(a: Any, axes: Any = None) -> Node:
    """The axes in a new order; reversed by default.

    Args:
        a: A node, an array or a list.
        axes: For each new axis, the old one.

    Returns:
        A node with the same entries.
    """
    x = as_node(a)
    axes = range(x.ndim)[::-1] if axes is None else axes
    return view_of(_transpose(x, axes=normalize_axis_tuple(axes, x.ndim)))


def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Node:
    """Repeat along new axes, and along those of length 1.

    Args:
        array: A node, an array or a list.
        shape: The shape to stretch to.
        subok: Has no meaning for a node, which has no subclasses.

    Returns:
        A node of that shape. An entry gets the sum of its copies' gradients.
    """
    return view_of(_broadcast_to(array, shape=_sizes(shape)))


def ravel(a: Any, order: str = "C") -> Node:
    """All the entries in one axis.

    Args:
        a: A node, an array or a list.
        order: "C" reads the last axis fastest, and "F" the first.

    Returns:
        A vector.
    """
    x = as_node(a)
    is_view = x.raw.flags.f_contiguous if order == "F" else x.raw.flags.c_contiguous
    return reshape(x, -1, order) if is_view else elementwise.copy(reshape(x, -1, order))


def with_axis(a: Any, axis: int | None) -> tuple[Node, int]:
    """NumPy's convention: no axis means the flattened array."""
    x = ravel(a) if axis is None else as_node(a)
    return x, normalize_axis_index(axis or 0, x.ndim)


def blank(x: Node) -> Array:
    """An array of x's shape that takes no memory, for NumPy to work out a new shape on."""
    return np.broadcast_to(0, x.shape)


def squeeze(a: Any, axis: Any = None) -> Node:
    """Drop axes of length 1.

    Args:
        a: A node, an array or a list.
        axis: Which ones; all of length 1 by default.

    Returns:
        A node with fewer axes.
    """
    x = as_node(a)
    return reshape(x, np.squeeze(blank(x), axis).shape)


def expand_dims(a: Any, axis: Any) -> Node:
    """Add axes of length 1.

    Args:
        a: A node, an array or a list.
        axis: Where they go in the result.

    Returns:
        A node with more axes.
    """
    x = as_node(a)
    return reshape(x, np.expand_dims(blank(x), axis).shape)


def _numbered(x: Node) -> Array:
    """An empty array for NumPy to reorder: each axis has its number as its length."""
    return np.empty(range(x.ndim))


def swapaxes(a: Any, axis1: int, axis2: int) -> Node:
    """Exchange two axes.

    Args:
        a: A node, an array or a list.
        axis1: One axis.
        axis2: The other.

    Returns:
        A node with the same entries.
    """
    x = as_node(a)
    return transpose(x, _numbered(x).swapaxes(axis1, axis2).shape)


def moveaxis(a: Any, source: Any, destination: Any) -> Node:
    """Move some axes, and keep the order of the others.

    Args:
        a: A node, an array or a list.
        source: The axis or axes to move.
        destination: Where they go.

    Returns:
        A node with the same entries.
    """
    x = as_node(a)
    return transpose(x, np.moveaxis(_numbered(x), source, destination).shape)


def rollaxis(a: Any, axis: int, start: int = 0) -> Node:
    """Move an axis to stand before the one at `start`.

    Args:
        a: A node, an array or a list.
        axis: The axis to move.
        start: The axis that it will stand before.

    Returns:
        A node with the same entries.
    """
    x = as_node(a)
    return transpose(x, np.rollaxis(_numbered(x), axis, start).shape)


def with_leading_axes(x: Node, ndim: int) -> Node:
    """Put axes of length 1 in front, until there are `ndim`."""
    return x if x.ndim >= ndim else reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def atleast_1d(*arrays: Any) -> Any:
    """Make scalars vectors. Several arguments give a tuple.

    Args:
        *arrays: Nodes, arrays or numbers.

    Returns:
        A node for one argument, and a tuple of nodes for several.
    """
    nodes = tuple(with_leading_axes(as_node(array), 1) for array in arrays)
    return nodes[0] if len(nodes) == 1 else nodes


def atleast_2d(*arrays: Any) -> Any:
    """Make scalars and vectors rows. Several arguments give a tuple.

    Args:
        *arrays: Nodes, arrays or numbers.

    Returns:
        A node for one argument, and a tuple of nodes for several.
    """
    nodes = tuple(with_leading_axes(as_node(array), 2) for array in arrays)
    return nodes[0] if len(nodes) == 1 else nodes


def atleast_3d(*arrays: Any) -> Any:
    """Give matrices, and what `atleast_2d` makes one, a third axis.

    Args:
        *arrays: Nodes, arrays or numbers.

    Returns:
        A node for one argument, and a tuple of nodes for several.
    """
    matrices = (with_leading_axes(as_node(array), 2) for array in arrays)
    nodes = tuple(x if x.ndim > 2 else reshape(x, (*x.shape, 1)) for x in matrices)
    return nodes[0] if len(nodes) == 1 else nodes


@composite
def append(arr: Any, values: Any, axis: int | None = None) -> Node:
    """Join two arrays along an axis, or else flattened.

    Args:
        arr: A node, an array or a list.
        values: What comes after it.
        axis: The axis, or None for the flattened array.

    Returns:
        One node.
    """
    return concatenate([arr, values], axis)


@composite
def vstack(tup: Iterable[Any], **keywords: Any) -> Node:
    """Join as rows.

    Args:
        tup: The nodes or arrays to join.
        **keywords: `dtype` and `casting`, as in NumPy.

    Returns:
        One node.
    """
    return concatenate([with_leading_axes(x, 2) for x in _to_join(tup, **keywords)], axis=0)


@composite
def hstack(tup: Iterable[Any], **keywords: Any) -> Node:
    """Join side by side; vectors end to end.

    Args:
        tup: The nodes or arrays to join.
        **keywords: `dtype` and `casting`, as in NumPy.

    Returns:
        One node.
    """
    nodes = [with_leading_axes(x, 1) for x in _to_join(tup, **keywords)]
    return concatenate(nodes, axis=0 if nodes[0].ndim == 1 else 1)


@composite
def column_stack(tup: Iterable[Any]) -> Node:
    """Join as columns.

    Args:
        tup: The nodes or arrays to join.

    Returns:
        One node.
    """
    return concatenate([x if x.ndim > 1 else reshape(x, (x.size, 1)) for x in _to_join(tup)], 1)


@composite
def block(arrays: Any) -> Node:
    """Assemble nested lists of blocks: the innermost lists join along the last axis.

    Args:
        arrays: Nested lists of nodes, arrays and numbers.

    Returns:
        One node.

    Example:
        >>> a = mg.variable(2.0)
        >>> print(np.block([[a, 0], [1, a]]).value)
        [[2. 0.]
         [1. 2.]]
    """

    def joined(part: Any) -> tuple[Any, int]:
        """A part as one array, and how many lists deep it was."""
        if isinstance(part, tuple):
            raise TypeError("block arranges lists, and got a tuple")
        if not isinstance(part, list):
            return part, 0
        blocks, depths = zip(*map(joined, part), strict=True) if part else ((), ())
        if len(set(depths)) > 1:
            raise ValueError("the lists of block must all be nested to the same depth")
        nodes, depth = _to_join(blocks), depths[0] + 1
        ndim = max(depth, *(node.ndim for node in nodes))
        return concatenate([with_leading_axes(node, ndim) for node in nodes], -depth), depth

    return joined(arrays)[0] if isinstance(arrays, list | tuple) else elementwise.copy(arrays)


@composite
def tile(A: Any, reps: Any) -> Node:
    """Repeat the whole array along each axis.

    Args:
        A: A node, an array or a list.
        reps: How often, along each axis.

    Returns:
        A node whose lengths are multiplied by `reps`.
    """
    x = with_leading_axes(as_node(A), len(_sizes(reps)))
    counts = (1,) * (x.ndim - len(_sizes(reps))) + _sizes(reps)
    pairs = list(zip(counts, x.shape, strict=True))
    spaced = reshape(x, [n for size in x.shape for n in (1, size)])
    copies = broadcast_to(spaced, [n for pair in pairs for n in pair])
    return elementwise.copy(reshape(copies, [count * size for count, size in pairs]))
