"""Jacobians and Hessians: one sweep, on a batch of directions that pick one entry each."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Array, GraphError, Node
from ..core.arrays import read_only, to_device_of
from ..core.containers import rebuild
from ..core.foreign import refuse_if_apart
from .batching import Batched, vectorized
from .derivatives import push_by_pulling
from .forward import has_linear_rules, push
from .loops import has_users_op
from .recording import Argnums, Function, Linearization, with_care_if_needed

CHUNK = 1 << 16  # entries that one batched value may always have: they fit in the cache


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make the function that gives the slope of each entry of f's result along each entry of x.

    It sweeps forward if the arguments have no more entries than the result, and else backward.
    Called on plain arrays, it takes the directions in chunks, so that it needs memory of the order
    of the result and the graph.

    Args:
        f: A function of arrays, or of containers of them. A list of scalars that it returns counts
            as one array.
        argnums: The position of the argument to differentiate, or a tuple of positions.
        has_aux: Whether f returns `(result, aux)`, where `aux` is only passed on.

    Returns:
        A function of f's arguments. It gives an array of shape `result.shape + argument.shape`,
        or `(that, aux)`. With containers, each leaf of the result holds one for each argument.

    Example:
        >>> mg.jacobian(lambda x: x * x[0])([2.0, 3.0])
        array([[4., 0.],
               [3., 2.]])
    """

    @functools.wraps(f, updated=())
    def slopes(*args: Any, **keywords: Any) -> Any:
        call = Linearization(f, argnums, args, keywords, has_aux)
        return call.with_aux(call.after_inner_warnings(_blocks(call)))

    return slopes


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Make the function that gives f's second derivatives: the Jacobian of its Jacobian.

    Args:
        f: A function of arrays, or of containers of them, usually with a scalar result.
        argnums: The position of the argument to differentiate, or a tuple of positions.

    Returns:
        A function of f's arguments. It gives an array of shape `result.shape + 2 * argument.shape`.

    Example:
        >>> mg.hessian(lambda x: x[0] ** 2 * x[1])([1.0, 3.0])
        array([[6., 2.],
               [2., 0.]])
    """
    return jacobian(jacobian(f, argnums), argnums)


def _count(nodes: Sequence[Node]) -> int:
    return sum(node.size for node in nodes)


def _spans(nodes: Sequence[Node]) -> list[tuple[Node, slice]]:
    """Each node with its place among the entries of all."""
    ends = itertools.accumulate(node.size for node in nodes)
    return [(node, slice(end - node.size, end)) for node, end in zip(nodes, ends, strict=True)]


def _blocks(call: Linearization) -> Any:
    """The slopes of each output with respect to each input, in their containers."""
    for output in call.outputs:
        refuse_if_apart(output)
    if [y.shape for y in call.outputs] == [()]:  # just a gradient
        return rebuild(call.result, [call.like_arguments(call.pull([1.0]))])
    matrix = _Jacobian(call).matrix()

    def block(y: Node, rows: slice, x: Node, columns: slice) -> Array:
        part = matrix if matrix.shape == (y.size, x.size) else matrix[rows, columns]
        part = part.reshape(y.shape + x.shape).astype(x.dtype, copy=False)
        return part[()] if isinstance(part, np.ndarray) else part

    rows = ([block(*y, *x) for x in _spans(call.inputs)] for y in _spans(call.outputs))
    return rebuild(call.result, map(call.like_arguments, rows))


class _Jacobian:
    """The whole matrix of one call. Each direction gives a column of it or, backward, a row."""

    def __init__(self, call: Linearization) -> None:
        self.call, self.custom = call, list(filter(has_users_op, call.sweep.on_path))
        is_tall = _count(call.inputs) <= _count(call.outputs)
        self.forward = is_tall and all(map(has_linear_rules, self.custom))
        self.sources, self.targets = (call.inputs, call.outputs)[:: 1 if self.forward else -1]
        self.count = _count(self.sources)
        self.one_sweep = functools.partial(push_by_pulling, call) if self.forward else call.pull

    def matrix(self) -> Array:
        """A row for each entry of the outputs, and a column for each entry of the inputs."""
        call = self.call
        if not self.count:
            like = call.sweep.view([*self.sources, *self.targets][0])
            return np.zeros_like(like, shape=(_count(call.outputs), _count(call.inputs)))
        try:
            slopes = with_care_if_needed(self._attempt, self._explain)
        except (TypeError, ValueError, AttributeError, GraphError):
            if call.symbolic or not self.custom:
                raise
            # A user's rule works on arrays only, so take one row at a time.
            rows = (call.pull(_direction(call.outputs, k)) for k in range(_count(call.outputs)))
            return np.stack([np.concatenate(list(map(np.ravel, row))) for row in rows])
        return slopes.T if self.forward else slopes

    def _attempt(self, careful: bool) -> tuple[Array, list[Array]]:
        call = self.call
        pushed = self.forward and not careful and functools.partial(push, call.sweep, call.outputs)
        linear = pushed or vectorized(self.one_sweep, self.sources, careful)
        # Few enough directions at once that memory stays near the graph's own.
        widest = max(*(node.size for node in call.sweep.on_path), _count(self.targets), 1)
        step = self.count if call.symbolic else max(CHUNK, _count(call.order) // 2) // widest or 1
        chunks = [self._slopes(linear, start, step) for start in range(0, self.count, step)]
        slopes = chunks[0] if call.symbolic else np.concatenate(chunks)
        return slopes, [slopes, *call.outputs]

    def _slopes(self, linear: Batched, start: int, count: int) -> Array:
        """A row of slopes for each of `count` directions, or for as many as are left."""
        count, view = min(count, self.count - start), self.call.sweep.view
        given = [view(Node(x)) for x in _directions(self.sources, start, count)]
        pairs = zip(linear(given, view), self.targets, strict=True)
        flat = [slope.reshape((count, node.size)) for slope, node in pairs]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=1)

    def _explain(self, values: list[Array]) -> None:
        """Sweep once more for the first direction that meets an inf or a NaN, and let it warn."""
        not_finite = ~np.isfinite(values[0]).all(axis=1)
        if not self.forward:
            not_finite |= ~np.isfinite(np.concatenate([np.ravel(y) for y in values[1:]]))
        self.one_sweep(_direction(self.sources, int(not_finite.argmax())))


def _directions(nodes: Sequence[Node], start: int, count: int) -> list[Array]:
    """Some rows of the identity matrix, cut into a batch for each node."""
    eyes = ((x, np.eye(count, x.size, start - span.start, x.dtype)) for x, span in _spans(nodes))
    return [read_only(to_device_of(eye.reshape(count, *x.shape), x.raw)) for x, eye in eyes]


def _direction(nodes: Sequence[Node], row: int) -> list[Array]:
    return [batch[0] for batch in _directions(nodes, row, 1)]
