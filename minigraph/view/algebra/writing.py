"""Write a term as text.

`Writer` writes plain mathematics, such as Xᵀ(P − Y)/N. `TableWriter` writes every operator, as in
Xᵀ @ (P − Y)/8. A subclass changes the notation mostly through its `FORMS`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import ClassVar

from rich.cells import cell_len

from ...core.text import printable
from ..scene.numerals import padded
from ..scene.symbols import keywords_of
from . import terms
from .terms import HALF, ONE, OPPOSITE, Powers, Rational, Term, number, product

MAX_WIDTH = 86  # a row with more characters is continued on the next line
RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
RAISED = str.maketrans("0123456789", RAISED_DIGITS)
# A word, which may have accents and primes. The second w is w#2.
NAME = r"[^\W\d][\w\u0300-\u036f]*['′]*(#\d+)?|∞"
# The order of the factors in a product. Those with a lower number come first, and any other has 3.
PLACES = {
    "constant": 0, "gradient": 0, "@": 0, "count": 1, "symbol": 1, "array": 1, "softmax": 1,
    "one_hot": 1, "+": 2, "sigmoid": 4,
}  # fmt: skip


class Binds(IntEnum):
    """How tightly some text holds together. A sum is loose, so it needs brackets in a product."""

    SUM, FRACTION, PRODUCT, POWER, ATOM = range(5)


Piece = tuple[str, Binds]


class Writer:
    """Writes plain mathematics. X W is a matrix product, and A ⊙ B goes entry by entry.

    Attributes:
        names: The terms that are written as a name.
        written: Each term that was written so far, in order.
    """

    DIGITS = 15
    GRADIENT = Binds.FRACTION  # how tightly ∂L/∂w binds
    # The signs between two terms. EACH is for two tensors, entry by entry.
    MINUS, TIMES, EACH, MATMUL, APPROXIMATELY = " − ", " ", " ⊙ ", " ", "≈"
    OVER = "/"
    SUBSCRIPTS: ClassVar[dict[terms.Shape, str]] = {(0,): "ᵢ", (1,): "ⱼ"}  # by the axes of a Σ
    FORMS: ClassVar[dict[str, str]] = {
        "()": "({})", "call": "{}({})", "[]": "[{}]", "condition": "[{}]", "negative": "−{}",
        "root": "√({})", "root of a number": "√{}", "T": "{}ᵀ", "inv": "{}⁻¹", "T inv": "{}⁻ᵀ",
        "abs": "|{}|", "norm": "‖{}‖", "sigmoid": "σ({})", "gradient": "∂{}/∂{}",
    }  # fmt: skip

    def __init__(self, names: Mapping[Term, str], parts: Iterable[Term] = ()) -> None:
        self.names = names
        self.written: dict[Term, None] = {}
        self._shows_kept_axes = any(map(_tells_row_from_vector, parts))

    def __call__(self, term: Term, at_least: Binds = Binds.SUM) -> str:
        """Write a term. It gets brackets if it binds less tightly than `at_least`."""
        self.written[term] = None
        if term in self.names:
            return self(terms.symbol(self.names[term], term.shape), at_least)
        text, binds = self.defined(term)
        return text if binds >= at_least else self.form("()", text)

    def form(self, key: str, *texts: str) -> str:
        """Fill in one of the `FORMS`. A sign that has no entry there, such as <, stays as it is."""
        return self.FORMS.get(key, key).format(*texts)

    def meaning(self, name: Term, term: Term, in_full: bool = False) -> str:
        """Write the right side of `name = term`. `in_full` spells it out even if it has a name."""
        if term.args and (in_full or self.names.get(term) == name.data):  # we want no p = p
            text, _ = self.defined(term)
            return text
        return self(term)

    def defined(self, term: Term) -> Piece:
        """Write out the formula of a term, even if the term has a name."""
        match term:
            case Term("gradient"):
                return self.form("gradient", *map(self.name, term.data)), self.GRADIENT
            case Term("symbol", data=name) if name != name.rstrip(RAISED_DIGITS):  # as in (σ²)²
                return self.name(name), Binds.POWER
            case Term("+" | "*") if len(term.summands) > 1:
                return self._sum(term), Binds.SUM
            case Term("number" | "*") | Term("^", [_, Term("number", shape=())]):
                return self._product(term)
            case Term("^", [base, exponent]):
                return self.power(self(base, Binds.ATOM), exponent), Binds.POWER
            case Term("@" | "outer"):
                return self.matmul(term)
            case Term("T", [Term("inv", [x])]) | Term("inv", [Term("T", [x])]) if (
                term.arg not in self.names
            ):
                return self.form("T inv", self(x, Binds.ATOM)), Binds.POWER
            case Term("T" | "inv", [x]):
                return self.form(term.op, self(x, Binds.ATOM)), Binds.POWER
            case Term("reshape", [Term(ndim=1) as vector], shape=(1, _)):
                return self.row(vector), Binds.POWER
        return self._atom(term), Binds.ATOM

    def _atom(self, term: Term) -> str:
        """Write a term that never needs brackets around it: a name, an index or a call."""
        match term:
            case Term("symbol" | "constant" | "count"):
                return self.name(str(term.data))
            case Term("index", [x, index]):
                return self._indexed(self(x, Binds.ATOM), index.data, *index.args)
            case Term("at"):
                return self._indexed(self.word("at"), term.data, *term.args)
            case Term("reshape", [Term(ndim=1) as vector], shape=(_, 1)):
                return self._indexed(self(vector, Binds.ATOM), ":, None")
            case Term("Σ" | "mean"):
                return self._total(term)
            case Term("reshape", [x], shape=()):  # this is the sum of a single entry
                return self.form("call", self.form("Σ"), self(x))
            case Term("reshape", [x]):
                return self.call("reshape", x, keywords=str(term.shape))
            case Term("abs" | "norm" | "sigmoid", [x]):
                return self.form(term.op, self(x))
            case Term(sign, [a, b]) if sign in OPPOSITE:
                return self.form("condition", f"{self(a)} {self.form(sign)} {self(b)}")
            case Term("softmax" | "one_hot", data=axes):
                params = {} if axes == (term.ndim - 1,) else {"axis": axes}
                return self.call(term.op, *term.args, keywords=keywords_of(params))
            case Term("custom" | "algorithm" | "backward", data=(name, keywords, _)):
                return self.call(name, *term.args, keywords=keywords)
        return self.call(term.op, *term.args, keywords=term.data)

    def layout(self, blocks: Mapping[str, list[list[str]]]) -> str:
        """Put each block of rows under its title. A row is a left side, and sides that equal it."""
        texts = []
        for title, rows in blocks.items():
            if rows:
                width = max((cell_len(left) for left, *sides in rows if sides), default=0)
                lines = [line for row in rows for line in _lines_of_row(width, *row)]
                texts.append("\n  ".join([title, *lines]))
        return "\n\n".join(texts)

    def name(self, name: str) -> str:
        """Write a name. If it could be read as a formula, as a+b could, it gets quotes."""
        return name if re.fullmatch(NAME, name) else f"“{name}”"

    def word(self, text: str) -> str:
        """Write the name of a function, or its keywords."""
        return text

    def prose(self, text: str) -> str:
        """Write a part of one of our own sentences."""
        return text

    def number(self, value: Rational) -> str:
        """Write a number that is not negative."""
        return f"{float(value):.{self.DIGITS}g}" if value < 1e308 else "∞"

    def power(self, base: str, exponent: Term) -> str:
        """Write x², or x^y if the exponent is not a whole number."""
        raised = self(exponent, Binds.ATOM)
        return base + raised.translate(RAISED) if raised.isdecimal() else f"{base}^{raised}"

    def fraction(self, above: Term, below: Term) -> str:
        """Write one product over another."""
        return f"{self(above, Binds.PRODUCT)}{self.OVER}{self(below, Binds.POWER)}"

    def row(self, vector: Term) -> str:
        """Write the transpose of a vector. That of A x is xᵀAᵀ."""
        match vector:
            case Term("@", [Term(ndim=2) as matrix, x]) if vector not in self.names:
                return self._times_matrix(self.row(x), matrix.T)
        return self.form("T", self(vector, Binds.ATOM))

    def matmul(self, term: Term) -> Piece:
        """Write A B, A x, xᵀy or x yᵀ."""
        a, b = term.args
        left = self(a, Binds.PRODUCT if a.op == "@" else Binds.POWER)
        if term.op == "outer":
            return f"{left}{self.MATMUL}{self.row(b)}", Binds.PRODUCT
        if a.ndim == 1:
            left = self.row(a)
        return self._times_matrix(left, b), Binds.PRODUCT

    def _times_matrix(self, left: str, right: Term) -> str:
        """Write the matrix product of some text and a term. A (B C) needs no brackets."""
        at_least = Binds.POWER
        match right:
            case Term("@" | "outer", [Term(ndim=1 | 2), Term(ndim=1 | 2)]):
                at_least = Binds.PRODUCT
        text = self(right, at_least)
        # Xᵀw needs no space, but Xᵀ log(p) and Xᵀ [Z > 0] do.
        is_word_or_condition = re.match(r"\[|[^\W\dᵀ]{2}", text)
        if self.MATMUL == " " and left.endswith(("ᵀ", "⁻¹")) and not is_word_or_condition:
            return f"{left}{text}"
        return f"{left}{self.MATMUL}{text}"

    def _sum(self, term: Term) -> str:
        """Write a sum. It starts with a positive summand, so we get p − y and not −y + p."""
        parts = list(map(_with_mean, term.summands))
        if term.shape:  # a Σ goes last, as in G − Σ(G ⊙ P)
            parts.sort(key=lambda part: any(base.op in ("Σ", "mean") for base in part.powers))

        def can_be_first(part: Term) -> bool:
            is_loss = part.size > 4 and not term.shape  # a loss stays in front of its penalty
            return part.coefficient > 0 or is_loss

        first = max(parts, key=can_be_first)  # of those that can, this is the earliest
        parts.remove(first)
        text = self(first)
        for part in parts:
            if part.coefficient < 0:
                text += f"{self.MINUS}{self(-part, Binds.FRACTION)}"
            else:
                text += f" + {self(part, Binds.FRACTION)}"
        return text

    def _product(self, term: Term) -> Piece:
        """Write a product. Its factors with a negative exponent go below a fraction bar."""
        coefficient, powers = term.coefficient, term.powers
        if coefficient < 0:
            return self._negative(term)
        first, *_ = term.factors
        if first.is_number and first.shape:  # an array that is filled with one number
            lengths = ", ".join(map(str, term.shape))
            if coefficient == 0:
                return self.call("zeros", keywords=lengths), Binds.ATOM
            powers[Term("ones", (), term.shape, lengths)] = 1
        divisor = 1 if _is_decimal(coefficient) else coefficient.denominator
        below = {base: -n for base, n in powers.items() if n < 0}
        if below or divisor > 1:
            above = product(coefficient * divisor, powers | dict.fromkeys(below, 0))
            return self.fraction(above, product(divisor, below)), Binds.FRACTION
        return self._factors(coefficient, powers)

    def _negative(self, term: Term) -> Piece:
        """Write a product with a minus in front. But −(y − p) is written p − y."""
        for base, n in term.powers.items():
            if n == 1 and _subtracts_probability(base):
                rest = product(-term.coefficient, term.powers | {base: 0}, term.shape)
                return self._product(rest * terms.add(-base))
        return self.form("negative", self(-term, Binds.FRACTION)), Binds.SUM

    def _factors(self, coefficient: Rational, powers: Powers) -> Piece:
        """Write a product that has no divisor: the number, then the scalars, then the tensors."""
        if not powers:
            return self.number(coefficient), Binds.ATOM
        if coefficient == 1 and len(powers) == 1:
            return self._raised(*powers.popitem()), Binds.POWER
        scalars = [] if coefficient == 1 else [self.number(coefficient)]
        tensors = []
        # After scalars alone, a matrix product needs no brackets: 2 X w, but y ⊙ (X w).
        tensor_count = sum(base.is_tensor for base in powers)
        for base in sorted(powers, key=_place):
            factor = product(1, {base: powers[base]})
            if base.is_tensor:
                tensors.append(self(factor, Binds.PRODUCT if tensor_count == 1 else Binds.POWER))
            else:
                scalars.append(self(factor, Binds.POWER))
        if tensors:
            scalars.append(self.EACH.join(tensors))
        return self.TIMES.join(scalars), Binds.PRODUCT

    def _raised(self, base: Term, n: Rational) -> str:
        if n == 1:
            return self(base, Binds.POWER)
        if n == HALF:
            return self.form("root of a number" if base.is_number else "root", self(base))
        return self.power(self(base, Binds.ATOM), number(n))

    def _indexed(self, text: str, template: str, *arrays: Term) -> str:
        """Write `text[index]`. The template of the index has a {} for each of its arrays."""
        index = template.replace("None", "{none}").format(
            *map(self, arrays), none=self.word("None")
        )
        return text + self.form("[]", index)

    def _total(self, term: Term) -> str:
        """Write a Σ or a mean: with its sign if it has one, and otherwise as NumPy's call."""
        x = term.arg
        match terms.picked(term):
            case (Term("one_hot", [label, _], ndim=1), vector):  # Σ(one_hot(y) p) is p[y]
                return self._indexed(self(vector, Binds.ATOM), "{}", label)
        if sign := self.sum_sign(term):
            return self.form("call", sign, self(x))
        keywords = keywords_of({"axis": term.data, "keepdims": term.ndim == x.ndim})
        return self.call(term.op.replace("Σ", "sum"), x, keywords=keywords)

    def sum_sign(self, term: Term) -> str:
        """The sign for a Σ or a mean, if it has one: Σ for all entries, and Σᵢ or Σⱼ for a matrix.

        Σᵢ gives a vector and Σⱼ gives a column, so each lines up with the matrix that was summed.
        """
        if self._shows_kept_axes and term.shape[:1] == (1,):
            return ""
        sign = self.form(term.op)
        if not term.is_tensor:
            return sign
        lines_up = term.arg.ndim == 2 and (term.ndim == 2 or term.data == (0,))
        if lines_up and term.data in self.SUBSCRIPTS:
            return sign + self.SUBSCRIPTS[term.data]
        return ""

    def call(self, name: str, *args: Term, keywords: str | None = None) -> str:
        """Write a call, such as f(x, y, axis=0)."""
        listed = list(map(self, args))
        if keywords:
            listed.append(self.word(printable(keywords)))
        quoted = Writer.name(self, printable(name))
        return self.form("call", self.word(quoted), ", ".join(listed))


def _lines_of_row(width: int, left: str, *sides: str) -> list[str]:
    """A row with its left side padded to `width`. A side that finds no room starts a new line."""
    start = padded(left, width)
    lines, line = [], start
    for side in sides:
        if line != start and len(line + side) >= MAX_WIDTH:
            lines.append(line)
            line = " " * width
        line += f" {side}"
    return [*lines, line]


def _with_mean(term: Term) -> Term:
    """If a product has the factors Σ(x)/N, where x has N entries, turn them into mean(x)."""
    powers = term.powers
    for x, n in powers.items():
        if x.op == "Σ" and n == 1:
            count = terms.count(*terms.lengths_along(x.arg, x.data))
            if all(powers.get(length, 0) <= -times for length, times in count.powers.items()):
                return terms.multiply(term, count, x**-1, replace(x, op="mean"))
    return term


def _subtracts_probability(term: Term) -> bool:
    """Whether a term is like y − p, where p is a sigmoid or a softmax. 1 − p does not count."""
    if term.op != "+" or ONE in term.args:
        return False
    return any((-x).op in ("sigmoid", "softmax") for x in term.args)


def _tells_row_from_vector(term: Term) -> bool:
    """Whether an op would act differently on a row of shape (1, n) and on a vector, and gets a row.

    Σᵢ stands for both. So if any op tells them apart, a sum that gives a row must say `keepdims`.
    """
    match term:
        case Term("+" | "*" | "^") | Term("Σ", shape=()):
            return False
        case Term(op, data=None) if op not in ("@", "outer", "T", "index", "at"):
            return False  # a function with no keywords
    return any(x.shape[:1] == (1,) for x in term.args)


def _place(factor: Term) -> int:
    """Where a factor stands in a product. The upstream gradient is first, and σ (1 − σ) is last."""
    match factor:
        case Term(data="upstream"):
            return 0
        case Term("+", [_, _]) if ONE in factor.args and factor.ops & {"sigmoid", "tanh"}:
            return 4
    return PLACES.get(factor.op, 3)


def _is_decimal(value: Rational) -> bool:
    """Whether people write a number with a point. They write 0.1 and 1.5, but 1/2 and 2/3."""
    if value in (0.5, 0.25, 0.125):
        return False
    return value.denominator > 1000 or 1000 % value.denominator == 0


class TableWriter(Writer):
    """Writes for the table and the page: every operator is written, and a vector is no column."""

    DIGITS = 6
    TIMES, EACH, MATMUL = " × ", " × ", " @ "
    SUBSCRIPTS: ClassVar[dict[terms.Shape, str]] = {}
    FORMS: ClassVar[dict[str, str]] = {
        **Writer.FORMS, "condition": "({})", "=": "==", "negative": "-{}", "root": "sqrt({})",
        "root of a number": "sqrt({})", "inv": "inv({})", "T inv": "inv({})ᵀ", "norm": "norm({})",
        "sigmoid": "sigmoid({})", "Σ": "sum",
    }  # fmt: skip

    def name(self, name: str) -> str:
        """Write a name without quotes, as the rest of the table does."""
        return name

    def matmul(self, term: Term) -> Piece:
        """Write A @ B, or outer(x, y)."""
        a, b = term.args
        if term.op == "outer":
            return self.call("outer", a, b), Binds.ATOM
        return self._times_matrix(self(a, Binds.POWER), b), Binds.PRODUCT
