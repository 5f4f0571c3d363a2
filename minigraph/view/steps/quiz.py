"""Ask a question on an edge. The student works out a number, or picks the right rule."""

import operator
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core import Array, Kind
from ...core.arrays import read_only, to_host
from ..scene.gradients import GateFunction
from ..scene.numerals import DIGITS, number
from .rounding import MAX_DIGITS, digits_for

MAX_CHOICES = 4
MAX_RULE = 100  # a rule with more characters is not asked for
MAX_OPERANDS, MAX_NODES = 6, 40  # nobody would work out a bigger gate by hand
SIGNS = {operator.matmul: " @ ", operator.mul: " × ", operator.truediv: "/"}


@dataclass(frozen=True)
class Operand:
    """A value that a gate takes or gives. The name of a plain number is its digits."""

    name: str
    value: Array


@dataclass(frozen=True)
class EdgeFacts:
    """The numbers on the edge that leads back from a gate to its operand number `i`.

    They are kept as they were when the picture was drawn, even if the graph changes later.
    """

    gate: GateFunction
    operands: list[Operand]
    result: Operand
    i: int
    upstream: Array
    slope: Array  # None, unless both the operand and the result are scalars
    contribution: Array
    rules: list[str]  # the right formula and then some wrong ones, if there is a short formula
    digits: int

    @property
    def source(self) -> Operand:
        """The operand that gets the contribution."""
        return self.operands[self.i]

    @property
    def values(self) -> list[Array]:
        """The value of each operand."""
        return [operand.value for operand in self.operands]

    @property
    def operand_digits(self) -> int:
        """How many digits the source needs, so that a reader can compute the result from it."""
        if self.slope is None:
            return self.digits
        return digits_for(self.source.value, self.result.value / self.slope, self.digits)

    @property
    def is_elementwise(self) -> bool:
        """Whether each entry of the contribution is an entry of the upstream times a slope."""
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
    """A question has either `choices` or `accepted` numbers. The first number is the exact one."""

    prompt: str
    answer: str
    given: str
    accepted: Sequence[str] = ()
    choices: Sequence[tuple[str, str]] = ()  # a rule, and why it is wrong


@np.errstate(all="ignore")
def pose(edge: EdgeFacts) -> Question | None:
    """The question on an edge, if there is a fair one."""
    if edge.slope is not None:
        return _number_question(edge)
    chance = random.Random(f"{edge.result.name} {edge.i} {edge.rules[:1]}")
    if edge.is_elementwise and edge.upstream.size:
        return _entry_question(edge, chance)
    before, after = edge.upstream, edge.contribution
    if before.size == after.size and before.shape != after.shape and edge.gate.op != "matmul":
        return None  # the gate only changes the shape
    if not edge.rules or len(edge.rules[0]) > MAX_RULE:
        return None
    return _rule_question(edge, chance)


def _number_question(edge: EdgeFacts, place: str = "") -> Question | None:
    """Ask for the contribution of a scalar edge, or for the entry at `place` of a tensor's."""
    if not _can_be_done_by_hand(edge):
        return None
    # A student may find the slope from the operands, or from the result, as in f × (1 − f).
    for_result = digits_for(edge.result.value, edge.slope, max(edge.digits, DIGITS))
    digits, most = max(edge.operand_digits, for_result), max(MAX_DIGITS, edge.digits)
    known = [*edge.operands, edge.result]
    if digits > most:  # as for a sigmoid at 1.000…, only the operands can tell the slope
        digits, known = min(edge.operand_digits, most), edge.operands
    given, slopes = _given(known, digits), []
    for count in {digits, edge.digits}:  # a student may also work from the picture's digits
        slopes += _slopes_from(edge, count)
    if place:
        given.insert(0, f"At {place}: upstream = {number(edge.upstream, edge.digits)}")
    return Question(
        prompt=f"What does this edge add to {edge.source.name}.grad{place}?",
        answer=number(edge.contribution, edge.digits),
        given=", ".join(given),
        accepted=_accepted(edge, slopes),
    )


def _can_be_done_by_hand(edge: EdgeFacts) -> bool:
    """Whether a student can work out the local slope."""
    gate = edge.gate
    is_small = len(gate.operands) <= MAX_OPERANDS and len(gate.nodes) <= MAX_NODES
    is_scalar = edge.is_elementwise or not any(x.shape for x in [*gate.operands, *gate.nodes])
    return is_small and is_scalar


def _given(operands: list[Operand], digits: int) -> list[str]:
    """Tell the student each value: "x = 2.5", or for a plain number "3.14 is short for 3.1416"."""
    values = {operand.name: operand.value for operand in operands}
    given = []
    for name, value in values.items():
        text = number(value, digits)
        if name != text:
            given.append(
                f"{name} is short for {text}" if name == number(value) else f"{name} = {text}"
            )
    return given


def _accepted(edge: EdgeFacts, other_slopes: list[Array]) -> list[str]:
    """The exact answer, and those that a student gets from rounded numbers if they are near it."""
    upstreams = edge.upstream, _rounded(edge.upstream, edge.digits)
    slopes = *other_slopes, edge.slope, _rounded(edge.slope, edge.digits)
    products = (upstream * slope for upstream in upstreams for slope in slopes)
    near = [each for each in products if 0.5 <= each / edge.contribution <= 2]
    return list(dict.fromkeys(repr(float(each)) for each in (edge.contribution, *near)))


def _slopes_from(edge: EdgeFacts, digits: int) -> list[Array]:
    """The slopes that a student finds from the rounded operands, and from the rounded result."""
    rounded = [_rounded(value, digits) for value in edge.values]
    moved, result = edge.values, edge.result.value
    # Move the source until the gate gives the rounded result.
    moved[edge.i] = edge.source.value + (_rounded(result, digits) - result) / edge.slope
    return [edge.slope_at(rounded), edge.slope_at(moved)]


def _rounded(value: Array, digits: int) -> Array:
    return value.dtype.type(number(value, digits)) if value.dtype.kind == "f" else value


def _entry_question(edge: EdgeFacts, chance: random.Random) -> Question | None:
    """Ask about one entry of a gate that works entry by entry. There it acts as a scalar gate."""
    live = np.flatnonzero(to_host(edge.upstream))  # 0 × anything would be too easy
    index = np.unravel_index(chance.choice(live) if live.size else 0, edge.upstream.shape)

    def entry(tensor: Array) -> Array:
        return np.broadcast_to(to_host(tensor), edge.upstream.shape)[index]

    *operands, result = (Operand(x.name, entry(x.value)) for x in [*edge.operands, edge.result])
    scalar = replace(
        edge,
        operands=operands,
        result=result,
        upstream=entry(edge.upstream),
        slope=edge.slope_at([operand.value for operand in operands]),
        contribution=entry(edge.contribution),
    )
    return _number_question(scalar, f"[{', '.join(map(str, index))}]")


def _rule_question(edge: EdgeFacts, chance: random.Random) -> Question | None:
    """Ask which of several rules is right. Return None if we find no wrong one to offer."""
    rule, *wrong_rules = edge.rules
    faults = {rule: ""} | dict.fromkeys(wrong_rules, "is not the rule here")
    for text, compute, values in _common_mistakes(edge):
        if len(faults) >= MAX_CHOICES:
            break
        if fault := _fault(compute, values, edge.contribution):
            faults.setdefault(text, fault)
    if len(faults) == 1:
        return None
    choices = list(faults.items())  # `edge.rules` has at most MAX_CHOICES too
    chance.shuffle(choices)
    kind = "product" if edge.gate.op == "matmul" else "rule"
    prompt = f"Which {kind} gives the contribution to {edge.source.name}.grad?"
    known = [Operand("upstream", edge.upstream), *edge.operands]
    shapes = [f"{each.name} is {each.value.shape}" for each in known if each.value.shape]
    return Question(prompt, rule, ", ".join(shapes[:4]), choices=choices)


def _common_mistakes(edge: EdgeFacts) -> Iterator[tuple[str, Callable[..., Array], list[Array]]]:
    """Wrong rules that students try: the text of each, and a function and operands to compute it.

    We compute each one, since for some values a wrong rule gives the right numbers.
    """
    upstream, source = Operand("upstream", edge.upstream), edge.source
    tries = []
    if edge.gate.op == "matmul":
        other = edge.operands[1 - edge.i]
        source_t, other_t = (Operand(f"{x.name}ᵀ", x.value.T) for x in (source, other))
        for a, b in [(other_t, upstream), (upstream, other), (upstream, source_t)]:
            tries.append((operator.matmul, a, b) if edge.i == 0 else (operator.matmul, b, a))
    else:
        yield "upstream", operator.pos, [edge.upstream]
    count = source.value.size // max(edge.upstream.size, 1)
    if count > 1 and len(edge.operands) == 1:  # the rule of a mean, in place of that of a sum
        tries.append((operator.truediv, upstream, Operand(str(count), count)))
    tries += [
        (operator.mul, upstream, source),
        (operator.mul, upstream, edge.result),
        (operator.truediv, upstream, source),
    ]
    for op, left, right in tries:
        yield f"{left.name}{SIGNS[op]}{right.name}", op, [left.value, right.value]


def _fault(compute: Callable[..., Array], values: list[Array], wanted: Array) -> str:
    """Say why a rule does not give the `wanted` contribution. If it does, say nothing."""
    try:
        found = compute(*values)
    except (ValueError, TypeError):
        return "has shapes that do not fit together"
    if found.shape and found.shape != wanted.shape:
        return f"has shape {found.shape}, not {wanted.shape}"
    is_right = np.allclose(to_host(found), to_host(wanted), rtol=1e-4, atol=0, equal_nan=True)
    return "" if is_right else "gives other numbers"
