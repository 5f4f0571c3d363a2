"""The two walks over a graph: values forward, gradients backward. Neither recurses."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from .arrays import Array, all_finite, as_float, beside, fit_to_input, private_copy, sealed
from .errors import GraphError, NonFiniteWarning

if TYPE_CHECKING:
    from .node import Node

Gradients: TypeAlias = "dict[Node, Array]"

tick = itertools.count(1).__next__
"""The clock that stamps each node when it is made, and whenever its value changes."""


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All nodes that the outputs depend on. Inputs are older, so age is a topological order."""
    nodes = list(dict.fromkeys(outputs))
    seen = set(nodes)
    for node in nodes:  # the list grows as we go
        for source in node.inputs:
            if source not in seen:
                seen.add(source)
                nodes.append(source)
    nodes.sort(key=attrgetter("_born"))
    return nodes


def forward(output: Node) -> None:
    """Compute again each node that is older than the value of one of its inputs."""
    for node in in_order([output]):
        if node.op and any(source._changed > node._changed for source in node.inputs):
            value = node.op.compute([source._value for source in node.inputs], node.params)
            if value.shape != node.shape:
                raise GraphError(
                    f"{node.label} had shape {node.shape} and would now have {value.shape}; "
                    "later nodes recorded the old one, so build the graph again"
                )
            node._value, node._grad, node._changed = value, None, tick()


def refuse_stale(order: list[Node]) -> None:
    """Raise if a leaf was assigned after a node was computed from it."""
    for node in order:
        for source in node.inputs:
            if source._changed > node._changed:
                leaves = (leaf for leaf in in_order([source]) if leaf.op is None)
                raise GraphError(
                    f"{max(leaves, key=attrgetter('_changed')).label} was assigned after this "
                    "graph was computed: call forward() on the output, or build it again"
                )


class Sweep:
    """The chain rule, from some outputs back to some `sources`.

    A `symbolic` sweep hands the rules nodes in place of arrays. Its gradients are then graphs
    themselves, which can be differentiated again or compiled.
    """

    # Set by `check/`: sweeps again with care after an inf or a NaN, and names any that remains.
    recover: ClassVar[Callable[[Sweep, Gradients, bool], tuple[Gradients, str | None]]]

    def __init__(self, order: list[Node], sources: Iterable[Node], symbolic: bool = False) -> None:
        refuse_stale(order)
        self.order, self.sources, self.symbolic = order, list(sources), symbolic
        self.view: Callable[[Node], Array] = (lambda n: n) if symbolic else attrgetter("_value")
        self.on_path = set(self.sources)  # the nodes whose gradient can reach a source
        for node in order:
            for i, source in enumerate(node.inputs):
                if source in self.on_path and node.passes_gradient_to(i):
                    self.on_path.add(node)
                    break

    @np.errstate(all="ignore")
    def run(self, seeds: Gradients, keep_all: bool = False) -> Gradients:
        """From the outputs' gradients, find those of the sources, or of every node on the way."""
        on_path, view, sources = self.on_path, self.view, set(self.sources)
        pending = {node: seed for node, seed in seeds.items() if node in on_path}
        pools: dict[Node, dict[Any, list[Any]]] = {}
        found = {}
        for node in reversed(self.order):  # every use of a node comes before the node itself
            upstream = pending.pop(node, None)
            if node in pools:
                for pooled_rule, uses in pools.pop(node).items():
                    part = pooled_rule(view(node), uses)
                    upstream = part if upstream is None else upstream + part
            if upstream is None:
                continue
            upstream = sealed(upstream)  # so that no rule can edit what another will read
            if keep_all or node in sources:
                found[node] = upstream
            if (op := node.op) is None:
                continue
            out, inputs = view(node), [*map(view, node.inputs)]
            for i, source in enumerate(node.inputs):
                if source not in on_path or op.rule(i) is None:
                    continue
                if op.pooled_rule and len(inputs) == 1:
                    pool = pools.setdefault(source, {}).setdefault(op.pooled_rule, [])
                    pool.append((upstream, node.params))
                    continue
                part = fit_to_input(op.apply_rule(i, upstream, out, inputs, node.params), inputs[i])
                # Where paths meet, their gradients add.
                pending[source] = pending[source] + part if source in pending else part
        return found

    def run_checked(self, seeds: Gradients, keep_all: bool = False) -> tuple[Gradients, str | None]:
        """As `run`, and also say where an inf or a NaN in the outputs or the gradients arose."""
        found = self.run(seeds, keep_all)
        results = [found[source] for source in self.sources if source in found]
        values = [node._value for node in results] if self.symbolic else results
        if all(map(all_finite, values)) and all(all_finite(output._value) for output in seeds):
            return found, None
        return Sweep.recover(self, seeds, keep_all)


def seed_for(output: Node, upstream: Any) -> Array:
    """The gradient that a sweep starts from: the given one, or 1 for a scalar."""
    if upstream is None and output.shape:
        raise ValueError(
            f"backward() needs a scalar, and this node has shape {output.shape}: "
            "reduce it with .sum() or .mean(), or pass an upstream gradient of that shape"
        )
    seed = beside(private_copy(1.0 if upstream is None else upstream), output._value)
    if seed.shape != output.shape:
        raise ValueError(f"the upstream has shape {seed.shape}, and its node has {output.shape}")
    return sealed(seed.astype(as_float(output._value).dtype))


def backward(output: Node, upstream: Any) -> None:
    """Sweep back from `output`, and leave each gradient on its node."""
    order = in_order([output])
    sweep = Sweep(order, (node for node in order if node.is_variable))
    found, problem = sweep.run_checked({output: seed_for(output, upstream)}, keep_all=True)
    for node in sweep.on_path:
        node._grad = found[node] if node in found else sealed(np.zeros_like(node._value))
    now = tick()
    for node in sweep.sources:
        node._grad, node._swept = node._grad.copy(), now  # its own array, free to be edited
    if problem:
        warnings.warn(problem, NonFiniteWarning, stacklevel=3)
