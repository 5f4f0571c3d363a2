"""Terms as LaTeX, for pdfLaTeX with amsmath and for a notebook's MathJax."""

import re
import unicodedata
from collections.abc import Mapping
from typing import ClassVar

from .terms import Rational, Term, factors, product
from .writing import Binds, Writer

MAX_ROW = 150  # characters of source
# fmt: off
GREEK = {c: unicodedata.name(c).split()[-1].lower() for c in "αβγδεζηθικμνξπρστυφχψω"}
GREEK |= {"λ": "lambda"}  # which Unicode spells lamda
GREEK |= {c: GREEK[c.lower()].title() for c in "ΓΔΘΛΞΠΣΦΨΩ"}
ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde"}
ACCENTS |= {"\u0304": "bar", "\u0307": "dot", "\u0308": "ddot"}
# In braces, a sign gets no space around it, and < starts no HTML tag.
ESCAPED = {c: f"\\{c}" for c in "_%&#${} "} | {c: f"{{{c}}}" for c in "<>+-=*/:[]|!?;'"}
COMMANDS = GREEK | {"ℓ": "ell", "ϵ": "epsilon", "ε": "varepsilon", "∞": "infty", "…": "ldots"}
COMMANDS |= {"\\": "backslash", "^": "wedge", "~": "sim", "′": "prime"}
ESCAPED |= {c: f"{{\\{command}}}" for c, command in COMMANDS.items()}
MARKS = "[\u0300-\u036f]*"  # accents, which follow their letter
LETTER = rf"([^\W\d_]{MARKS}|∞)(?:([0-9₀-₉]+)|_([^\W_]+))?(['′]*)"


class LatexWriter(Writer):
    """LaTeX that needs amsmath alone. Letters that pdfLaTeX lacks are left in `\\text`."""

    GRADIENT = Binds.POWER  # a built-up fraction needs no brackets in a product
    FORMS: ClassVar[dict[str, str]] = {
        "()": r"\left({}\right)", "call": r"{}\!\left({}\right)", "[]": r"\left[{}\right]",
        "test": r"\left[{}\right]", "prose": r"\text{{{}}}", "axes": "_i _j", "negative": "-{}",
        "minus": " - ", "times": r"\, ", "each": r" \odot ", "@": r"\, ", "root": r"\sqrt{{{}}}",
        "√": r"\sqrt{{{}}}", "T": r"{}^\top", "inv": "{}^{{-1}}", "T inv": r"{}^{{-\top}}",
        "abs": r"\left|{}\right|", "norm": r"\left\|{}\right\|", "≤": r"\le", "≥": r"\ge",
        "sigmoid": r"\sigma\!\left({}\right)", "Σ": r"\sum\nolimits", "mean": r"\mathrm{mean}",
        "gradient": r"\frac{{\partial {}}}{{\partial {}}}", "≠": r"\ne", "≈": r"\approx",
    }  # fmt: skip

    def layout(self, blocks: Mapping[str, list[list[str]]]) -> str:
        """The rows of an `align*`. A long row goes on below."""

        def aligned(left: str, *sides: str) -> str:
            gap = " \\\\\n&" if len("".join(sides)) > MAX_ROW else " "
            row = gap.join(filter(None, [" ".join(sides[:-1]), *sides[-1:]]))
            return f"{left} &{row}" if row else f"&{left}"

        texts = (" \\\\\n".join(aligned(*row) for row in rows) for rows in blocks.values())
        text = " \\\\[1.5ex]\n".join(filter(None, texts))
        return re.sub(r"(\\mathrm\{\w+\})\\,|\\,(?= \\mathrm)", r"\1\\;", text)  # words need room

    def name(self, name: str) -> str:
        """One letter is set in italics, with what follows as a subscript, and a word upright."""
        if not (match := re.fullmatch(LETTER, name)):
            return self.word(super().name(name))
        letter, digits, word, primes = match.groups()
        below = unicodedata.normalize("NFKC", digits) if digits else word and self.word(word)
        return _escaped(letter) + (f"_{{{below}}}" if below else "") + "'" * len(primes)

    def word(self, text: str) -> str:
        """Upright, with nothing in it that TeX or a browser would obey."""
        return rf"\mathrm{{{''.join(map(_escaped, re.findall(f'(?s).{MARKS}', text)))}}}"

    def number(self, value: Rational) -> str:
        """With a power of ten in place of an e."""
        digits, _, tens = super().number(value).replace("∞", r"\infty").partition("e")
        factor = "" if digits == "1" else rf"{digits} \cdot "
        return f"{{{factor}10^{{{int(tens)}}}}}" if tens else digits

    def power(self, base: str, exponent: Term) -> str:
        """Raised."""
        return f"{base}^{{{self(exponent)}}}"

    def fraction(self, above: Term, below: Term) -> str:
        """A scalar divisor stands in front of a tensor or a Σ, as in 1/N Xᵀδ."""
        coefficient, powers = factors(above)
        if below.shape or not any(x.shape or x.op == "Σ" for x in powers) or above.size == 1:
            return rf"\frac{{{self(above)}}}{{{self(below)}}}"
        rest = self(product(1, powers), Binds.PRODUCT)
        return rf"\frac{{{self.number(coefficient)}}}{{{self(below)}}}\, {rest}"


def _escaped(letter: str) -> str:
    """One character, with its accents."""
    if known := ESCAPED.get(letter) or ESCAPED.get(unicodedata.normalize("NFKC", letter)):
        return known  # the µ of a keyboard is not the Greek letter, until it is normalised
    if len(parts := unicodedata.normalize("NFD", letter)) > 1 and parts[-1] in ACCENTS:
        return f"\\{ACCENTS[parts[-1]]}{{{_escaped(parts[:-1])}}}"
    if letter.isascii() and (letter.isalnum() or letter in "(),."):
        return letter
    return _escaped(letter[0]) if letter[1:] else rf"\text{{{letter}}}"
