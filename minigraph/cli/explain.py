"""`minigraph explain`: the chain rule on a formula, as a table and as a picture."""

from __future__ import annotations

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import minigraph as mg

from ..core import as_node
from . import formula
from .spelling import MAX_LENGTH, NAME, FormulaError, plain, refuse_unclear_sign

EXAMPLE = 'minigraph explain "1/(1+exp(-(w*x+b)))" w=2 x=-1 b=3 -o neuron.html'


def add_command(subparsers: argparse._SubParsersAction[Any]) -> None:
    """Add the `explain` command."""
    parser = subparsers.add_parser(
        "explain",
        help="show the chain rule on a formula",
        description=f"Show the chain rule on a formula. For example: {EXAMPLE}",
        epilog=f"Functions: {', '.join(formula.FUNCTION_NAMES)}. A formula may have "
        f"{MAX_LENGTH:,} characters and be {formula.MAX_DEPTH} operations deep.",
    )
    parser.add_argument("formula", metavar="FORMULA", help="with a scalar result; put it in quotes")
    parser.add_argument(
        "values", metavar="name=value", nargs="*", default=[], help="as in x=2 or z=[1,2,3]"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path,
        help="also save the picture (.svg .png .pdf .dot) or the step-through page (.html)",
    )  # fmt: skip
    parser.add_argument("--expand", action="store_true", help="open composites such as sigmoid")
    parser.set_defaults(run=run)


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


def run(args: argparse.Namespace) -> int:
    """Print the table, and save the picture if asked. Any mistake gets one line."""
    from ..view.numerals import one_line  # the views load only for this command
    from ..view.picture import suffix_of

    def say(message: object) -> None:
        print(f"minigraph explain: {one_line(message, limit=400)}", file=sys.stderr)

    try:
        if args.output is not None:
            suffix_of(args.output)
        result, unused = graph_of(args.formula, args.values)
        with warnings.catch_warnings(record=True, action="always") as problems:
            result.backward()
        print(mg.explain(result, args.expand))
        if args.output is not None:
            mg.draw(result, args.expand).save(args.output)
    except (ValueError, OSError, RuntimeError) as error:
        say(error)
        return 2
    if unused:
        say(f"the formula does not use {', '.join(unused)}")
    for problem in problems:
        say(problem.message)
    return 0


def graph_of(typed: str, assignments: Sequence[str]) -> tuple[mg.Node, list[str]]:
    """The scalar that a formula gives, and the names that it leaves unused."""
    variables = _variables(assignments)
    heading = re.match(rf"\s*({NAME})\s*(\([\w\s,]*\)\s*)?=(?!=)", typed)  # f(x) = ...
    result = as_node(formula.read(typed[heading.end() if heading else 0 :], variables))
    if result.shape:
        raise FormulaError(
            f"the result must be a scalar, and has shape {result.shape}: "
            "wrap it in sum(...), pick an entry with [0], or write w@x for a dot product"
        )
    if not result.name and (heading or "f" not in variables):
        result.named(heading[1] if heading else "f")
    used = set(result.variables())
    return result, [name for name, variable in variables.items() if variable not in used]


def _variables(assignments: Sequence[str]) -> dict[str, mg.Node]:
    """The shell cuts `z=[1, 2]` and `x = 3` at the spaces, so join the words and cut anew."""
    stray, *pieces = re.split(rf"(?<![^\s,;])({NAME})\s*=", " ".join(assignments))
    if stray.strip():
        raise FormulaError(
            f"expected name=value, and got {stray[:40]!r}; is the formula in quotes?"
        )
    variables = {}
    for typed, text in zip(pieces[::2], pieces[1::2], strict=True):
        if (name := plain(typed)) in variables:
            raise FormulaError(f"{typed} is given two values")
        try:
            variables[name] = mg.variable(_value(text.strip(" ,;")), name=typed)
        except FormulaError as error:
            raise FormulaError(f"in the value of {typed}, {error}") from error
    return variables


def _value(text: str) -> Any:
    def with_commas(row: re.Match[str]) -> str:  # [1 -2 3], as NumPy prints it
        return re.sub(r"(?<=[\d.])\s+(?=[-−+]?[\d.])", ",", row[0])

    text = re.sub(r"\]\s*\[", "],[", re.sub(r"\[[^][,()]*\]", with_commas, text))
    refuse_unclear_sign(plain(text))
    if "," in text and not re.search(r"[(\[]", text):
        raise FormulaError("a comma is unclear: write 1.5 for a fraction, or [1,5] for a vector")
    return formula.read(text)
