"""The two walks over a graph: values forward, gradients backward. Neither recurses."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy import float64

from .arrays import Array, all_finite, as_float, fit_to_input, private_copy, sealed, to_device_of
from .errors import GraphError, NonFiniteWarning

if TYPE_CHECKING:
    from .node import Node

Gradients: TypeAlias = "dict[Node, Array]"

tick = itertools.count(1).__next__
"""The clock that stamps each node when it is made, and whenever its value changes."""


def in_order(outputs: Iterable[Node], since: int = 0) -> list[Node]:
    """All nodes that the outputs depend on. Inputs are older, so age is a topological order.

    The walk does not look behind a node that was made before the time `since`.
    """
    nodes = list(dict.fromkeys(outputs))
    seen = set(nodes)
    for node in nodes:  # the list grows as we go
        for source in node.inputs if node.op and node.born > since else ():
            if source not in seen:
                seen.add(source)
                nodes.append(source)
    nodes.sort(key=attrgetter("born"))
    return nodes


def forward(output: Node) -> None:
    """Compute again each node that is older than the value of one of its inputs."""
    for node in in_order([output]):
        if node.op and any(source.changed > node.changed for source in node.inputs):
            value = node.op.compute([source.raw for source in node.inputs], node.params)
            if value.shape != node.shape:
                raise GraphError(
                    f"{node.label} had shape {node.shape} and would now have {value.shape}; "
                    "later nodes recorded the old one, so build the graph again"
                )
            node.raw, node.raw_grad, node.changed = value, None, tick()


def refuse_stale(order: list[Node]) -> None:
    """Raise if a leaf was assigned after a node was computed from it."""
    latest = max([node.changed for node in order if node.changed != node.born], default=0)
    for node in order:
        if node.born > latest:  # the rest was built after the last change
            break
        for source in node.inputs:
            if source.changed > node.changed:
                leaves = (leaf for leaf in in_order([source]) if leaf.op is None)
                raise GraphError(
                    f"{max(leaves, key=attrgetter('changed')).label} was assigned after this "
                    "graph was computed: call forward() on the output, or build it again"
                )


def _on_path(order: list[Node], sources: list[Node]) -> set[Node]:
    """The nodes whose gradient can reach a source. No rule needs to run for any other."""
    on_path = set(sources)
    for node in order:
        if node.op is None or on_path.isdisjoint(node.inputs):
            continue
        if node.op.has_all_rules and type(node.raw) is float64:  # the quick, common case
            on_path.add(node)
            continue
        for i, source in enumerate(node.inputs):
            if source in on_path and node.passes_gradient_to(i):
                on_path.add(node)
                break
    return on_path


class Sweep:
    """The chain rule, from some outputs back to some `sources`.

    A `symbolic` sweep hands the rules nodes in place of arrays. Its gradients are then graphs
    themselves, which can be differentiated again or compiled.
    """

    def __init__(self, order: list[Node], sources: Iterable[Node], symbolic: bool = False) -> None:
        refuse_stale(order)
        self.order, self.sources, self.symbolic = order, list(sources), symbolic
        self.view: Callable[[Node], Array] = (lambda n: n) if symbolic else attrgetter("raw")
        self.on_path = _on_path(order, self.sources)

    @np.errstate(all="ignore")
    def run(self, seeds: Gradients, keep_all: bool = False) -> Gradients:
        """From the outputs' gradients, find those of the sources, or of every node on the way."""
        on_path, symbolic, sources = self.on_path, self.symbolic, set(self.sources)
        grads = {node: seed for node, seed in seeds.items() if node in on_path}
        pools: dict[Node, list[tuple[Array, Node]]] = {}
        for node in reversed(self.order):  # every use of a node comes before the node itself
            if pools and node in pools:
                grads[node] = _with_pooled(grads.get(node), self.view(node), pools.pop(node))
            if (upstream := grads.get(node)) is None:
                continue
            if type(upstream) is not float64:  # read-only, so no rule edits what another will read
                upstream = grads[node] = sealed(upstream)
            if not keep_all and node not in sources:
                del grads[node]
            if (op := node.op) is None:
                continue
            inputs = node.inputs
            if op.pooled_rule and len(inputs) == 1:
                pools.setdefault(inputs[0], []).append((upstream, node))
                continue
            args = [upstream, node if symbolic else node.raw]  # a rule's: g, out, *inputs
            for source in inputs:
                args.append(source if symbolic else source.raw)
            # The chain rule: each input gets its part, and where paths meet their parts add.
            for i, source in enumerate(inputs):
                if source in on_path and (rule := op.rules[i]):
                    part = rule(*args, **node.params) if node.params else rule(*args)
                    x = args[2 + i]
                    if type(part) is not float64 or type(x) is not float64:  # two numbers do fit
                        part = fit_to_input(op.checked(part, i, args[1], x), x)
                    grads[source] = grads[source] + part if source in grads else part
        return grads

    def run_checked(self, seeds: Gradients, keep_all: bool = False) -> tuple[Gradients, Any]:
        """As `run`, with the diagnosis of any inf or NaN in the outputs or the gradients."""
        found = self.run(seeds, keep_all)
        results = [found[source] for source in self.sources if source in found]
        values = [node.raw for node in results] if self.symbolic else results
        if all(map(all_finite, values)) and all(all_finite(output.raw) for output in seeds):
            return found, None
        from ..nonfinite.diagnosis import recover

        return recover(self, seeds, keep_all)


def _with_pooled(upstream: Array, value: Array, uses: list[tuple[Array, Any]]) -> Array:
    """Add what x[0], x[1]... send back to x, all in one array."""
    part = uses[0][1].op.pooled_rule(value, [(g, use.params) for g, use in uses])
    return part if upstream is None else upstream + part


def seed_for(output: Node, upstream: Any) -> Array:
    """The gradient that a sweep starts from: the given one, or 1 for a scalar."""
    if upstream is None and output.shape:
        raise ValueError(
            f"backward() needs a scalar, and this node has shape {output.shape}: "
            "reduce it with .sum() or .mean(), or pass an upstream gradient of that shape"
        )
    if upstream is None and isinstance(output.raw, np.floating):
        return output.dtype.type(1)
    seed = to_device_of(private_copy(1.0 if upstream is None else upstream), output.raw)
    if seed.shape != output.shape:
        raise ValueError(f"the upstream has shape {seed.shape}, and its node has {output.shape}")
    return sealed(seed.astype(as_float(output.raw).dtype))


def backward(output: Node, upstream: Any) -> None:
    """Sweep back from `output`, and leave each gradient on its node."""
    order = in_order([output])
    sweep = Sweep(order, [node for node in order if node.is_variable])
    found, problem = sweep.run_checked({output: seed_for(output, upstream)}, keep_all=True)
    for node in sweep.on_path:
        node.raw_grad = found[node] if node in found else sealed(np.zeros_like(node.raw))
    now = tick()
    for node in sweep.sources:
        node.raw_grad, node.swept = node.raw_grad.copy(), now  # its own array, free to be edited
    if problem:
        warnings.warn(str(problem), NonFiniteWarning, stacklevel=3)
