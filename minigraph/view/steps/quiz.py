"""The quiz's question on each edge: a number to work out, or the right rule among wrong ones."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ...core import Array
from ...core.arrays import to_host
from ..scene.numerals import DIGITS, number
from .rounding import MAX_DIGITS, GateFunction, agree, fewest_digits, rounded

WRONG_CHOICES = 3
MAX_RULE = 100  # characters, in a choice
# Slips of the pen, which turn any rule into a wrong one that looks like it.
SLIPS = [
    ("axis=0", "axis=1"),
    ("axis=1", "axis=0"),
    ("sum(", "mean("),
    ("summed", "averaged"),
    (" − ", " + "),
    ("softmax", "sigmoid"),
    (")/", ") × "),
    ("sigmoid", "tanh"),
]


@dataclass(frozen=True)
class Operand:
    """A value that a gate takes or gives. A plain number written into the gate has no wire."""

    name: str
    value: Array
    wire: int | None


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
    rule: str
    digits: int

    @property
    def is_entry_by_entry(self) -> bool:
        """Whether each entry of the contribution is that of the upstream times a local slope."""
        same_shape = self.upstream.shape == self.contribution.shape
        return same_shape and self.gate.is_small and self.gate.is_elementwise


@dataclass(frozen=True)
class Choice:
    """A rule to pick, and what is wrong with it, if anything."""

    text: str
    fault: str = ""


@dataclass(frozen=True)
class Question:
    """A question has either `choices`, or `accepted` numbers of which the first is exact."""

    prompt: str
    answer: str
    given: str
    accepted: list[str] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    precise: dict[int, str] = field(default_factory=dict)  # wires, as `given` writes them


@np.errstate(all="ignore")
def pose(facts: EdgeFacts) -> Question | None:
    """The question on an edge, if there is a fair one."""
    own = facts.operands[facts.i]
    chance = random.Random(f"{own.wire} {facts.result.wire} {facts.rule}")
    if facts.slope is not None:
        prompt = f"What does this edge add to {own.name}.grad?"
        by_hand = facts.gate.is_small and facts.gate.is_scalar
        return _number_question(facts, prompt) if by_hand else _with_slope_given(facts, prompt)
    if facts.is_entry_by_entry and own.value.size:
        return _entry_question(facts, chance)
    return _rule_question(facts, chance) if _is_worth_asking(facts) else None


def _is_worth_asking(facts: EdgeFacts) -> bool:
    """A rule is, if it is a short formula that does more than change the upstream's shape."""
    upstream, wanted = facts.upstream, facts.contribution
    only_reshapes = upstream.size == wanted.size and upstream.shape != wanted.shape
    is_formula = len(facts.rule) <= MAX_RULE and "back through" not in facts.rule
    return _is_matmul(facts) or (is_formula and not only_reshapes)


def _number_question(facts: EdgeFacts, prompt: str) -> Question:
    if (digits := _digits_to_give(facts)) is None:
        return _with_slope_given(facts, prompt)
    shown = [*facts.operands, facts.result]
    written = {each.name: number(each.value, digits) for each in shown}
    plain = {number(each.value) for each in facts.operands}  # a plain number is its own name
    given = [
        f"{name} {'is short for' if name in plain else '='} {text}"
        for name, text in written.items()
        if name != text
    ]
    # A student may also work from the picture, which has fewer digits.
    question = _accepting(facts, prompt, given, _slopes_as_written(facts, facts.digits))
    wires = {each.wire: written[each.name] for each in shown if each.wire is not None}
    return replace(question, precise=wires)


def _with_slope_given(facts: EdgeFacts, prompt: str) -> Question:
    given = [f"local slope = {number(facts.slope, facts.digits)}"]
    return _accepting(facts, prompt, given, [rounded(facts.slope, facts.digits)])


def _accepting(facts: EdgeFacts, prompt: str, given: list[str], slopes: list[Array]) -> Question:
    upstreams = facts.upstream, rounded(facts.upstream, facts.digits)
    others = [upstream * slope for upstream in upstreams for slope in (facts.slope, *slopes)]
    near = [each for each in others if 0.5 <= each / facts.contribution <= 2]  # a digit survived
    numbers = (repr(float(each)) for each in (facts.contribution, *near))
    answer = number(facts.contribution, facts.digits)
    return Question(prompt, answer, ", ".join(given), list(dict.fromkeys(numbers)))


def _slopes_as_written(facts: EdgeFacts, digits: int) -> list[Array]:
    """The slope by a formula in the rounded operands, and by one in the rounded result."""
    gate, i, values = facts.gate, facts.i, [operand.value for operand in facts.operands]
    return [
        gate.slope(i, [rounded(value, digits) for value in values]),
        gate.slope_from_result(i, values, rounded(facts.result.value, digits)),
    ]


def _digits_to_give(facts: EdgeFacts) -> int | None:
    """The digits with which any right formula gives the slope. None, if there are never enough."""
    if not np.isfinite(slope := facts.slope):
        return facts.digits
    if 0 < abs(slope) < abs(facts.result.value) / 10**MAX_DIGITS:  # a sigmoid that reads 1
        return None

    def are_enough(digits: int) -> bool:
        found = _slopes_as_written(facts, digits)
        return all(agree(each, slope, max(facts.digits, DIGITS)) for each in found)

    return fewest_digits(facts.digits, are_enough)


def _entry_question(facts: EdgeFacts, chance: random.Random) -> Question:
    """A gate that works entry by entry is a scalar gate at any one of them."""
    shape = facts.result.value.shape
    live = np.flatnonzero(to_host(facts.upstream))  # 0 × anything would be too easy
    index = np.unravel_index(chance.choice(live) if live.size else 0, shape)

    def entry(tensor: Array) -> Array:
        return np.broadcast_to(to_host(tensor), shape)[index]

    def narrowed(operand: Operand) -> Operand:
        return Operand(operand.name, entry(operand.value), None)

    operands = [narrowed(operand) for operand in facts.operands]
    scalar = replace(
        facts,
        operands=operands,
        slope=facts.gate.slope(facts.i, [operand.value for operand in operands]),
        result=narrowed(facts.result),
        upstream=entry(facts.upstream),
        contribution=entry(facts.contribution),
    )
    place, name = f"[{', '.join(map(str, index))}]", facts.operands[facts.i].name
    question = _number_question(scalar, f"What does this edge add to {name}.grad{place}?")
    upstream = number(scalar.upstream, facts.digits)
    return replace(question, given=f"At {place}: upstream = {upstream}, {question.given}")


def _rule_question(facts: EdgeFacts, chance: random.Random) -> Question | None:
    choices = {facts.rule: Choice(facts.rule)}
    for choice in _wrong_choices(facts):
        choices.setdefault(choice.text, choice)
        if len(choices) > WRONG_CHOICES:
            break
    if len(choices) == 1:
        return None
    kind = "product" if _is_matmul(facts) else "rule"
    shapes = (f"{each.name} is {each.value.shape}" for each in facts.operands if each.value.shape)
    return Question(
        f"Which {kind} gives the contribution to {facts.operands[facts.i].name}.grad?",
        facts.rule,
        ", ".join(list(shapes)[:4]),
        choices=chance.sample(list(choices.values()), len(choices)),
    )


def _is_matmul(facts: EdgeFacts) -> bool:
    op = facts.gate.wire.op
    return op is not None and op.name == "matmul" and not facts.gate.inside


def _wrong_choices(facts: EdgeFacts) -> Iterator[Choice]:
    rule = facts.rule
    slips = [(right, slip) for right, slip in SLIPS if right in rule and not _is_matmul(facts)]
    variants = [rule]
    for right, slip in slips[:2]:  # either slip and both, so the right rule is not the middle one
        variants += [variant.replace(right, slip, 1) for variant in variants]
    yield from (Choice(variant, "is not the rule here") for variant in variants[1:])
    for text, compute in _other_rules(facts).items():
        if fault := _fault(compute, facts):
            yield Choice(text, fault)


def _other_rules(facts: EdgeFacts) -> dict[str, Callable[[], Array]]:
    """What students try. Each is worked out, so that none is called wrong when it is right."""
    upstream, own, out = facts.upstream, facts.operands[facts.i], facts.result
    rules: dict[str, Callable[[], Array]] = {}
    if (terms := own.value.size // max(out.value.size, 1)) > 1 and len(facts.operands) == 1:
        rules[f"upstream/{terms}"] = lambda: upstream / terms  # a sum taken for a mean
    if _is_matmul(facts):
        other = facts.operands[1 - facts.i]

        def product(name: str, matrix: Array, on_the_left: bool) -> None:
            if on_the_left:
                rules[f"{name} @ upstream"] = lambda: matrix @ upstream
            else:
                rules[f"upstream @ {name}"] = lambda: upstream @ matrix

        left = facts.i == 1
        product(f"{other.name}ᵀ", other.value.T, not left)
        product(other.name, other.value, left)
        product(f"{own.name}ᵀ", own.value.T, left)
    return rules | {
        "upstream": lambda: upstream,
        f"upstream × {own.name}": lambda: upstream * own.value,
        f"upstream × {out.name}": lambda: upstream * out.value,
        f"upstream/{own.name}": lambda: upstream / own.value,
    }


def _fault(compute: Callable[[], Array], facts: EdgeFacts) -> str:
    """Why a rule does not give the contribution, or nothing if it does."""
    wanted = facts.contribution
    try:
        found = compute()
    except (ValueError, TypeError):
        return "has shapes that do not fit together"
    if found.shape and found.shape != wanted.shape:
        return f"has shape {found.shape}, not {wanted.shape}"
    is_right = np.allclose(found, wanted, rtol=1e-4, atol=0, equal_nan=True)
    return "" if is_right else "gives other numbers"
