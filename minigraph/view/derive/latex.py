"""Terms as LaTeX, for pdfLaTeX with amsmath and for a notebook's MathJax."""

import re
import unicodedata
from collections.abc import Mapping
from typing import ClassVar

from .terms import Rational, Term, factors, product
from .writing import Binds, Writer

MAX_ROW = 150  # characters of source
# fmt: off
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", (
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda",
    "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega", "Gamma",
    "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega",
), strict=True))
ACCENTS = {
    "\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar",
    "\u0307": "dot", "\u0308": "ddot",
}
# In braces, a sign gets no space around it, and < starts no HTML tag.
ESCAPED = {c: f"\\{c}" for c in "_%&#${} "} | {c: f"{{{c}}}" for c in "<>+-=*/:[]|!?;"} | {
    "\\": r"{\backslash}", "^": r"{\wedge}", "~": r"{\sim}", "∞": r"{\infty}", "…": r"{\ldots}",
    "“": r"\text{``}", "”": r"\text{''}",
}
# fmt: on


class LatexWriter(Writer):
    """LaTeX that needs amsmath alone. Letters that pdfLaTeX lacks are left in `\\text`."""

    GRADIENT = Binds.POWER  # a built-up fraction needs no brackets in a product
    FORMS: ClassVar[dict[str, str]] = {
        "()": r"\left({}\right)", "call": r"{}\!\left({}\right)", "[]": r"\left[{}\right]",
        "test": r"\left[{}\right]", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx",
        "negative": "-{}", "minus": " - ", "times": r"\, ", "each": r" \odot ", "@": " ",
        "T": r"{}^\top", "abs": r"\left|{}\right|", "root": r"\sqrt{{{}}}", "Σ": r"\sum",
        "Σ0": r"\sum\nolimits_i", "Σ1": r"\sum\nolimits_j", "sigmoid": r"\sigma",
        "gradient": r"\frac{{\partial {}}}{{\partial {}}}",
    }  # fmt: skip

    def layout(self, blocks: Mapping[str, list[list[str]]]) -> str:
        """The rows of an `align*`. A long row goes on below."""

        def aligned(left: str, *sides: str) -> str:
            gap = " \\\\\n&" if len("".join(sides)) > MAX_ROW else " "
            return f"{left} &{gap.join(sides)}" if sides else f"&{left}"

        texts = (" \\\\\n".join(aligned(*row) for row in rows) for rows in blocks.values())
        return " \\\\[1.5ex]\n".join(filter(None, texts))

    def name(self, name: str) -> str:
        """One letter is set in italics, with any digits below it, and a word upright."""
        stem = name.rstrip("0123456789₀₁₂₃₄₅₆₇₈₉")
        digits = unicodedata.normalize("NFKC", name[len(stem) :])
        if stem in GREEK.values():
            letter = f"\\{stem}"
        elif len(stem) == 1 and (stem.isalpha() or stem == "∞"):
            letter = _escaped(stem)
        else:
            return self.word(super().name(name))
        return f"{letter}_{{{digits}}}" if digits else letter

    def word(self, text: str) -> str:
        """Upright, with nothing in it that TeX or a browser would obey."""
        return rf"\mathrm{{{''.join(map(_escaped, text))}}}"

    def prose(self, text: str) -> str:
        """As text, but for the signs in it."""
        signs = {"Σᵢ": r"{\textstyle\sum_i}", "Σⱼ": r"{\textstyle\sum_j}", "": ""}
        return "".join(signs.get(x, rf"\text{{{x}}}") for x in re.split("(Σ.)", text))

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
        is_wide = any(x.shape or x.op == "Σ" or (x.op == "+" and x.size > 4) for x in powers)
        if below.shape or not is_wide:
            return rf"\frac{{{self(above)}}}{{{self(below)}}}"
        rest = self(product(1, powers), Binds.PRODUCT)
        return rf"\frac{{{self.number(coefficient)}}}{{{self(below)}}}\, {rest}"


def _escaped(character: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", character))
    if len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{_escaped(base)}}}"
    if character in GREEK:
        return f"{{\\{GREEK[character]}}}"
    is_plain = character.isascii() and (character.isalnum() or character in "(),.")
    return character if is_plain else ESCAPED.get(character, rf"\text{{{character}}}")
