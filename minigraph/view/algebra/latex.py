"""Write a term as LaTeX. It must work in pdfLaTeX with amsmath, and in a notebook's MathJax."""

import re
import unicodedata
from collections.abc import Mapping
from typing import ClassVar

from .terms import Rational, Shape, Term, product
from .writing import RAISED_DIGITS, Binds, Writer

MAX_ROW = 150  # a row with more characters of LaTeX is continued on the next line
# fmt: off
GREEK = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "ζ": "zeta", "η": "eta",
    "θ": "theta", "ι": "iota", "κ": "kappa", "λ": "lambda", "μ": "mu", "ν": "nu", "ξ": "xi",
    "π": "pi", "ρ": "rho", "σ": "sigma", "τ": "tau", "υ": "upsilon", "φ": "phi", "χ": "chi",
    "ψ": "psi", "ω": "omega", "Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi",
    "Π": "Pi", "Σ": "Sigma", "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega",
}
COMMANDS = {
    **GREEK, "ℓ": "ell", "ϵ": "epsilon", "ε": "varepsilon", "∞": "infty", "…": "ldots",
    "\\": "backslash", "^": "wedge", "~": "sim", "′": "prime",
}
ACCENTS = {
    "\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar",
    "\u0307": "dot", "\u0308": "ddot",
}
# fmt: on
ESCAPED = {
    **{c: f"\\{c}" for c in "_%&#${} "},
    # In braces, a sign gets no space around it, and a < cannot start an HTML tag.
    **{c: f"{{{c}}}" for c in "<>+-=*/:[]|!?;'"},
    **{c: f"{{\\{command}}}" for c, command in COMMANDS.items()},
}
MARKS = "[\u0300-\u036f]*"  # the accents on a letter, which Unicode puts after it
# One letter, then digits or an underscore and a word, and then primes: x, W2, h_prev, y'.
LETTER = rf"([^\W\d_]{MARKS}|∞)(?:([0-9₀-₉]+)|[_#]([^\W_]+))?(['′]*)"
POWER = f"(.*[^{RAISED_DIGITS}])([{RAISED_DIGITS}]+)"  # a name such as σ²
NEXT_ROW, NEXT_BLOCK = " \\\\\n", " \\\\[1.5ex]\n"


class LatexWriter(Writer):
    """Writes LaTeX that needs only amsmath. A letter that pdfLaTeX lacks is put in `\\text`."""

    GRADIENT = Binds.POWER  # a \frac needs no brackets in a product
    MINUS, TIMES, EACH, MATMUL, APPROXIMATELY = " - ", r"\, ", r" \odot ", r"\, ", r"\approx"
    SUBSCRIPTS: ClassVar[dict[Shape, str]] = {(0,): "_i", (1,): "_j"}
    FORMS: ClassVar[dict[str, str]] = {
        "()": r"\left({}\right)", "call": r"{}\!\left({}\right)", "[]": r"\left[{}\right]",
        "condition": r"\left[{}\right]", "negative": "-{}", "root": r"\sqrt{{{}}}",
        "root of a number": r"\sqrt{{{}}}", "T": r"{}^\top", "inv": "{}^{{-1}}",
        "T inv": r"{}^{{-\top}}", "abs": r"\left|{}\right|", "norm": r"\left\|{}\right\|",
        "sigmoid": r"\sigma\!\left({}\right)", "gradient": r"\frac{{\partial {}}}{{\partial {}}}",
        "Σ": r"\sum\nolimits", "mean": r"\mathrm{{mean}}", "≤": r"\le", "≥": r"\ge", "≠": r"\ne",
    }  # fmt: skip

    def layout(self, blocks: Mapping[str, list[list[str]]]) -> str:
        """Write the rows of an `align*`, with a gap after each block and no titles."""
        texts = [NEXT_ROW.join(map(_aligned, rows)) for rows in blocks.values() if rows]
        text = NEXT_BLOCK.join(texts)
        # Next to a word, the thin space of a product is too thin, so use a wider one.
        return re.sub(r"(\\mathrm\{\w+\})\\,|\\,(?= \\mathrm)", r"\1\\;", text)

    def name(self, name: str) -> str:
        """Write one letter in italics, with the rest as its subscript. Write a word upright."""
        if power := re.fullmatch(POWER, name):
            base, exponent = power.groups()
            return f"{self.name(base)}^{{{unicodedata.normalize('NFKC', exponent)}}}"
        match = re.fullmatch(LETTER, name)
        if match is None:
            return self.word(super().name(name))
        letter, digits, word, primes = match.groups()
        subscript = ""
        if digits:
            subscript = f"_{{{unicodedata.normalize('NFKC', digits)}}}"
        elif word:
            subscript = f"_{{{self.word(word)}}}"
        primes = primes.replace("′", "'")
        return f"{_escaped(letter)}{subscript}{primes}"

    def word(self, text: str) -> str:
        """Write text upright. It is escaped, so neither TeX nor a browser takes it as a command."""
        letters = re.findall(f"(?s).{MARKS}", text)
        return rf"\mathrm{{{''.join(map(_escaped, letters))}}}"

    def prose(self, text: str) -> str:
        """Write a part of one of our own sentences."""
        return rf"\text{{{text}}}"

    def number(self, value: Rational) -> str:
        """Write a number that is not negative, with a power of ten in place of an e."""
        digits, _, tens = super().number(value).replace("∞", r"\infty").partition("e")
        if not tens:
            return digits
        factor = "" if digits == "1" else rf"{digits} \cdot "
        return f"{{{factor}10^{{{int(tens)}}}}}"

    def power(self, base: str, exponent: Term) -> str:
        """Write a power. Any exponent can be raised."""
        return f"{base}^{{{self(exponent)}}}"

    def fraction(self, above: Term, below: Term) -> str:
        """Write a fraction. A scalar divisor stands in front of a tensor or a Σ, as in 1/N Xᵀδ."""
        has_tensor = any(x.shape or x.op == "Σ" for x in above.powers)
        if below.shape or not has_tensor or above.size == 1:
            return rf"\frac{{{self(above)}}}{{{self(below)}}}"
        rest = self(product(1, above.powers), Binds.PRODUCT)
        return rf"\frac{{{self.number(above.coefficient)}}}{{{self(below)}}}\, {rest}"


def _aligned(row: list[str]) -> str:
    """One row of an `align*`, with an & after its left side. A long row takes two lines."""
    left, *sides = row
    match sides:
        case []:
            return f"&{left}"
        case [*earlier, last] if earlier and len("".join(sides)) > MAX_ROW:
            return f"{left} &{' '.join(earlier)}{NEXT_ROW}&{last}"
    return f"{left} &{' '.join(sides)}"


def _escaped(letter: str) -> str:
    """One character and its accents, as LaTeX."""
    # A keyboard's µ is another character than the Greek letter, until it is normalised.
    for spelling in letter, unicodedata.normalize("NFKC", letter):
        if spelling in ESCAPED:
            return ESCAPED[spelling]
    *others, accent = list(unicodedata.normalize("NFD", letter))  # ŷ becomes y and a hat
    plain = "".join(others)
    if plain and accent in ACCENTS:
        return f"\\{ACCENTS[accent]}{{{_escaped(plain)}}}"
    if re.fullmatch("[a-zA-Z0-9(),.]", letter):
        return letter
    if len(letter) > 1:  # leave out an accent that LaTeX does not have
        return _escaped(letter[0])
    return rf"\text{{{letter}}}"
