"""Forward mode: carry a tangent from the inputs to the outputs, along with the values.

No op has a rule for it. An elementwise rule only scales, so it works in either direction. A
linear op is its own derivative. Any other rule is linear in the upstream, and is transposed.
"""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from ..core import Array, Gradients, Kind, Node, Sweep, as_node, in_order, tick
from ..core.arrays import fit_to_input, sealed
from ..core.kinds import MOVES_ENTRIES
from ..core.tracing import Trace
from ..graph import rewrite
from ..ops import BUILT_IN
from .batching import BatchedCall, View, aligned, batched

LINEAR_SUMS = (BUILT_IN["sum"], BUILT_IN["cumsum"])
Tangents = dict[int, Array]  # by the number of the input


def push(
    sweep: Sweep, outputs: Sequence[Node], tangents: Sequence[Array], view: View
) -> list[Array]:
    """The outputs' tangents, from those of the sweep's sources. All may be batches."""
    lead = tangents[0].shape[: tangents[0].ndim - sweep.sources[0].ndim] if tangents else ()
    known = dict(zip(sweep.sources, tangents, strict=True))
    moving: dict[Node, list[int]] = {}  # each node that needs a tangent, and its inputs with one
    needed = set(outputs)
    for node in reversed(sweep.order):
        if node in needed and node in sweep.on_path and node not in known:
            with_tangents = (i for i, source in enumerate(node.inputs) if source in sweep.on_path)
            moving[node] = list(filter(node.passes_gradient_to, with_tangents))
            needed.update(node.inputs[i] for i in moving[node])

    def step(node: Node, given: list[Array]) -> Array:
        tangent = _tangent(node, {i: given[i] for i in moving[node]}, view, lead)
        tangent = tangent if tangent.dtype == node.dtype else tangent.astype(node.dtype)
        return _stretched(tangent, lead + node.shape)

    found = rewrite(reversed(moving), step, known, keep=set(outputs))
    return [
        found[y] if y in found else _stretched(np.zeros_like(view(y)), lead + y.shape)
        for y in outputs
    ]


def _stretched(x: Array, shape: tuple[int, ...]) -> Array:
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _tangent(node: Node, tangents: Tangents, view: View, lead: tuple[int, ...]) -> Array:
    op, values = node.op, [view(source) for source in node.inputs]
    assert op is not None

    def run(replaced: Tangents) -> Array:
        given = [replaced.get(i, value) for i, value in enumerate(values)]
        if lead:
            return BatchedCall(
                node, given, [i in tangents and i in replaced for i in range(len(given))]
            ).result()
        return op.within_rule(*given, **node.params)

    if op.kind is Kind.ELEMENTWISE:
        out = view(node)
        terms = [
            op.rules[i](aligned(t, node.ndim) if lead else t, out, *values, **node.params)
            for i, t in tangents.items()
        ]
    elif op.kind is Kind.PRODUCT:
        terms = [run({i: tangent}) for i, tangent in tangents.items()]
    elif op.kind in MOVES_ENTRIES or op in LINEAR_SUMS:
        fixed = (i for i in range(len(values)) if i not in tangents and op.rules[i])
        terms = [run({i: np.zeros_like(values[i]) for i in fixed} | tangents)]
    else:
        terms = [_transposed(node, tangents, [view(node), *values], lead)]
    return sealed(functools.reduce(operator.add, terms))


def _transposed(
    node: Node, tangents: Tangents, values: list[Array], lead: tuple[int, ...]
) -> Array:
    """Record the node's rules on a stand-in for the upstream, and sweep back to that."""
    assert node.op is not None
    symbolic, started = isinstance(values[0], Node), tick()
    out, *inputs = (x if isinstance(x, Node) else Node(x) for x in values)
    upstream = Node(sealed(np.ones_like(node.raw)))
    examples = {i: Node(sealed(np.ones_like(node.inputs[i].raw))) for i in tangents}
    seeds: Gradients = {}
    with Trace({upstream}, mapping=True, checked=False).running():  # it may hold any numbers
        for i, tangent in tangents.items():
            part = as_node(
                fit_to_input(node.op.apply_rule(i, upstream, out, inputs, node.params), inputs[i])
            )
            seed = examples[i] if lead else tangent
            seeds[part] = seeds[part] + seed if part in seeds else seed
    found = Sweep(in_order(seeds, started), [upstream], symbolic or bool(lead)).run(seeds)
    if upstream not in found:
        return np.zeros_like(values[0])
    if not lead:
        return found[upstream]
    batches = {examples[i]: tangent for i, tangent in tangents.items()}
    end, view = found[upstream], (lambda x: x) if symbolic else operator.attrgetter("raw")
    return batched(in_order([end], started), batches, [end], view)[end]
