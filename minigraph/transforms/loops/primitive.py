"""The loop as one primitive. Its rule is a loop in the other direction, and so has a rule too.

With c' = f(c, x, w), the gradient λ of the carry goes back by λ = λ' ∂f/∂c, one step at a time.
Once every λ is known, the gradients of x and w need no loop: they are one sweep over all the steps.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Array, GraphError, Kind, Node, Primitive, Sweep, in_order, tick
from ...core.arrays import is_sparse, raw_of, read_only
from ...core.checks import while_rules_run
from ...core.textbook import rearranged
from ...core.tracing import GROUP, TRACES, Trace, leads_to
from ...nonfinite import CarefulSweep
from ...ops import BUILT_IN, where
from ...ops.elementwise import argument
from ..batching import RULES, BatchedCall, as_batches, batched, view_for
from ..recording import added_up
from .body import Body
from .recurrence import Recurrence, first_of, may_get_gradient, stand_in

AS_NODES = view_for(symbolic=True)


@while_rules_run
def recorded(loop: Recurrence, as_traced: bool = False) -> list[Node]:
    """The last carries and the stacked ys, from one node for each type among them."""
    finals, stacks = dict[Node, Node](), dict[Node, Node]()
    dtypes = {x.dtype for x in (*loop.init, *loop.ys)}
    for dtype in sorted(dtypes, key=lambda x: (x.kind != "f", x.name)):
        carries, ys = ([x for x in nodes if x.dtype == dtype] for nodes in (loop.init, loop.ys))
        body, inputs = Body.of(part := loop.pruned(carries, ys), dtype)
        if dtype.kind == "f" and any(map(may_get_gradient, inputs)):  # the rule reads each carry
            body, inputs = Body.of(part := loop.pruned(carries, ys + carries), dtype)
        op, ends = Loop(body, as_traced), [*part.init, *part.ys]
        opens = as_traced and not (finals or stacks)  # a picture opens the first, which has floats
        node = rearranged(_first_step_apart, op, *inputs) if opens else op(*inputs)
        for k, result in body.unpacked(node).items():
            (finals if k < body.carries else stacks)[ends[k]] = result
    return [*(finals[c] for c in loop.init), *(stacks[y] for y in loop.ys)]


@while_rules_run
def hoisted(loop: Recurrence) -> list[Node]:
    """The same, with only what must go step by step in the loop. The rest runs on a batch."""
    before, stacked, after = loop.split()
    xs = batched(before, loop.xs, {*loop.xs, *before}, AS_NODES)
    results, count = recorded(replace(loop, xs=xs, ys=stacked)), len(loop.init)
    found = batched(after, xs | dict(zip(stacked, results[count:], strict=True)), loop.ys, AS_NODES)
    return results[:count] + as_batches(loop.ys, found, AS_NODES, loop.length)


class Loop(Primitive):
    """A loop on its first carries, its sequences and its invariants.

    One that is `as_traced` keeps the user's whole step, for pictures and diagnoses, and takes
    out what it can each time that it runs.
    """

    def __init__(self, body: Body, as_traced: bool = False, name: str = "scan") -> None:
        def forward(*values: Array) -> Array:
            return body.packed(hoisted(body.recurrence(list(map(Node, values))))).raw

        def rule(i: int, upstream: Array, out: Array, *inputs: Array) -> Array:
            return _pulled(body, [i], upstream, out, inputs)[0]

        has_slope = (x.dtype.kind == "f" and not is_sparse(x.raw) for x in body.arguments)
        rules = tuple(functools.partial(rule, i) if ok else None for i, ok in enumerate(has_slope))
        super().__init__(name, forward if as_traced else body.run, rules, Kind.LOOP)
        self.body = body

    def __call__(self, *inputs: Any, **params: Any) -> Node:
        """Record the loop. For `mg.compile`, the first step's values stand for those of all."""
        body, live = self.body, {x for t in TRACES.get() if t.skips_loops for x in t.inputs}
        if not (live and any(leads_to(x, live.__contains__, by_any_edge=True) for x in inputs)):
            return super().__call__(*inputs)
        results = {k: np.broadcast_to(body.outputs[k], shape) for k, shape in body.shapes.items()}
        return Node(body.packed(results).raw, self, inputs)

    def parts(self, sweep: Sweep, node: Node, upstream: Array) -> Iterator[tuple[int, Array]]:
        """All that a sweep needs of this op's rules, from one loop.

        A careful sweep gives and gets one more axis, of length 2: the gradient, and its mask.
        """
        out, *inputs = map(sweep.view, (node, *node.inputs))
        if wanted := [i for i, x in enumerate(node.inputs) if x in sweep.on_path and self.rules[i]]:
            yield from zip(wanted, _pulled(self.body, wanted, upstream, out, inputs), strict=True)

    def written_out(self, node: Node) -> Node:
        """One of this op's nodes as a plain loop gives it. Each step's number is in a group."""
        return self.body.written_out(node.inputs, node.group)


def has_users_op(node: Node) -> bool:
    """Whether a node's op is a user's own, or a loop with such an op in it."""
    if isinstance(node.op, Loop):
        return any(map(has_users_op, node.op.body.steps))
    return node.op is not None and node.op.kind is Kind.CUSTOM


def _node(value: Array) -> Node:
    return value if isinstance(value, Node) else Node(read_only(value))


# The derivative rule


def _pulled(body: Body, wanted: list[int], upstream: Array, out: Array, values: Any) -> list[Array]:
    """The gradients of the `wanted` inputs."""
    symbolic, careful = isinstance(out, Node), upstream.ndim > 1
    inputs = [argument(_node(x)) if i in wanted else _node(x) for i, x in enumerate(values)]
    sources, started = [inputs[i] for i in wanted], tick()
    try:
        firsts, seeds, started = _adjoint(body, inputs, wanted, upstream, _node(out))
    except (TypeError, ValueError, AttributeError, GraphError):
        if symbolic or not any(map(has_users_op, body.steps)):
            raise
        # A user's rule works on arrays only, so it cannot be traced.
        firsts, seeds = {}, [(body.written_out(inputs, None), _node(upstream))]
    parts = _swept(sources, seeds, started, symbolic, careful)
    parts = [firsts.get(i, part) for i, part in zip(wanted, parts, strict=True)]
    return parts if symbolic else [read_only(raw_of(part)) for part in parts]


@while_rules_run
def _adjoint(body: Body, inputs: list[Node], wanted: list[int], upstream: Array, out: Node) -> Any:
    """Run the loop for λ. Give its last values, by input, and seeds for the sweep over all steps.

    That sweep goes back through the nodes that were born after the time which is also given.
    """
    loop, careful = body.recurrence(inputs), upstream.ndim > 1
    arguments = [*loop.init, *loop.xs, *body.parted(inputs)[2]]
    given, outputs, steps = _upstreams(body, upstream), loop.outputs(), loop.steps()
    history, started = _history(body, loop, out), tick()
    stacks = batched(steps, history | loop.xs, {*arguments, *steps}, AS_NODES)

    sources, through = {arguments[i] for i in wanted}, {*steps, *loop.init}
    floats = ((k, c) for k, c in enumerate(loop.init) if c.dtype.kind == "f")
    active = {k: c for k, c in floats if not sources.isdisjoint(loop.behind([c], through))}
    lasts = [given[k] if k in given else _zeros(c, careful) for k, c in active.items()]
    init = {stand_in(g.raw): g for g in lasts}
    of_ys = [k for k in given if k >= body.carries]
    xs = {first_of(given[k], not loop.reverse): given[k] for k in of_ys}
    ends = [outputs[k] for k in (*active, *of_ys)]
    with Trace({*stacks, *init, *xs}, mapping=True, name="mg.scan").running():
        seeds = list(zip(ends, [*init, *xs], strict=True))
        earlier = _swept(list(active.values()), seeds, loop.started(), True, careful)
    update = dict(zip(init, earlier, strict=True))
    results = hoisted(Recurrence(init, update, stacks | xs, [*init], loop.length, not loop.reverse))

    ends = as_batches(ends, stacks, AS_NODES, loop.length)
    seeds = list(zip(ends, [*results[len(init) :], *xs.values()], strict=True))
    return dict(zip(active, results, strict=False)), seeds, started


def _upstreams(body: Body, flat: Array) -> dict[int, Node]:
    """The gradient of each result that has one. Zeros would cost an addition in each step."""
    if not isinstance(flat, Node):
        return {k: _node(g) for k, g in body.unpacked(flat).items() if g.any()}
    keys, spans = [key[0] for key in flat.params.get("keys", ())], body.spans
    if flat.op is not BUILT_IN["scatter_parts"] or any(key not in spans.values() for key in keys):
        return body.unpacked(flat)
    parts = [(k, flat.inputs[i]) for k in spans for i, key in enumerate(keys) if key == spans[k]]
    return added_up((k, g.reshape(body.shapes[k])) for k, g in parts)


def _history(body: Body, loop: Recurrence, out: Node) -> dict[Node, Node]:
    """Each carry before each step. One that the loop did not keep is computed again."""
    kept = {loop.outputs()[k]: x for k, x in body.unpacked(out).items() if k >= body.carries}
    if missing := [c for c in loop.init if c not in kept]:
        kept |= zip(missing, hoisted(loop.pruned([], missing))[-len(missing) :], strict=True)
    return {c: kept[c] for c in loop.init}


def _zeros(like: Array, careful: bool) -> Array:
    return np.zeros_like(like, shape=like.shape + (2,) * careful)


def _swept(sources: list[Node], seeds: Any, since: int, symbolic: bool, careful: bool) -> Any:
    """Each source's gradient, from (node, gradient) pairs. With care, its mask is beside it."""
    view = view_for(symbolic)
    totals = added_up((y, view(g)) for y, g in seeds)
    order = in_order([*totals, *sources], since)
    if careful:
        sweep = CarefulSweep(order, sources, symbolic)
        used = {y: g[..., 1] != 0 for y, g in totals.items()}
        found = sweep.run({y: g[..., 0] for y, g in totals.items()}, used=used)
        found = {x: np.stack([g, read_only(sweep.used[x]) != 0], -1) for x, g in found.items()}
    else:
        found = Sweep(order, sources, symbolic).run(totals)
    return [found[x] if x in found else _zeros(view(x), careful) for x in sources]


# The loop for a batch, and for a picture


def _on_batches(call: BatchedCall) -> Array:
    """One loop for the whole batch. Its carries and sequences are all batches."""
    body, values = call.op.body, list(map(_node, call.values))
    init, xs, _ = body.parted([*map(_node, call.repeated(body.carries + body.sequences))])
    mapped = [True] * len(init + xs) + body.parted(call.mapped)[2]

    def applied(arguments: list[Node]) -> list[Node]:
        given = dict(zip(body.arguments, arguments, strict=True))
        batches = {x: given[x] for x, is_mapped in zip(given, mapped, strict=True) if is_mapped}
        found = batched(body.steps, batches, body.outputs, given.__getitem__)
        return as_batches(body.outputs, found, given.__getitem__, call.size)

    inputs = [*init, *(x.swapaxes(0, 1) for x in xs), *body.parted(values)[2]]
    results = hoisted(body.recurrence(inputs, applied))
    results[body.carries :] = [ys.swapaxes(0, 1) for ys in results[body.carries :]]
    flat = body.packed(results, (call.size,))
    return flat if isinstance(call.first, Node) else flat.raw


RULES[Kind.LOOP] = _on_batches


def _first_step_apart(*inputs: Node) -> Node:
    """What a picture shows of an opened loop: the first step, and a loop that goes on from it."""
    call: Any = GROUP.get()
    body: Body = call.textbook.result().op.body
    (init, xs, invariants), start = body.parted(inputs), body.times()[0]
    first = body.applied([*init, *(x[start] for x in xs), *invariants])
    loop = body.recurrence([*first[: body.carries], *xs, *invariants])
    flags = Node(np.arange(body.length) == start).named("is first")
    is_first, taken = stand_in(np.True_), [*loop.init, *first[body.carries :]]
    outputs = (where(is_first, *pair) for pair in zip(taken, loop.outputs(), strict=True))
    update = {c: next(outputs) for c in loop.init}
    loop = replace(loop, update=update, xs=loop.xs | {is_first: flags}, ys=[*outputs])
    rest, given = Body.of(loop, body.dtype)
    return Loop(rest, name=f"{body.length - 1} more steps")(*given)
