"""Terms in writing: as plain mathematics, or with every operator spelled out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import IntEnum
from fractions import Fraction
from typing import ClassVar

from ...core.text import printable
from . import terms
from .terms import ONE, OPPOSITE, Powers, Rational, Term, factors, negative, product, summands

MAX_WIDTH = 86  # characters; a longer row goes on below
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
NAME = r"[^\W\d][\w\u0300-\u036f]*['′]*|∞"  # with accents and primes
AXIS_BOUND = ("@", "outer", "T", "index", "at")


class Binds(IntEnum):
    """How tightly a piece of text holds together."""

    SUM, FRACTION, PRODUCT, POWER, ATOM = range(5)


Piece = tuple[str, Binds]


class Writer:
    """Plain mathematics. Side by side is a matrix product or a scalar's, and ⊙ goes by entry."""

    DIGITS, GRADIENT = 15, Binds.FRACTION
    FORMS: ClassVar[dict[str, str]] = {
        "()": "({})", "call": "{}({})", "[]": "[{}]", "test": "[{}]", "prose": "{}", "axes": "ᵢ ⱼ",
        "negative": "−{}", "minus": " − ", "times": " ", "each": " ⊙ ", "@": " ", "root": "√({})",
        "√": "√{}", "T": "{}ᵀ", "inv": "{}⁻¹", "T inv": "{}⁻ᵀ", "abs": "|{}|", "norm": "‖{}‖",
        "sigmoid": "σ({})", "Σ": "Σ", "mean": "mean", "gradient": "∂{}/∂{}",
    }  # fmt: skip

    def __init__(self, names: Mapping[Term, str], parts: Iterable[Term] = ()) -> None:
        self.names = names
        self.written: dict[Term, None] = {}  # in order
        self.shows_kept_axes = any(map(_tells_row_from_vector, parts))

    def __call__(self, term: Term, at_least: Binds = Binds.SUM) -> str:
        """A term, in brackets if it binds less tightly than asked."""
        self.written[term] = None
        named = (self.name(self.names[term]), Binds.ATOM) if term in self.names else None
        text, binds = named or self.defined(term)
        return text if binds >= at_least else self.FORMS["()"].format(text)

    def defined(self, term: Term) -> Piece:
        """A term written out, even if it has a name."""
        forms, args = self.FORMS, term.args
        match term.op:
            case "symbol" | "constant" | "count":
                return self.name(str(term.data)), Binds.ATOM
            case "gradient":
                return forms["gradient"].format(*map(self.name, term.data)), self.GRADIENT
            case "+" | "*" if len(summands(term)) > 1:
                return self._sum(term), Binds.SUM
            case "^" if args[1].op != "number" or args[1].shape:
                return self.power(self(args[0], Binds.ATOM), args[1]), Binds.POWER
            case "number" | "*" | "^":
                return self._product(term)
            case "@" | "outer":
                return self.matmul(term)
            case "T" | "inv" if {term.op, args[0].op} == {"T", "inv"} and args[0] not in self.names:
                return forms["T inv"].format(self(args[0].args[0], Binds.ATOM)), Binds.POWER
            case "T" | "inv":
                return forms[term.op].format(self(args[0], Binds.ATOM)), Binds.POWER
            case "reshape" if len(args[0].shape) == 1 and term.shape == (1, *args[0].shape):
                return self.row(args[0]), Binds.POWER
            case "reshape" if len(args[0].shape) == 1 and term.shape == (*args[0].shape, 1):
                return self(args[0], Binds.ATOM) + self._index(":, None"), Binds.ATOM
            case "reshape" if term.shape:
                return self.call("reshape", *args, keywords=str(term.shape)), Binds.ATOM
            case "index":
                return self(args[0], Binds.ATOM) + self._index(
                    args[1].data, *args[1].args
                ), Binds.ATOM
            case "at":
                return self.word("at") + self._index(term.data, *args), Binds.ATOM
            case "abs" | "norm" | "sigmoid":
                return forms[term.op].format(self(args[0])), Binds.ATOM
            case "Σ" | "mean" | "reshape":  # a reshape to no axes is the sum of a single entry
                return self._total(term), Binds.ATOM
            case sign if sign in OPPOSITE:
                test = f" {forms.get(sign, sign)} ".join(map(self, args))
                return forms["test"].format(test), Binds.ATOM
            case "softmax" | "one_hot":
                axis = None if term.data == (len(term.shape) - 1,) else _axis(term.data)
                return self.call(term.op, *args, keywords=axis), Binds.ATOM
            case "custom" | "backward":
                return self.call(term.data[0], *args, keywords=term.data[1]), Binds.ATOM
        return self.call(term.op, *args, keywords=term.data), Binds.ATOM

    def layout(self, blocks: Mapping[str, list[list[str]]]) -> str:
        """Blocks of rows under their titles, lined up after each row's first piece."""
        texts = []
        for title, rows in blocks.items():
            width, lines = max((len(row[0]) for row in rows if row[1:]), default=0), [title]
            for left, *sides in rows:
                lines.append(" ".join([left.ljust(width), *sides]))
                if len(lines[-1]) > MAX_WIDTH and len(sides) > 1:
                    lines[-1:] = lines[-1][: -len(sides[-1]) - 1], f"{'':{width}} {sides[-1]}"
            texts.append("\n  ".join(lines))
        return "\n\n".join(text for text in texts if text not in blocks)

    def name(self, name: str) -> str:
        """A name that could be read as a formula is quoted."""
        return name if re.fullmatch(NAME, name) else f"“{name}”"

    def word(self, text: str) -> str:
        """A function's name or its keywords."""
        return text

    def number(self, value: Rational) -> str:
        """A number that is not negative."""
        return f"{float(value):.{self.DIGITS}g}" if value < 1e308 else "∞"

    def power(self, base: str, exponent: Term) -> str:
        """x², or else x^y."""
        raised = self(exponent, Binds.ATOM)
        return base + raised.translate(RAISED) if raised.isdecimal() else f"{base}^{raised}"

    def fraction(self, above: Term, below: Term) -> str:
        """One product over another."""
        at_least = Binds.FRACTION if above.op == "*" else Binds.PRODUCT
        return f"{self(above, at_least)}/{self(below, Binds.POWER)}"

    def row(self, vector: Term) -> str:
        """A vector, transposed."""
        if vector.op == "@" and len(vector.args[0].shape) == 2 and vector not in self.names:
            return self._after(self.row(vector.args[1]), terms.transpose(vector.args[0]))
        return self.FORMS["T"].format(self(vector, Binds.ATOM))

    def matmul(self, term: Term) -> Piece:
        """A B, A x, xᵀy or x yᵀ."""
        a, b = term.args
        left = self(a, Binds.PRODUCT if a.op == "@" else Binds.POWER)
        if term.op == "outer":
            return left + self.FORMS["@"] + self.row(b), Binds.PRODUCT
        return self._after(self.row(a) if len(a.shape) == 1 else left, b), Binds.PRODUCT

    def _after(self, left: str, right: Term) -> str:
        is_chain = right.op in ("@", "outer") and all(len(x.shape) <= 2 for x in right.args)
        gap, text = self.FORMS["@"], self(right, Binds.PRODUCT if is_chain else Binds.POWER)
        # Xᵀw, but Xᵀ log(p) and Xᵀ [Z > 0].
        touches = left.endswith(("ᵀ", "⁻¹")) and not re.match(r"\[|[^\W\dᵀ]{2}", text)
        return left + ("" if touches and gap == " " else gap) + text

    def _sum(self, term: Term) -> str:
        parts = [_with_mean(part) for part in summands(term)]
        if term.shape:  # G - Σ(G P), whichever came first
            parts.sort(key=lambda part: any(base.op in ("Σ", "mean") for base in factors(part)[1]))
        # p - y, but a loss stays in front of its penalty.
        leads = (x for x in parts if factors(x)[0] > 0 or (x.size > 4 and not term.shape))
        first = next(leads, parts[0])
        parts.remove(first)
        text = self(first)
        for part in parts:
            is_minus = factors(part)[0] < 0
            text += self.FORMS["minus"] if is_minus else " + "
            text += self(negative(part) if is_minus else part, Binds.FRACTION)
        return text

    def _product(self, term: Term) -> Piece:
        coefficient, powers = factors(term)
        if coefficient < 0:
            for base, n in powers.items():  # p - y, and not -(y - p)
                ops = {negative(x).op for x in base.args} if base.op == "+" else set()
                if n == 1 and ONE not in base.args and ops & {"sigmoid", "softmax"}:
                    rest = product(-coefficient, powers | {base: 0}, term.shape)
                    return self._product(terms.multiply(rest, terms.add(negative(base))))
            return self.FORMS["negative"].format(self(negative(term), Binds.FRACTION)), Binds.SUM
        if (first := term.args[0] if term.op == "*" else term).op == "number" and first.shape:
            filled = Term("ones" if coefficient else "zeros", data=str(list(term.shape))[1:-1])
            coefficient, powers[replace(filled, shape=term.shape)] = coefficient or 1, 1
        divisor = 1 if _is_decimal(coefficient) else coefficient.denominator
        below = {base: -n for base, n in powers.items() if n < 0}
        if below or divisor > 1:
            above = product(coefficient * divisor, {b: n for b, n in powers.items() if n > 0})
            return self.fraction(above, product(divisor, below)), Binds.FRACTION
        return self._factors(coefficient, powers)

    def _factors(self, coefficient: Rational, powers: Powers) -> Piece:
        """The number, then the scalars, then the tensors."""
        scalars = [] if coefficient == 1 and powers else [self.number(coefficient)]
        if len(scalars) + len(powers) == 1:
            return (scalars[0], Binds.ATOM) if scalars else self._raised(*powers.popitem())
        powers = dict(sorted(powers.items(), key=lambda item: _place(item[0])))
        tensors = [base for base in powers if set(base.shape) - {1}]
        texts = {}
        for base, n in powers.items():  # a matrix product needs no brackets after scalars alone
            binds = Binds.PRODUCT if tensors == [base] else Binds.POWER
            texts[base] = self(product(1, {base: n}), binds)
        scalars += [text for base, text in texts.items() if base not in tensors]
        each = self.FORMS["each"].join(texts[base] for base in tensors)
        return self.FORMS["times"].join(filter(None, [*scalars, each])), Binds.PRODUCT

    def _raised(self, base: Term, n: Rational) -> Piece:
        if n == 1:
            return self(base, Binds.POWER), Binds.POWER
        if n == Fraction(1, 2):
            form = self.FORMS["√" if base.op == "number" else "root"]
            return form.format(self(base)), Binds.POWER
        return self.power(self(base, Binds.ATOM), product(n, {})), Binds.POWER

    def _index(self, template: str, *arrays: Term) -> str:
        blanks = self.FORMS["[]"].format(template.replace("None", "{none}"))
        return blanks.format(*map(self, arrays), none=self.word("None"))

    def _total(self, term: Term) -> str:
        (x,), axes = term.args, term.data
        if (pick := terms.picked(term)) and pick[0].op == "one_hot" and len(x.shape) == 1:
            return self(pick[1], Binds.ATOM) + self._index("{}", pick[0].args[0])
        if sign := self.sum_sign(term):
            return self.FORMS["call"].format(sign, self(x))
        keywords = _axis(axes) + ", keepdims=True" * (len(term.shape) == len(x.shape))
        return self.call(term.op.replace("Σ", "sum"), x, keywords=keywords)

    def sum_sign(self, term: Term) -> str:
        """Σ for all entries, and Σᵢ or Σⱼ for a matrix's sums that line up with it as they are."""
        sign, subscripts = self.FORMS.get(term.op, self.FORMS["Σ"]), self.FORMS["axes"].split()
        if self.shows_kept_axes and term.shape[:1] == (1,):
            return ""
        if not set(term.shape) - {1}:
            return sign
        lines_up = len(term.args[0].shape) == 2 and (len(term.shape) == 2 or term.data == (0,))
        return sign + subscripts[term.data[0]] if lines_up and subscripts else ""

    def call(self, name: str, *args: Term, keywords: str | None = None) -> str:
        """f(x, y, axis=0)."""
        listed = [*map(self, args), *([self.word(printable(keywords))] if keywords else [])]
        quoted = Writer.name(self, printable(name))
        return self.FORMS["call"].format(self.word(quoted), ", ".join(listed))


def _with_mean(term: Term) -> Term:
    """A product with Σ(x)/N as mean(x), if it has that."""
    powers = factors(term)[1]
    for x in (x for x, n in powers.items() if x.op == "Σ" and n == 1):
        count = terms.count(*(x.args[0].shape[axis] for axis in x.data))
        if all(powers.get(length, 0) <= -n for length, n in factors(count)[1].items()):
            return terms.multiply(term, count, terms.power(x, -1), replace(x, op="mean"))
    return term


def _tells_row_from_vector(term: Term) -> bool:
    """Whether it matters here that an operand has a first axis of length 1, which Σᵢ leaves out."""
    by_entry = term.op in ("+", "*", "^") or (term.data is None and term.op not in AXIS_BOUND)
    is_total = term.op == "Σ" and not term.shape
    return not (by_entry or is_total) and any(x.shape[:1] == (1,) for x in term.args)


def _place(factor: Term) -> int:
    """Where a factor stands: the upstream gradient first, and σ (1 - σ) last."""
    if factor.op == "+" and ONE in factor.args and len(factor.args) == 2:
        return 4 if any(x.op in ("sigmoid", "tanh") for x in terms.subterms([factor])) else 2
    places = {"constant": 0, "gradient": 0, "@": 0, "+": 2, "sigmoid": 4}
    places |= dict.fromkeys(["count", "symbol", "array", "softmax", "one_hot"], 1)
    return 0 if factor.data == "upstream" else places.get(factor.op, 3)


def _axis(axes: tuple[int, ...]) -> str:
    return f"axis={axes[0] if len(axes) == 1 else axes}"


def _is_decimal(value: Rational) -> bool:
    """Whether people write this with a point: 0.1 and 1.5, but 1/2 and 2/3."""
    is_plain_fraction = value in (Fraction(1, 2), Fraction(1, 4), Fraction(1, 8))
    return value.denominator > 1000 or (1000 % value.denominator == 0 and not is_plain_fraction)


class TableWriter(Writer):
    """For the table and the page: every operator is written, and a vector is not a column."""

    DIGITS = 6
    FORMS: ClassVar[dict[str, str]] = Writer.FORMS | {
        "test": "({})", "=": "==", "axes": "", "negative": "-{}", "times": " × ", "each": " × ",
        "@": " @ ", "root": "sqrt({})", "√": "sqrt({})", "inv": "inv({})", "T inv": "inv({})ᵀ",
        "norm": "norm({})", "sigmoid": "sigmoid({})", "Σ": "sum",
    }  # fmt: skip

    def name(self, name: str) -> str:
        """As it is in the rest of the table."""
        return name

    def matmul(self, term: Term) -> Piece:
        """A @ B, or outer(x, y)."""
        if term.op == "outer":
            return self.call("outer", *term.args), Binds.ATOM
        return self._after(self(term.args[0], Binds.POWER), term.args[1]), Binds.PRODUCT
