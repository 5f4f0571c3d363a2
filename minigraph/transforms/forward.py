"""Forward mode: carry a tangent from the inputs to the outputs, along with the values.

No op has a rule for it. An elementwise rule only scales, so it works in either direction. A
linear op is its own derivative. Any other rule is linear in the upstream, and is transposed.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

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
    known = {x: _Scaled(tangent) for x, tangent in zip(sweep.sources, tangents, strict=True)}
    moving: dict[Node, list[int]] = {}  # each node that needs a tangent, and its inputs with one
    needed = set(outputs)
    for node in reversed(sweep.order):
        if node in needed and node in sweep.on_path and node not in known:
            with_tangents = (i for i, source in enumerate(node.inputs) if source in sweep.on_path)
            moving[node] = list(filter(node.passes_gradient_to, with_tangents))
            needed.update(node.inputs[i] for i in moving[node])

    def step(node: Node, given: list[Any]) -> _Scaled:
        parts: dict[int, _Scaled] = {i: given[i] for i in moving[node]}
        batch, *others = (part.batch for part in parts.values())
        is_chain = node.op and node.op.kind is Kind.ELEMENTWISE and all(x is batch for x in others)
        if lead and is_chain and node.size >= LARGE:
            one = view(Node(node.dtype.type(1)))
            slopes = {i: one if x.slope is None else x.slope for i, x in parts.items()}
            return _Scaled(batch, _tangent(node, slopes, view, ()))
        whole = {i: part.whole(node.inputs[i], lead) for i, part in parts.items()}
        return _Scaled(_fitted(_tangent(node, whole, view, lead), node, lead))

    found = rewrite(reversed(moving), step, known, keep=set(outputs))
    found |= {y: _Scaled(np.zeros_like(view(y))) for y in outputs if y not in found}
    return [_fitted(found[y].whole(y, lead), y, lead) for y in outputs]


class _Scaled(NamedTuple):
    """A batch of tangents as an earlier batch, times any slope that has no batch axis.

    A chain of elementwise ops then works on the small slope, and touches the batch only at its end.
    """

    batch: Array
    slope: Array = None

    def whole(self, node: Node, lead: tuple[int, ...]) -> Array:
        """The tangent of `node`, multiplied out."""
        if self.slope is None:
            return self.batch
        return _fitted(aligned(self.batch, node.ndim) * self.slope, node, lead)


def _fitted(tangent: Array, node: Node, lead: tuple[int, ...]) -> Array:
    tangent = tangent if tangent.dtype == node.dtype else tangent.astype(node.dtype)
    shape = lead + node.shape
    return tangent if tangent.shape == shape else np.broadcast_to(tangent, shape)


def _tangent(node: Node, tangents: Tangents, view: View, lead: tuple[int, ...]) -> Array:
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
    assert node.op is not None
    upstream, values, factor = any_upstream(node).raw, [x.raw for x in node.inputs], -(2.0**12)
    for i, source in enumerate(node.inputs):
        if node.passes_gradient_to(i) and source.dtype.kind == "f":
            small, large = (
                node.op.apply_rule(i, read_only(g), node.raw, values, node.params)
                for g in (-upstream / factor, upstream * factor)
            )
            if not np.allclose(small, -large / factor**2, atol=0, equal_nan=True):
                return False
    return True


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
