"""What `explain` and `derive` share: a formula and its values, from the words of a command."""

import itertools
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import Node, as_node
from . import formula
from .spelling import MAX_LENGTH, NAME, FormulaError, plain, refuse_unclear_sign


def add_parser(subparsers: Any, name: str, purpose: str, example: str) -> Any:
    """Add a command whose first argument is a formula, and return its parser."""
    description = f"{purpose.capitalize()}, as in: minigraph {name} {example}"
    limits = f"{MAX_LENGTH:,} characters and be {formula.MAX_DEPTH} operations deep"
    epilog = f"Functions: {', '.join(formula.FUNCTION_NAMES)}. A formula may have {limits}."
    parser = subparsers.add_parser(name, help=purpose, description=description, epilog=epilog)
    parser.add_argument("formula", metavar="FORMULA", help="put it in quotes")
    return parser


def options_first(words: Sequence[str]) -> list[str]:
    """Put `--` before the formula, or argparse would take -x^2 for an option."""
    options: list[str] = []
    others, remaining = ["--"], iter(words)
    for word in itertools.takewhile(lambda word: word != "--", remaining):
        word += f"={next(remaining, '')}" if word in ("-o", "--output", "--wrt") else ""
        (options if re.fullmatch(r"-h|-o=.*|--[a-z]{2,}(=.*)?", word) else others).append(word)
    return [*options, *others, *remaining]


def say(command: str, message: object) -> None:
    """One line on stderr."""
    from ..view.scene.numerals import one_line  # the views load only for these commands

    print(f"minigraph {command}: {one_line(message, limit=400)}", file=sys.stderr)


def headed(typed: str) -> tuple[str, str]:
    """The name in front of `f(x) = ...`, if there is one, and the formula itself."""
    heading = re.match(rf"\s*({NAME})\s*(\([\w\s,]*\)\s*)?=(?!=)", typed)
    return (heading[1], typed[heading.end() :]) if heading else ("", typed)


def graph_of(typed: str, leaves: Mapping[str, Node], any_shape: bool = False) -> Node:
    """The node that a formula gives, which must be a scalar unless `any_shape`."""
    name, text = headed(typed)
    result = as_node(formula.read(text, leaves))
    if result.shape and not any_shape:
        advice = "wrap it in sum(...), pick an entry with [0], or write w@x for a dot product"
        raise FormulaError(f"the result must be a scalar, and has shape {result.shape}: {advice}")
    if not result.name and (name or not (result.shape or "f" in leaves)):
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
