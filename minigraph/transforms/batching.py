"""Run a graph that was built on one example on a whole batch of them.

A batch has its examples along a new first axis. There is one rule for each kind of primitive,
and like a derivative rule it works on arrays and on nodes alike.
"""

import functools
import math
import string
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core import Array, Kind, Node, Primitive, in_order, tick
from ..core.arrays import fit_to_input, is_sparse, read_only, to_device_of
from ..core.graph import downstream, rewrite
from ..core.tracing import Trace
from ..ops.indexing import ARRAY

View = Callable[[Node], Array]
Batched = Callable[[list[Array], View], list[Array]]
"""From a batch for each argument, a batch for each result."""


def view_for(symbolic: bool) -> View:
    """What rules are to see of a node: the node itself, or its array."""
    return (lambda node: node) if symbolic else attrgetter("raw")


def batched(
    order: Sequence[Node], batches: Mapping[Node, Array], ends: Collection[Node], view: View
) -> dict[Node, Array]:
    """From the batches that some nodes stand for, those of the `ends` that depend on them."""
    steps = downstream(order, batches)
    varying = {*batches, *steps}

    def step(node: Node, given: list[Array]) -> Array:
        mapped = [source in varying for source in node.inputs]
        values = [x if is_mapped else view(x) for x, is_mapped in zip(given, mapped, strict=True)]
        return BatchedCall(node, values, mapped).result()

    return rewrite(steps, step, batches, keep=set(ends))


def as_batches(
    ends: Sequence[Node], found: Mapping[Node, Array], view: View, size: int
) -> list[Array]:
    """A batch for each end. One that was not `found` is the same for every example."""
    return [found[y] if y in found else np.broadcast_to(view(y), (size, *y.shape)) for y in ends]


def vectorized(
    function: Callable[[list[Node]], list[Node]], like: Sequence[Node], careful: bool = False
) -> Batched:
    """Record a function on one example of each argument, to be run on batches of them."""
    started, examples = tick(), [Node(read_only(np.ones_like(node.raw))) for node in like]
    with Trace(set(examples), mapping=True, careful=careful).running():
        ends = function(examples)
    order = in_order(ends, started)

    def on_batches(batches: list[Array], view: View) -> list[Array]:
        found = batched(order, dict(zip(examples, batches, strict=True)), ends, view)
        return as_batches(ends, found, view, batches[0].shape[0])

    return on_batches


def aligned(batch: Array, ndim: int) -> Array:
    """Give each example `ndim` axes, so that broadcasting leaves the first axis alone."""
    missing = ndim + 1 - batch.ndim
    return batch.reshape((batch.shape[0], *[1] * missing, *batch.shape[1:])) if missing else batch


class BatchedCall:
    """A node's op on other `values`, of which those that are `mapped` are batches."""

    def __init__(self, node: Node, values: Sequence[Array], mapped: Sequence[bool]) -> None:
        self.op: Any = node.op
        self.node, self.params, self.values, self.mapped = node, node.params, values, mapped
        self.first = values[mapped.index(True)]
        self.size: int = self.first.shape[0]

    def result(self) -> Array:
        """The batch of results."""
        result = RULES.get(self.op.kind, _in_a_loop)(self)
        shape = (self.size, *self.node.shape)
        return result if result.shape == shape else result.reshape(shape)

    def run(self, *values: Array, **changed: Any) -> Array:
        """The op itself, with some of its keywords changed."""
        return self.op.within_rule(*values, **self.params | changed)

    def repeated(self, count: int | None = None) -> list[Array]:
        """The first values as batches: one that is not mapped is the same for every example."""
        return [
            x if is_mapped else np.broadcast_to(to_device_of(x, self.first), (self.size, *x.shape))
            for x, is_mapped in zip(self.values[:count], self.mapped, strict=False)
        ]


def _in_a_loop(call: BatchedCall) -> Array:
    """Run an op with no rule, such as a user's, on each example. It stays one node."""
    op, params, mapped, size = call.op, call.params, call.mapped, call.size
    shape, dtype = call.node.shape, call.node.dtype

    def example(k: int, values: Sequence[Array]) -> list[Array]:
        return [read_only(x[k]) if m else x for x, m in zip(values, mapped, strict=True)]

    def forward(*values: Array) -> Array:
        results = [op.compute(example(k, values), params) for k in range(size)]
        if any((result.shape, result.dtype) != (shape, dtype) for result in results):
            raise ValueError(f"{op.name!r} gives the examples of a batch different shapes or types")
        return np.stack(results) if size else np.zeros((0, *shape), dtype)

    def rule(i: int, g: Array, out: Array, *values: Array) -> Array:
        rows = ((read_only(g[k]), read_only(out[k]), example(k, values)) for k in range(size))
        parts = [fit_to_input(op.apply_rule(i, g, y, x, params), x[i]) for g, y, x in rows]
        return fit_to_input(np.stack(parts), values[i]) if size else np.zeros_like(values[i])

    own = tuple(op.rules[i] and functools.partial(rule, i) for i in range(len(mapped)))
    return Primitive(op.name, forward, own, Kind.OTHER).within_rule(*call.values)


def _elementwise(call: BatchedCall) -> Array:
    pairs = zip(call.values, call.mapped, strict=True)
    return call.run(*[aligned(x, call.node.ndim) if is_mapped else x for x, is_mapped in pairs])


def _along_axes(call: BatchedCall) -> Array:
    """The same op, one axis further on."""
    values, axis, example = call.repeated(), call.params["axis"], call.node.inputs[0]
    if axis is None:
        return call.run(values[0].reshape((call.size, example.size)), axis=1)
    ndim = max(example.ndim, call.node.ndim, 1)
    if isinstance(axis, tuple):
        return call.run(*values, axis=tuple(normalize_axis_index(i, ndim) + 1 for i in axis))
    return call.run(*values, axis=normalize_axis_index(axis, ndim) + 1)


def _layout(call: BatchedCall) -> Array:
    (x,) = call.values
    if "axes" in call.params:
        return call.run(x, axes=(0, *(i + 1 for i in call.params["axes"])))
    x = aligned(x, call.node.ndim) if call.op.name == "broadcast_to" else x
    return call.run(x, shape=(call.size, *call.node.shape))


def _matrix(call: BatchedCall) -> Array:
    """Stacks broadcast. One system is solved once, with the batch as more right-hand sides."""
    inputs, a, b = call.node.inputs, call.values[0], call.values[-1]
    if "solve" in call.op.name and list(call.mapped) == [False, True] and a.ndim == b.ndim - 1 == 2:
        size, rows, columns = b.shape
        solved = call.run(a, b.transpose((1, 0, 2)).reshape((rows, size * columns)))
        return solved.reshape((rows, size, columns)).transpose((1, 0, 2))
    return call.run(*(aligned(x, max(each.ndim for each in inputs)) for x in call.repeated()))


def _einsum(call: BatchedCall) -> Array:
    subscripts = call.params["subscripts"]
    letter = next(letter for letter in string.ascii_letters if letter not in subscripts)
    left, result = subscripts.split("->")
    terms = (letter * m + term for term, m in zip(left.split(","), call.mapped, strict=True))
    return call.run(*call.values, subscripts=f"{','.join(terms)}->{letter}{result}")


def _matmul(call: BatchedCall) -> Array:
    """Where one factor serves the whole batch, the examples are more rows of one product."""
    (a, b), (left, right) = call.values, call.node.inputs
    if not call.mapped[1] and right.ndim <= 2:
        return call.run(a.reshape((math.prod(a.shape[:-1]), a.shape[-1])), b)
    if not call.mapped[0] and left.ndim <= 2 and right.ndim == 1:
        return call.run(b, a.T)
    if is_sparse(left.raw):
        return _in_a_loop(call)
    a, b = a[..., None, :] if left.ndim == 1 else a, b[..., None] if right.ndim == 1 else b
    ndim = max(left.ndim, right.ndim, 2)
    a, b = (aligned(x, ndim) if m else x for x, m in zip((a, b), call.mapped, strict=True))
    return call.run(a, b)


def _index(call: BatchedCall) -> Array:
    """Indexing, or its mirror image `scatter_add`, where the positions may differ by example."""
    (x, *arrays), key, shape = call.values, call.params["key"], call.params.get("shape")
    if not arrays and shape is None:
        return call.run(x, key=(slice(None), *key))
    if not any(call.mapped[1:]):  # NumPy may move index arrays' axes to the front, never the back
        wider = {} if shape is None else {"shape": (*shape, call.size)}
        key = (*key, slice(None)) if ... in key else key
        return np.moveaxis(call.run(np.moveaxis(x, 0, -1), *arrays, key=key, **wider), -1, 0)
    if any(array.dtype == bool for array in arrays):
        return _in_a_loop(call)
    arrays, first, usual = _own_positions(call, len(shape or call.node.inputs[0].shape))
    if shape is not None:
        x = np.moveaxis(call.repeated()[0], usual, first)
        return call.run(x, *arrays, key=(ARRAY, *key), shape=(call.size, *shape))
    if not call.mapped[0]:
        x, arrays[0] = x[None], np.zeros_like(arrays[0])
    return np.moveaxis(call.run(x, *arrays, key=(ARRAY, *key)), first, usual)


def _scatter_parts(call: BatchedCall) -> Array:
    keys = tuple((slice(None), *key) for key in call.params["keys"])
    return call.run(*call.repeated(), keys=keys, shape=(call.size, *call.node.shape))


def _own_positions(call: BatchedCall, ndim: int) -> tuple[list[Array], list[int], list[int]]:
    """Index arrays for examples that each have their own, after one that picks the example.

    NumPy then puts the arrays' axes first. Also give those, and where one example has them.
    """
    count = max(array.ndim for array in call.node.inputs[1:])
    examples = aligned(to_device_of(np.arange(call.size), call.first), count)
    stand_ins = {type(ARRAY): [0, 0], int: 0, slice: slice(None)}
    trial: Any = tuple(stand_ins.get(type(part), part) for part in call.params["key"])
    start = np.zeros((1,) * ndim)[trial].shape.index(2)
    first = list(range(1, 1 + count))
    pairs = zip(call.values[1:], call.mapped[1:], strict=True)
    arrays = [aligned(array, count) if is_mapped else array for array, is_mapped in pairs]
    return [examples, *arrays], first, [start + i for i in first]


RULES: dict[Kind, Callable[[BatchedCall], Array]] = {
    Kind.ELEMENTWISE: _elementwise,
    **dict.fromkeys([Kind.IDENTITY, Kind.CHECK], lambda call: call.run(*call.repeated())),
    **dict.fromkeys([Kind.REDUCTION, Kind.ALONG_AXIS, Kind.JOIN], _along_axes),
    Kind.LAYOUT: _layout,
    Kind.INDEX: _index,
    Kind.SCATTER: lambda call: _scatter_parts(call) if "keys" in call.params else _index(call),
    Kind.PRODUCT: lambda call: _einsum(call) if "subscripts" in call.params else _matmul(call),
    Kind.MATRIX: _matrix,
}
