"""Forward mode: carry a tangent from the inputs to the outputs, along with the values.

No op has a rule for it. An elementwise rule only scales, so it works in either direction. A
linear op is its own derivative. Any other rule is linear in the upstream, and is transposed.
"""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from ..core import Array, Kind, Node, Sweep, in_order, tick
from ..core.arrays import read_only, to_device_of
from ..core.checks import while_rules_run
from ..core.graph import rewrite
from ..core.kinds import MOVES_ENTRIES
from ..ops import BUILT_IN
from .batching import BatchedCall, View, aligned, vectorized
from .recording import added_up

LINEAR_SUMS = (BUILT_IN["sum"], BUILT_IN["cumsum"])
LARGE = 256  # entries from which a node's arithmetic costs more than the calls
Tangents = dict[int, Array]  # by the number of the input


@while_rules_run
def push(sweep: Sweep, outputs: Sequence[Node], tangents: list[Array], view: View) -> list[Array]:
    """The outputs' tangents, from those of the sweep's sources. All may be batches."""
    lead = tangents[0].shape[: tangents[0].ndim - sweep.sources[0].ndim] if tangents else ()
    known, needed = dict(zip(sweep.sources, tangents, strict=True)), set(outputs)
    for node in reversed(sweep.order):
        needed.update(_moving(node, sweep).values() if node in needed and node not in known else ())
    # A chain of elementwise ops passes a batch on as it is, and keeps here what is to scale it.
    # It then works on slopes that have no batch axis, and touches the batch only at its end.
    slopes: dict[Node, Array] = {}

    def whole(x: Node, batch: Array) -> Array:
        batch = aligned(batch, x.ndim) * slopes[x] if x in slopes else batch
        batch = batch if batch.dtype == x.dtype else batch.astype(x.dtype)
        return batch if batch.shape == lead + x.shape else np.broadcast_to(batch, lead + x.shape)

    def step(node: Node, given: list[Array]) -> Array:
        moving, kind = _moving(node, sweep), node.op and node.op.kind
        has_one_batch = lead and len({id(given[i]) for i in moving}) == 1
        if has_one_batch and kind is Kind.ELEMENTWISE and node.size >= LARGE:
            one = view(Node(node.dtype.type(1)))
            slopes[node] = _tangent(node, {i: slopes.get(x, one) for i, x in moving.items()}, view)
            return given[min(moving)]
        return _tangent(node, {i: whole(x, given[i]) for i, x in moving.items()}, view, lead)

    steps = (x for x in sweep.order if x in needed and x in sweep.on_path and x not in known)
    found = rewrite(steps, step, known, keep=set(outputs))
    return [whole(y, found[y] if y in found else np.zeros_like(view(y))) for y in outputs]


def _moving(node: Node, sweep: Sweep) -> dict[int, Node]:
    """The inputs that pass a tangent on to a node, by their numbers."""
    inputs = enumerate(node.inputs)
    return {i: x for i, x in inputs if x in sweep.on_path and node.passes_gradient_to(i)}


def _tangent(node: Node, tangents: Tangents, view: View, lead: tuple[int, ...] = ()) -> Array:
    op, values = node.op, [view(source) for source in node.inputs]
    assert op is not None

    def run(replaced: Tangents) -> Array:
        given = [replaced.get(i, value) for i, value in enumerate(values)]
        if lead:
            mapped = [i in tangents and i in replaced for i in range(len(given))]
            return BatchedCall(node, given, mapped).result()
        return op.within_rule(*given, **node.params)

    if op.kind is Kind.ELEMENTWISE:
        terms = [
            op.rules[i](aligned(t, node.ndim) if lead else t, view(node), *values, **node.params)
            for i, t in tangents.items()
        ]
    elif op.kind is Kind.PRODUCT:
        terms = [run({i: tangent}) for i, tangent in tangents.items()]
    elif op.kind in MOVES_ENTRIES or op in LINEAR_SUMS:
        fixed = (i for i in range(len(values)) if i not in tangents and op.rules[i])
        terms = [run({i: np.zeros_like(values[i]) for i in fixed} | tangents)]
    else:
        terms = [_transposed(node, tangents, view, lead)]
    return read_only(functools.reduce(operator.add, terms))


def has_linear_rules(node: Node) -> bool:
    """Whether a user's rules can be transposed. One that clips the gradient cannot."""
    upstream, values = any_upstream(node).raw, [x.raw for x in node.inputs]

    def slope(i: int, k: float) -> Array:
        assert node.op is not None
        return node.op.apply_rule(i, read_only(k * upstream), node.raw, values, node.params) / k

    floats = (i for i, x in enumerate(values) if node.passes_gradient_to(i) and x.dtype.kind == "f")
    pairs = ((slope(i, 2.0**-12), slope(i, -(2.0**12))) for i in floats)
    return all(np.allclose(small, large, atol=0, equal_nan=True) for small, large in pairs)


def any_upstream(node: Node) -> Node:
    """A stand-in for a node's upstream. An even one would hide the kink where eigenvalues tie."""
    uneven = np.linspace(1, 2, node.size, dtype=node.dtype).reshape(node.shape)
    return Node(read_only(to_device_of(uneven, node.raw)))


def _transposed(node: Node, tangents: Tangents, view: View, lead: tuple[int, ...]) -> Array:
    """Record the node's rules on a stand-in for the upstream, and sweep back to that."""
    symbolic, started, upstream = isinstance(view(node), Node), tick(), any_upstream(node)
    step = Sweep([], [node.inputs[i] for i in tangents], symbolic=True)
    parts = [part for _, part in step.parts(node, upstream)]
    sweep = Sweep(in_order(parts, started), [upstream], symbolic or bool(lead))

    def pull(directions: list[Array]) -> list[Array]:
        found = sweep.run(added_up(zip(parts, directions, strict=True)))
        return [found[upstream] if upstream in found else np.zeros_like(sweep.view(node))]

    given = list(tangents.values())
    return (vectorized(pull, parts)(given, view) if lead else pull(given))[0]
