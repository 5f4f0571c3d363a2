"""The quiz's question on each edge: a number to work out, or the right rule among wrong ones."""

import operator
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ...core import Array, Kind
from ...core.arrays import read_only, to_host
from ..scene.gradients import GateFunction
from ..scene.numerals import DIGITS, number
from .rounding import MAX_DIGITS, digits_for

MAX_CHOICES, MAX_RULE = 4, 100  # the second is in characters
MAX_OPERANDS, MAX_NODES = 6, 40  # of a gate that someone might work out by hand
SIGNS = {operator.matmul: " @ ", operator.mul: " × ", operator.truediv: "/"}


@dataclass(frozen=True)
class Operand:
    """A value that a gate takes or gives. A plain number is its own name."""

    name: str
    value: Array


@dataclass(frozen=True)
class EdgeFacts:
    """All that there is to know about the edge into operand `i`, as it was when it was drawn."""

    gate: GateFunction
    operands: list[Operand]
    result: Operand
    i: int
    upstream: Array
    slope: Array  # of scalars only
    contribution: Array
    rules: list[str]  # the formula, if it has a short one, and then slips that look like it
    digits: int

    @property
    def operand_digits(self) -> int:
        """The digits that operand `i` needs, for the result to follow from it."""
        if self.slope is None:
            return self.digits
        return digits_for(self.operands[self.i].value, self.result.value / self.slope, self.digits)

    @property
    def is_elementwise(self) -> bool:
        """Whether each entry of the contribution is that of the upstream times a local slope."""
        kinds = (Kind.ELEMENTWISE, Kind.IDENTITY, Kind.CHECK)
        each = (x.op.kind in kinds if x.op else not x.shape for x in self.gate.nodes)
        return self.upstream.shape == self.contribution.shape and all(each)

    def slope_at(self, values: list[Array]) -> Array:
        """The local slope at some values of the operands, or NaN if the gate refuses them."""
        try:
            return self.gate.vjp(list(map(read_only, values)), [self.i], 1)[self.i]
        except Exception:  # a user's op may raise anything
            return np.float64("nan")


@dataclass(frozen=True)
class Question:
    """A question has either `choices`, or `accepted` numbers of which the first is exact."""

    prompt: str
    answer: str
    given: str
    accepted: list[str] = field(default_factory=list)
    choices: list[tuple[str, str]] = field(default_factory=list)  # a rule, and any fault in it


@np.errstate(all="ignore")
def pose(edge: EdgeFacts) -> Question | None:
    """The question on an edge, if there is a fair one."""
    if edge.slope is not None:
        return _number_question(edge)
    chance = random.Random(f"{edge.result.name} {edge.i} {edge.rules[:1]}")
    if edge.is_elementwise and edge.upstream.size:
        return _entry_question(edge, chance)
    before, after = edge.upstream, edge.contribution
    only_reshapes = before.size == after.size and before.shape != after.shape
    if not edge.rules or len(edge.rules[0]) > MAX_RULE or (only_reshapes and not _is_matmul(edge)):
        return None
    return _rule_question(edge, chance)


def _number_question(edge: EdgeFacts, place: str = "") -> Question:
    """It gives digits enough for a formula in the operands, or in the result, as f × (1 − f) is."""
    shown, gate = [*edge.operands, edge.result], edge.gate
    for_result = digits_for(edge.result.value, edge.slope, max(edge.digits, DIGITS))
    digits = max(edge.operand_digits, for_result)
    is_small = len(gate.operands) <= MAX_OPERANDS and len(gate.nodes) <= MAX_NODES
    is_scalar = edge.is_elementwise or not any(x.shape for x in [*gate.operands, *gate.nodes])
    if not (is_small and is_scalar and digits <= max(MAX_DIGITS, edge.digits)):
        shown, digits, slopes = [Operand("local slope", edge.slope)], edge.digits, []
    else:  # a student may also work from the picture, which has fewer digits
        slopes = [slope for count in {digits, edge.digits} for slope in _slopes_from(edge, count)]
    texts = {each.name: number(each.value, digits) for each in shown}
    plain = {number(each.value) for each in shown}
    given = [f"At {place}: upstream = {number(edge.upstream, edge.digits)}"] * bool(place)
    given += [
        f"{x} {'is short for' if x in plain else '='} {t}" for x, t in texts.items() if x != t
    ]
    upstreams = edge.upstream, _rounded(edge.upstream, edge.digits)
    slopes += edge.slope, _rounded(edge.slope, edge.digits)
    products = (upstream * slope for upstream in upstreams for slope in slopes)
    near = [each for each in products if 0.5 <= each / edge.contribution <= 2]  # a digit survived
    return Question(
        f"What does this edge add to {edge.operands[edge.i].name}.grad{place}?",
        number(edge.contribution, edge.digits),
        ", ".join(given),
        accepted=list(dict.fromkeys(repr(float(each)) for each in (edge.contribution, *near))),
    )


def _slopes_from(edge: EdgeFacts, digits: int) -> list[Array]:
    """The slope at the rounded operands, and where the gate gives the rounded result."""
    moved, result = [operand.value for operand in edge.operands], edge.result.value
    rounded = [_rounded(value, digits) for value in moved]
    moved[edge.i] = moved[edge.i] + (_rounded(result, digits) - result) / edge.slope
    return [edge.slope_at(rounded), edge.slope_at(moved)]


def _rounded(value: Array, digits: int) -> Array:
    return value.dtype.type(number(value, digits)) if value.dtype.kind == "f" else value


def _entry_question(edge: EdgeFacts, chance: random.Random) -> Question:
    """A gate that works entry by entry is a scalar gate at any one of them."""
    live = np.flatnonzero(to_host(edge.upstream))  # 0 × anything would be too easy
    index = np.unravel_index(chance.choice(live) if live.size else 0, edge.upstream.shape)

    def entry(tensor: Array) -> Array:
        return np.broadcast_to(to_host(tensor), edge.upstream.shape)[index]

    *operands, result = (Operand(x.name, entry(x.value)) for x in [*edge.operands, edge.result])
    slope = edge.slope_at([operand.value for operand in operands])
    scalar = replace(edge, operands=operands, result=result, slope=slope)
    scalar = replace(scalar, upstream=entry(edge.upstream), contribution=entry(edge.contribution))
    return _number_question(scalar, f"[{', '.join(map(str, index))}]")


def _rule_question(edge: EdgeFacts, chance: random.Random) -> Question | None:
    rule, *slips = edge.rules
    faults = {rule: ""} | dict.fromkeys(slips, "is not the rule here")
    for text, compute, values in _common_mistakes(edge):
        if len(faults) < MAX_CHOICES and (fault := _fault(compute, values, edge.contribution)):
            faults.setdefault(text, fault)
    kind, choices = "product" if _is_matmul(edge) else "rule", list(faults.items())[:MAX_CHOICES]
    prompt = f"Which {kind} gives the contribution to {edge.operands[edge.i].name}.grad?"
    known = [Operand("upstream", edge.upstream), *edge.operands]
    shapes = [f"{each.name} is {each.value.shape}" for each in known if each.value.shape]
    chance.shuffle(choices)
    return Question(prompt, rule, ", ".join(shapes[:4]), choices=choices) if choices[1:] else None


def _is_matmul(edge: EdgeFacts) -> bool:
    return not edge.gate.is_box and getattr(edge.gate.wire.op, "name", "") == "matmul"


def _common_mistakes(edge: EdgeFacts) -> Iterator[tuple[str, Callable[..., Array], list[Array]]]:
    """What students try. Each can be worked out, so that none is called wrong when it is right."""
    upstream, own = Operand("upstream", edge.upstream), edge.operands[edge.i]
    tries = [(operator.mul, upstream, own), (operator.mul, upstream, edge.result)]
    tries += [(operator.truediv, upstream, own)]
    if _is_matmul(edge):
        other = edge.operands[1 - edge.i]
        own_t, other_t = (Operand(f"{x.name}ᵀ", x.value.T) for x in (own, other))
        pairs = [(other_t, upstream), (upstream, other), (upstream, own_t)]
        tries[:0] = [(operator.matmul, *((b, a) if edge.i else (a, b))) for a, b in pairs]
    else:
        yield "upstream", operator.pos, [edge.upstream]
    if (count := own.value.size // max(edge.upstream.size, 1)) > 1 and len(edge.operands) == 1:
        tries.insert(0, (operator.truediv, upstream, Operand(str(count), count)))  # a mean's rule
    for op, left, right in tries:
        yield f"{left.name}{SIGNS[op]}{right.name}", op, [left.value, right.value]


def _fault(compute: Callable[..., Array], values: list[Array], wanted: Array) -> str:
    """Why a rule does not give the contribution, or nothing if it does."""
    try:
        found = compute(*values)
    except (ValueError, TypeError):
        return "has shapes that do not fit together"
    if found.shape and found.shape != wanted.shape:
        return f"has shape {found.shape}, not {wanted.shape}"
    is_right = np.allclose(to_host(found), to_host(wanted), rtol=1e-4, atol=0, equal_nan=True)
    return "" if is_right else "gives other numbers"
