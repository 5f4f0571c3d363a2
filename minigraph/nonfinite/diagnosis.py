"""Follow an inf or a NaN back, entry by entry, to the op where it arose."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..core import Array, Edge, Gradients, Kind, Node, Sweep, in_order
from ..core.arrays import all_finite, is_sparse, raw_of, to_device_of
from ..core.checks import checked_sweep, seed_for
from ..core.kinds import MOVES_ENTRIES
from ..ops import BUILT_IN
from .careful import CarefulSweep
from .dependence import Dependence
from .remedies import remedy

Entry = tuple[int, ...]
EXTREMES = [BUILT_IN[name] for name in ("max", "min", "maximum", "minimum")]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Where an inf or a NaN arose. It prints as an explanation.

    Attributes:
        node: The node whose op or rule made it from finite numbers, or the leaf that held it.
        phase: "forward" if it is in a value, and "backward" if it is in a slope alone.
        entry: Its position in the node's value.
        message: The explanation.
    """

    node: Node
    phase: Literal["forward", "backward"]
    entry: Entry  # of the node's value
    message: str

    def __str__(self) -> str:
        return self.message

    __repr__ = __str__


def diagnose(node: Node) -> Diagnosis | None:
    """Find the origin of an inf or a NaN in a node's value or in its variables' gradients.

    One that does no harm, such as a mask, is passed over. No `.grad` is read or changed.

    Args:
        node: The output of a graph, such as a loss.

    Returns:
        The origin, or None if the value and the gradients are finite.

    Example:
        >>> x = mg.variable([1.0, 800.0], name="x")
        >>> diagnosis = mg.diagnose(mg.sum(mg.log(1 + mg.exp(x))))
        >>> diagnosis.node.op.name, diagnosis.phase, diagnosis.entry
        ('exp', 'forward', (1,))
    """
    order = in_order([node])
    sweep = Sweep(order, (each for each in order if each.is_variable))
    seeds = {node: seed_for(node, np.ones(node.shape))}
    return in_values(order, seeds) or checked_sweep(sweep, seeds)[1]


def recover(
    sweep: Sweep, seeds: Gradients, keep_all: bool, edges: list[Edge] | None
) -> tuple[Gradients, Diagnosis | None]:
    """Sweep again with care, and describe any inf or NaN that is still there."""
    plain_seeds = {node: raw_of(seed) for node, seed in seeds.items()}
    if edges:
        edges.clear()
    reported = [] if edges is None or sweep.symbolic else edges
    grads, diagnosis = _swept_with_care(sweep, plain_seeds, reported)
    if sweep.symbolic:
        grads = CarefulSweep(sweep.order, sweep.sources, True).run(seeds, keep_all, edges)
    return grads, diagnosis


def _swept_with_care(
    sweep: Sweep, seeds: Gradients, edges: list[Edge]
) -> tuple[Gradients, Diagnosis | None]:
    careful = CarefulSweep(sweep.order, sweep.sources)
    grads = careful.run(seeds, True, edges)
    passed_on = {node: careful.passed_on(node, grad) for node, grad in grads.items()}
    return grads, in_values(sweep.order, seeds) or _in_gradients(sweep, seeds, passed_on, edges)


def _first(mask: Array) -> Entry:
    return tuple(int(i) for i in np.unravel_index(int(mask.argmax()), mask.shape))


def _first_of(masks: Iterable[tuple[Node, Array]]) -> tuple[Node, Entry] | None:
    """The first node whose mask has a true entry, and that entry."""
    return next(((node, _first(mask)) for node, mask in masks if mask.any()), None)


def _cause(node: Node, entry: Entry) -> tuple[Node, Entry] | None:
    """A NaN, or else an inf, among the input entries that an entry was computed from."""
    behind = [(node.inputs[i], mask) for i, mask in _behind(node, _only(entry, node)).items()]
    return _first_of((x, mask & bad(x.raw)) for bad in (np.isnan, np.isinf) for x, mask in behind)


def _only(entry: Entry, node: Node) -> Array:
    mask = np.zeros(node.shape, bool)
    mask[entry] = True
    return to_device_of(mask, node.raw)


def _behind(node: Node, outputs: Array) -> dict[int, Array]:
    """For each input, the entries that some entries of the output were computed from."""
    rules = Dependence(node)
    if len(rules.with_rules) == len(node.inputs) and not any(value.ndim for value in rules.values):
        return dict.fromkeys(range(len(node.inputs)), outputs)
    if rules.op in EXTREMES and np.isnan(node.raw[outputs]).any():
        # A NaN wins these, yet gets no gradient. If all tie, the rule shows every rival.
        rules.values = [np.zeros_like(value) for value in rules.values]
    masks = {i: rules.used_entries(i, mask) for i, mask in rules.reach(outputs).items()}
    for i, source in enumerate(node.inputs):
        is_condition = rules.op is BUILT_IN["where"]  # which only picks a value
        if i not in masks and not is_condition and not is_sparse(source.raw):
            aligned = source.shape == node.shape
            masks[i] = outputs if aligned else np.ones_like(source.raw, dtype=bool)
    return dict(sorted(masks.items()))


@np.errstate(all="ignore")
def in_values(order: list[Node], seeds: Gradients) -> Diagnosis | None:
    """The origin of an inf or a NaN in the outputs, among the entries whose seed is not 0."""
    start = _first_of((y, ~np.isfinite(y.raw) & (seed != 0)) for y, seed in seeds.items())
    return start and _follow_value(order, *start)


def _follow_value(order: list[Node], node: Node, entry: Entry) -> Diagnosis:
    last_nan = None
    while node.op is not None:
        if is_loop(node):  # so that the step can be named
            node = node.op.written_out(node)  # type: ignore[attr-defined]
            order = in_order([node])
        last_nan = (node, entry) if np.isnan(node.raw[entry]) else last_nan
        if (cause := _cause(node, entry)) is None:
            break
        node, entry = cause
    if node.op is None and last_nan and np.isinf(node.raw[entry]):
        node, entry = last_nan  # an inf that the user gave is a mask: blame what made it NaN
    verb = "gave" if node.op else "holds"
    what = f"{node.label} {verb} {_number(node.raw[entry])}"
    return _diagnosis(order, node, "forward", entry, what)


@np.errstate(all="ignore")
def _in_gradients(
    sweep: Sweep, seeds: Gradients, grads: Gradients, edges: list[Edge]
) -> Diagnosis | None:
    """Walk towards the output, for as long as the upstream gradient was already spoiled."""
    start = _first_of((x, ~np.isfinite(grads[x])) for x in sweep.sources if x in grads)
    if start is None:
        return None
    (node, entry), into = start, defaultdict(list)
    for step in edges:
        if not (step.node.op.kind in MOVES_ENTRIES and all_finite(grads[step.node])):
            into[step.node.inputs[step.index]].append(step)
    while edge := next((e for e in into[node] if not np.isfinite(e.contribution[entry])), None):
        if is_loop(edge.node) and (inside := _in_loop(edge, grads[edge.node])):
            return inside
        spoiled = _user_of(edge, entry, ~np.isfinite(grads[edge.node]))
        if spoiled is None:
            return _blame_rule(sweep.order, edge, entry)
        node, entry = edge.node, spoiled
    overflow = "the gradients that meet there overflow"
    cause = "the upstream given has it" if node in seeds else overflow
    what = f"the gradient of {node.label} is {_number(grads[node][entry])} ({cause})"
    return Diagnosis(node, "backward", entry, f"in the backward pass, {what}{_at(entry)}.")


def is_loop(node: Node) -> bool:
    """Whether a node is a `scan`, which can be written out step by step."""
    return node.op is not None and node.op.kind is Kind.LOOP


def _in_loop(edge: Edge, upstream: Array) -> Diagnosis | None:
    """The step of a loop in which a sound upstream is spoiled."""
    if not all_finite(upstream):
        return None
    end, source = edge.node.op.written_out(edge.node), edge.node.inputs[edge.index]
    return _swept_with_care(Sweep(in_order([end]), [source]), {end: upstream}, [])[1]


def _user_of(edge: Edge, entry: Entry, candidates: Array) -> Entry | None:
    """Bisect the candidate entries of a node for one that uses `entry` of the edge's input."""
    rules = Dependence(edge.node)

    def uses(outputs: Array) -> bool:
        return bool(rules.used_entries(edge.index, rules.reach(outputs)[edge.index])[entry])

    if not (candidates.any() and uses(candidates)):
        return None
    while (count := int(candidates.sum())) > 1:
        half = candidates & (candidates.cumsum().reshape(candidates.shape) <= count // 2)
        candidates = half if uses(half) else candidates & ~half
    return _first(candidates)


def _blame_rule(order: list[Node], edge: Edge, entry: Entry) -> Diagnosis:
    """A rule spoiled a sound upstream: either its slope is infinite, or its values already were."""
    node = edge.node
    if (at := _user_of(edge, entry, ~np.isfinite(node.raw))) is not None:
        return _follow_value(order, node, at)
    at = _user_of(edge, entry, np.ones_like(node.raw, dtype=bool)) or (0,) * node.ndim
    if cause := _cause(node, at):
        return _follow_value(order, *cause)
    which = f" for input {edge.index}" if len(node.inputs) > 1 else ""
    what = f"the rule of {node.label}{which} gave {_number(edge.contribution[entry])}"
    return _diagnosis(order, node, "backward", at, what)


def _diagnosis(
    order: list[Node], node: Node, phase: Literal["forward", "backward"], entry: Entry, what: str
) -> Diagnosis:
    message = f"in the {phase} pass, {what}{_at(entry)}"
    if node.op:
        behind = list(_behind(node, _only(entry, node)).items())[:4]
        message += ", from " + " and ".join(_input(node.inputs[i], mask) for i, mask in behind)
    if node.group:
        message += f" (inside {node.group.name})"
    return Diagnosis(node, phase, entry, f"{message}. {remedy(order, node, phase)}".strip())


def _input(source: Node, mask: Array) -> str:
    values = source.raw[mask] if mask.any() else source.raw.ravel()
    if values.size == 1:
        return f"{source.label} = {_number(values[0])}"
    if values.size == 0:
        return f"{source.label}, which is empty"
    return f"{source.label} between {_number(values.min())} and {_number(values.max())}"


def _at(entry: Entry) -> str:
    return f" at entry {list(entry)}" if entry else ""


def _number(value: Array) -> str:
    return f"{float(value):.6g}".replace("nan", "NaN")
