"""All the slopes of a function: one sweep, on a batch of directions that pick one entry each."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import Array, GraphError, Kind, Node, Primitive, in_order, tick
from ..core.arrays import all_finite, read_only, to_device_of
from ..core.containers import rebuild
from ..core.foreign import refuse_if_apart
from ..core.primitives import Variadic
from ..core.tracing import TRACES, Trace
from .batching import View, as_batches, batched
from .derivatives import push_by_pulling
from .forward import has_linear_rules, push
from .recording import Argnums, Function, RecordedCall, with_care_if_needed

CHUNK = 1 << 16  # entries that one batched value may always have: they fit in the cache
WRITTEN_OUT = 1 << 23  # entries of all batched values, up to which mg.compile sees each step

LinearMap = Callable[[list[Array], View], list[Array]]
"""From a batch of directions for each source, a batch of slopes for each target."""


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make the function that gives every slope of f, with shape result.shape + argument.shape.

    It sweeps forward if the arguments have no more entries than the result, and else backward.

    >>> mg.jacobian(lambda x: x * x[0])([2.0, 3.0])
    array([[4., 0.],
           [3., 2.]])
    """

    @functools.wraps(f, updated=())
    def slopes(*args: Any, **keywords: Any) -> Any:
        call = RecordedCall(f, argnums, args, keywords, has_aux)
        return (_blocks(call), call.aux()) if has_aux else _blocks(call)

    return slopes


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Make the function that gives f's second derivatives.

    >>> mg.hessian(lambda x: x[0] ** 2 * x[1])([1.0, 3.0])
    array([[6., 2.],
           [2., 0.]])
    """

    @functools.wraps(f, updated=())
    def curvatures(*args: Any, **keywords: Any) -> Any:
        call = RecordedCall(jacobian(f, argnums), argnums, args, keywords)
        result = _blocks(call)
        call.report_inner()
        return result

    return curvatures


def _count(nodes: Sequence[Node]) -> int:
    return sum(node.size for node in nodes)


def _spans(nodes: Sequence[Node]) -> list[slice]:
    ends = itertools.accumulate((node.size for node in nodes), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _blocks(call: RecordedCall) -> Any:
    """The slopes of each output with respect to each input, in their containers."""
    for output in call.outputs:
        refuse_if_apart(output)
    if len(call.outputs) == 1 == call.outputs[0].size:  # just a gradient
        (y,) = call.outputs
        grads = call.pull([np.ones(y.shape) if y.shape else 1.0])
        rows = [[g.reshape(y.shape + g.shape) if y.shape else g for g in grads]]
    else:
        matrix = _Jacobian(call).matrix()
        rows = [
            [
                _block(matrix, y, x, (i, j))
                for x, j in zip(call.inputs, _spans(call.inputs), strict=True)
            ]
            for y, i in zip(call.outputs, _spans(call.outputs), strict=True)
        ]
    return rebuild(call.result, map(call.like_arguments, rows))


def _block(matrix: Array, y: Node, x: Node, where: tuple[slice, slice]) -> Array:
    block = matrix if matrix.shape == (y.size, x.size) else matrix[where]
    block = block.reshape(y.shape + x.shape)
    block = block if block.dtype == x.dtype else block.astype(x.dtype)
    return block[()] if isinstance(block, np.ndarray) else block


class _Jacobian:
    """The whole matrix of one call. Each direction gives a column of it or, backward, a row."""

    def __init__(self, call: RecordedCall) -> None:
        self.call = call
        self.custom = [x for x in call.sweep.on_path if x.op and x.op.kind is Kind.CUSTOM]
        is_tall = _count(call.inputs) <= _count(call.outputs)
        self.forward = is_tall and all(map(has_linear_rules, self.custom))
        ends = call.inputs, call.outputs
        self.sources, self.targets = ends if self.forward else ends[::-1]
        self.count = _count(self.sources)
        self.sizes = [node.size for node in call.sweep.on_path]

    def matrix(self) -> Array:
        """A row for each entry of the outputs, and a column for each entry of the inputs."""
        if not self.count:
            like = self.call.sweep.view([*self.sources, *self.targets][0])
            return np.zeros_like(like, shape=(_count(self.call.outputs), _count(self.call.inputs)))
        try:
            slopes = with_care_if_needed(self._attempt, self._explain)
        except (TypeError, ValueError, AttributeError, GraphError):
            if self.call.symbolic or not self.custom:
                raise
            return self._row_by_row()  # a user's rule that works on arrays only
        return slopes.T if self.forward else slopes

    def _one_sweep(self, directions: Sequence[Any]) -> list[Array]:
        call = self.call
        return push_by_pulling(call, directions) if self.forward else call.pull(directions)

    def _attempt(self, careful: bool) -> tuple[Array, list[Array]]:
        call = self.call
        if self.forward and careful and not call.symbolic:  # often a constant 0 is all it is
            from ..nonfinite.constants import ConstantEntries

            varies = ConstantEntries(call.outputs, call.inputs, call.sweep.view).varies
            masked = functools.partial(push, call.sweep, call.outputs, varies=varies)
            if varies and all_finite(slopes := self._in_chunks(masked, call.sweep.view)):
                return slopes, [slopes, *call.outputs]
        if self.forward and not careful:
            linear: LinearMap = functools.partial(push, call.sweep, call.outputs)
        else:
            linear = self._recorded(careful)
        if not call.symbolic:
            slopes = self._in_chunks(linear, call.sweep.view)
        elif self.count * sum(self.sizes) <= WRITTEN_OUT or _may_be_differentiated(call):
            slopes = self._slopes(linear, call.sweep.view, 0, self.count)
        else:
            slopes = self._as_one_node(linear)
        return slopes, [slopes, *call.outputs]

    def _recorded(self, careful: bool) -> LinearMap:
        """Record a sweep for one direction, to be run on batches."""
        started = tick()
        examples = [Node(read_only(np.ones_like(node.raw))) for node in self.sources]
        with Trace(set(examples), mapping=True, checked=False, careful=careful).running():
            ends = self._one_sweep(examples)
        order = in_order(ends, started)

        def linear(directions: list[Array], view: View) -> list[Array]:
            found = batched(order, dict(zip(examples, directions, strict=True)), ends, view)
            return as_batches(ends, found, view, directions[0].shape[0])

        return linear

    def _directions(self, nodes: Sequence[Node], start: int, stop: int) -> list[Array]:
        """Some rows of the identity matrix, cut into a batch for each node."""
        eyes = (
            np.eye(stop - start, x.size, start - span.start, x.dtype).reshape(
                stop - start, *x.shape
            )
            for x, span in zip(nodes, _spans(nodes), strict=True)
        )
        return [read_only(to_device_of(eye, x.raw)) for eye, x in zip(eyes, nodes, strict=True)]

    def _slopes(self, linear: LinearMap, view: View, start: int, stop: int) -> Array:
        directions = self._directions(self.sources, start, stop)
        if isinstance(view(self.sources[0]), Node):
            directions = list(map(Node, directions))
        pairs = zip(linear(directions, view), self.targets, strict=True)
        flat = [slope.reshape((stop - start, node.size)) for slope, node in pairs]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=1)

    def _in_chunks(self, linear: LinearMap, view: View) -> Array:
        """Take few enough directions at once that memory stays near the graph's own."""
        widest = max(*self.sizes, _count(self.targets), 1)
        step = max(max(CHUNK, _count(self.call.order) // 2) // widest, 1)
        slopes = None
        for start in range(0, self.count, step):
            stop = min(start + step, self.count)
            chunk = self._slopes(linear, view, start, stop)
            if slopes is None:
                slopes = np.empty_like(chunk, order="C", shape=(self.count, chunk.shape[1]))
            slopes[start:stop] = chunk
        return slopes

    def _as_one_node(self, linear: LinearMap) -> Node:
        """Give the compiler the loop over chunks as one op, on the nodes that the sweep reads."""
        read: dict[Node, Array] = {}
        self._slopes(linear, lambda node: read.setdefault(node, node.raw), 0, 1)

        def forward(*values: Array) -> Array:
            return self._in_chunks(linear, dict(zip(read, values, strict=True)).__getitem__)

        return Primitive("jacobian_in_chunks", forward, Variadic(None), Kind.OTHER)(*read)

    def _explain(self, values: list[Array]) -> None:
        """Sweep once more for the first direction that meets an inf or a NaN, and let it warn."""
        spoiled = ~np.isfinite(values[0]).all(axis=1)
        if not self.forward:
            spoiled |= ~np.isfinite(np.concatenate([np.ravel(y) for y in values[1:]]))
        first = int(spoiled.argmax())
        self._one_sweep([batch[0] for batch in self._directions(self.sources, first, first + 1)])

    def _row_by_row(self) -> Array:
        outputs, rows = self.call.outputs, []
        for k in range(_count(outputs)):
            grads = self.call.pull([batch[0] for batch in self._directions(outputs, k, k + 1)])
            rows.append(np.concatenate([np.ravel(grad) for grad in grads]))
        return np.stack(rows)


def _may_be_differentiated(call: RecordedCall) -> bool:
    """Whether every step must stay in the graph, for a later sweep."""
    only_replayed = TRACES.get() and all(trace.is_replayed for trace in TRACES.get())
    return not only_replayed or any(node.is_variable for node in in_order(call.outputs))
