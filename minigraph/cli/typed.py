"""What `explain` and `derive` share: a formula and its values, from the words of a command."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import Node, as_node
from . import formula
from .spelling import MAX_LENGTH, NAME, FormulaError, plain, refuse_unclear_sign

LIMITS = (
    f"Functions: {', '.join(formula.FUNCTION_NAMES)}. A formula may have "
    f"{MAX_LENGTH:,} characters and be {formula.MAX_DEPTH} operations deep."
)


def add_parser(subparsers: Any, name: str, purpose: str, example: str) -> Any:
    """Add a command whose first argument is a formula, and return its parser."""
    description = f"{purpose.capitalize()}, as in: minigraph {name} {example}"
    parser = subparsers.add_parser(name, help=purpose, description=description, epilog=LIMITS)
    parser.add_argument("formula", metavar="FORMULA", help="put it in quotes")
    return parser


def options_first(words: Sequence[str]) -> list[str]:
    """Put `--` before the formula, or argparse would take -x^2 for an option."""
    options: list[str] = []
    others: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            others += remaining
        elif word in ("-o", "--output"):
            options.append(f"--output={next(remaining, '')}")
        elif re.fullmatch(r"-h|-o=.*|--[a-z]{2,}(=.*)?", word):
            options.append(word)
        else:
            others.append(word)
    return [*options, "--", *others]


def say(command: str, message: object) -> None:
    """One line on stderr."""
    from ..view.scene.numerals import one_line  # the views load only for these commands

    print(f"minigraph {command}: {one_line(message, limit=400)}", file=sys.stderr)


def headed(typed: str) -> tuple[str, str]:
    """The name in front of `f(x) = ...`, if there is one, and the formula itself."""
    heading = re.match(rf"\s*({NAME})\s*(\([\w\s,]*\)\s*)?=(?!=)", typed)
    return (heading[1], typed[heading.end() :]) if heading else ("", typed)


def graph_of(typed: str, leaves: Mapping[str, Node]) -> Node:
    """The scalar that a formula gives."""
    name, text = headed(typed)
    result = as_node(formula.read(text, leaves))
    if result.shape:
        raise FormulaError(
            f"the result must be a scalar, and has shape {result.shape}: "
            "wrap it in sum(...), pick an entry with [0], or write w@x for a dot product"
        )
    if not result.name and (name or "f" not in leaves):
        result.named(name or "f")
    return result


def values_of(assignments: Sequence[str]) -> dict[str, tuple[Any, str]]:
    """For each name in its plain spelling: the value, and the name as it was typed."""
    # The shell cuts `z=[1, 2]` and `x = 3` at the spaces, so join the words and cut anew.
    stray, *pieces = re.split(rf"(?<![^\s,;])({NAME})\s*=", " ".join(assignments))
    if stray.strip():
        raise FormulaError(f"expected name=value, not {stray[:40]!r}; is the formula in quotes?")
    values = {}
    for typed, text in zip(pieces[::2], pieces[1::2], strict=True):
        if (name := plain(typed)) in values:
            raise FormulaError(f"{typed} is given two values")
        try:
            values[name] = _value(text.strip(" ,;")), typed
        except FormulaError as error:
            raise FormulaError(f"in the value of {typed}, {error}") from error
    return values


def _value(text: str) -> Any:
    def with_commas(row: re.Match[str]) -> str:  # [1 -2 3], as NumPy prints it
        return re.sub(r"(?<=[\d.])\s+(?=[-−+]?[\d.])", ",", row[0])

    text = re.sub(r"\]\s*\[", "],[", re.sub(r"\[[^][,()]*\]", with_commas, text))
    refuse_unclear_sign(plain(text))
    if "," in text and not re.search(r"[(\[]", text):
        raise FormulaError("a comma is unclear: write 1.5 for a fraction, or [1,5] for a vector")
    return formula.read(text)
