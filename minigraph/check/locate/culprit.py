"""Find the op behind a graph's wrong gradient, by checking each rule on its own."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core import Array, Edge, Node, Sweep, constant, variable
from ...core.arrays import to_device_of
from ...core.graph import like
from ...ops import BUILT_IN
from ..inputs.by_graph import ByGraph, of_node
from ..inputs.claim import Unusable, joined, value_or_nan
from ..inputs.replay import pull, wide_params
from ..numeric.compare import Comparison, Probe
from ..numeric.differences import Line, measure
from ..report.patterns import Data, Pattern, pattern_of, table_of

ONE_BY_ONE = 32  # a graph has many rules, so probe them in groups sooner
MAX_STOPS = 200  # each costs a few dozen runs of the graph
MAX_REPLAYED = 50  # rules that are tried with their real upstream, at a sweep each


@dataclass(frozen=True, eq=False)
class Fault:
    """What is to blame: the rule of `node` for input number `input`, or no rule at all."""

    text: str
    node: Node | None = None
    input: int | None = None  # None if the node's rules are right
    pattern: Pattern | None = None


def fault_in(graph: ByGraph, comparison: Comparison | None) -> Fault:
    """A wrong rule if there is one, and otherwise whatever else explains the failure."""
    copies = graph.replay.copies(graph.layout.inputs(graph.layout.x.copy()))
    if fault := _wrong_rule(graph, copies):
        return fault
    probe = comparison.outcome.probe if comparison else None
    if comparison is None or probe is None:
        return Fault("No single rule shows this error when it is run on its own.")
    if not np.isfinite(probe.claimed):
        right = "In float64 every rule is right on its own." if graph.as_given else _ALL_RIGHT
        return Fault(f"{right} But {graph.warning}")
    return _stop(graph, comparison, probe) or _kink(graph, copies) or Fault(_UNEXPLAINED)


class _DrySweep(Sweep):  # it runs no rule, since one may raise
    def parts(self, node: Node, upstream: Array) -> Iterator[tuple[int, Array]]:
        inputs = [i for i, source in enumerate(node.inputs) if source in self.on_path]
        return ((i, upstream) for i in inputs if node.passes_gradient_to(i))


def _rules_in_use(graph: ByGraph) -> list[tuple[Node, int]]:
    """Each rule that the backward pass runs, in the order that it does."""
    seeds, edges = dict.fromkeys(graph.outputs, np.float64(0)), list[Edge]()
    _DrySweep(graph.replay.order, graph.sources).run(seeds, edges=edges)
    return [(edge.node, edge.index) for edge in edges]


def _wrong_rule(graph: ByGraph, copies: dict[Node, Node]) -> Fault | None:
    """The library's own rules are the least likely: they come last, and get a quick look first."""
    rules = [(node.op in BUILT_IN.values(), node, i) for node, i in _rules_in_use(graph)]
    for ours, node, i in sorted(rules, key=lambda rule: rule[0]):
        if ours and _looks_right(copies[node], i):
            continue
        if fault := _tried(node, i, copies[node]):
            return fault
    # A rule that clips its upstream, say, is right for random ones, and wrong for the one it had.
    for node, i in [(node, i) for ours, node, i in rules if not ours][:MAX_REPLAYED]:
        outputs = [copies[output] for output in graph.outputs]
        with contextlib.suppress(Exception):  # a rule nearer the output raises
            (upstream,), _ = pull(outputs, [copies[node]], graph.shaped(graph.upstream))
            if fault := _tried(node, i, copies[node], upstream):
                return fault
    return None


def _tried(node: Node, i: int, copy: Node, upstream: Array = None) -> Fault | None:
    """Check one rule on its own, against the given upstream or else random ones."""
    if not (alone := _alone(copy, i, upstream)):
        return None
    try:
        comparison = alone.examine(ONE_BY_ONE)
    except Unusable as error:
        return _blame(node, i, Pattern(error.kind, error.text), "")
    if comparison.outcome.verdict != "fail" or not (probe := comparison.outcome.probe):
        return None
    numbers = _numbers(alone, probe)
    if upstream is not None:
        numbers = f" With the upstream that it had{_gives(probe.claimed, probe.measured.slope)}"
    return _blame(node, i, pattern_of(table_of(comparison), counts_at(node)), numbers)


def counts_at(node: Node) -> Data:
    """The arrays at a node. Only an op that sums or spreads has a count that it can get wrong."""
    nodes = [*node.inputs, node]
    mixed = len({each.shape for each in nodes}) > 1
    return [(each.label, each.raw) for each in nodes if mixed]


def _numbers(alone: ByGraph, probe: Probe) -> str:
    """What the rule gives, and should. If the entry feeds just one output, its upstream is 1."""
    line, upstream, where = probe.line, 1.0, "With a random upstream"
    if line.entries.size == 1:
        moved = line.x.copy()
        moved[line.entries] += probe.measured.step
        felt = joined(alone.results(moved)) != joined(alone.outputs)
        if felt.sum() == 1:
            upstream, where = alone.upstream[felt].item(), f"At {line.x[line.entries[0]]:.6g}"
    claimed, measured = probe.claimed / upstream + 0, probe.measured.slope / upstream + 0
    return f" {where}{_gives(claimed, measured)}"


def _gives(claimed: float, measured: float) -> str:
    digits = 10 if math.isclose(claimed, measured, rel_tol=1e-4) else 6
    return f", it gives {claimed:.{digits}g} where the slope is {measured:.{digits}g}."


def _blame(node: Node, i: int, pattern: Pattern | None, numbers: str) -> Fault:
    text = f"The rule of {_where(node)} for input {i} ({node.inputs[i].label}) is wrong.{numbers}"
    return Fault(text, node, i, pattern)


def _where(node: Node) -> str:
    return f"{node.label} inside {node.group.name}" if node.group else node.label


def _alone(node: Node, i: int, upstream: Array = None) -> ByGraph | None:
    """A graph of this one op, with input i as its variable. None if it has no finite entry."""
    finite = np.isfinite(node.raw)
    if not (node.op and finite.any() and np.isfinite(node.inputs[i].raw).any()):
        return None
    inputs = [constant(source.raw) for source in node.inputs]
    inputs[i] = variable(node.inputs[i].raw, f"input {i}")
    alone = like(node, inputs, node.raw)
    if upstream is None:
        return of_node(alone if finite.all() else alone[finite])
    return of_node((alone * upstream)[finite].sum()) if np.isfinite(upstream).all() else None


def _looks_right(node: Node, i: int) -> bool:
    """One central difference in one random direction: enough to clear most rules at once."""
    assert node.op is not None
    random, values = np.random.default_rng(4), [source.raw for source in node.inputs]
    x, upstream = values[i], to_device_of(random.normal(size=node.shape), node.raw)
    step = 1e-6 * np.where(x == 0, 1, x) * to_device_of(random.normal(size=x.shape), x)
    try:
        right, left = (
            node.op.compute([*values[:i], x + move, *values[i + 1 :]], wide_params(node))
            for move in (step, -step)
        )
        parts = node.op.apply_rule(i, upstream, node.raw, values, node.params) * step
    except Exception:  # the whole check will tell the rule's error from the domain's edge
        return False
    miss = abs(np.sum(upstream * (right - left)) / 2 - np.sum(parts))
    return bool(miss <= 1e-7 * np.sum(np.abs(parts)))


def _stop(graph: ByGraph, comparison: Comparison, probe: Probe) -> Fault | None:
    """Find a node that passes a change on, but no gradient back, and so causes the miss."""
    replay, line = graph.replay, probe.line
    stops = {
        node: i
        for node in reversed(replay.steps)
        for i, source in enumerate(node.inputs)
        if node.dtype.kind == source.dtype.kind == "f"
        and source in replay.moving
        and not node.passes_gradient_to(i)
    }
    values = joined(replay.results(graph.layout.inputs(line.x.copy())))

    def slope_without(frozen: set[Node]) -> float:
        def weighted(point: Array) -> float:
            results = replay.results(graph.layout.inputs(point), frozen)
            return float(graph.upstream @ (joined(results) - values))

        replayed = Line(partial(value_or_nan, weighted), line.x, 0.0, line.entries, line.weights)
        return measure(replayed, line.steps(comparison.sizes), comparison.noise).slope

    if abs(slope_without(set()) - probe.measured.slope) > probe.miss / 2:
        return Fault(_LEAVES_GRAPH)
    # Softmax's own stop_gradient cancels out, so the user's come first.
    suspects = sorted(stops, key=lambda node: node.group is not None)[:MAX_STOPS]
    for node in suspects:
        if abs(slope_without({node}) - probe.measured.slope) > 2 * probe.allowance:
            return _stopped(node, stops[node])
    return None


def _stopped(node: Node, i: int) -> Fault:
    source = node.inputs[i].label
    if node.op and node.op.name != "stop_gradient":
        text = f"{_where(node)} has no rule for input {i} ({source}), yet its value depends on it."
        return Fault(f"The op {text}", node, i)
    return Fault(
        f"{_ALL_RIGHT} The cause is the {_where(node)} on {source}: f still changes through it, "
        "but no gradient flows back. If you meant that, the gradient is not f's own, and no check "
        "can confirm it.",
        node,
    )


def _kink(graph: ByGraph, copies: dict[Node, Node]) -> Fault | None:
    """Kinks can cancel, as in relu(x) - relu(-x), while the slopes chosen for them do not."""
    for node, i in _rules_in_use(graph):
        if _on_kink(copies[node], i):
            return Fault(
                f"{_ALL_RIGHT} But {_where(node)} sits exactly on a kink or a branch. f is smooth "
                "there, and the slopes chosen on the way do not add up to f's. Write f so that one "
                "branch serves this point, or check a point close by.",
                node,
            )
    return None


def _on_kink(node: Node, i: int) -> bool:
    if node.op and node.op.name == "where":
        sides = [source.raw for source in node.inputs[0].inputs]
        return len(sides) == 2 and sides[0].dtype.kind == "f" and bool(np.any(np.equal(*sides)))
    alone = None if _looks_right(node, i) and node.inputs[i].raw.all() else _alone(node, i)
    return alone is not None and alone.examine(ONE_BY_ONE).outcome.reason == "kink"


_ALL_RIGHT = "Every rule is right on its own."
_LEAVES_GRAPH = (
    f"{_ALL_RIGHT} But f uses a number outside the graph, where no gradient can follow it: look "
    "for a .value, an .item() or a Python `if` on a node."
)
_UNEXPLAINED = (
    "No rule could be shown to be wrong on its own. A later op may magnify an error that is too "
    "small to measure where it arises: check the ops of your own at other values."
)
