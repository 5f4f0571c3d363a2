"""The result of the search: a line of the user's code, and what is known about it."""

from __future__ import annotations

import linecache
import re
import sys
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from .blame import Finding
from .claims import Claim, is_close
from .instrument import RESULT
from .matches import Matches
from .references import Reference
from .values import Value

_KINDS = {"value": "{}", "slope": "the local slope in {}", "gradient": "the gradient of {}"}
_KINDS["share"] = "one term of the gradient of {}"


@dataclass(frozen=True)
class Line:
    """A line of a backward pass that was written by hand.

    Attributes:
        file: The name under which Python compiled the code.
        number: That of the statement's first line. It is 0 if no search could be made.
        text: The line itself.
        name: The variable that it writes.
        cell: The number of its cell, in a running notebook.
        reason: What is known about it, in words.
        proven: Whether the slip is on this line. If not, it is on one of those `between`.
        last_right: The line of the last gradient before the slip that is right, if there is one.
        first_wrong: The line of the first value that is shown to be wrong.
        between: Every line that may hold the slip, in the order in which they ran.
    """

    file: str = ""
    number: int = 0
    text: str = ""
    name: str = ""
    cell: int | None = None
    reason: str = ""
    proven: bool = False
    last_right: Line | None = None
    first_wrong: Line | None = None
    between: tuple[Line, ...] = ()

    def __str__(self) -> str:
        place = f"cell {self.cell}, line " if self.cell else f"{PureWindowsPath(self.file).name}:"
        return f"{place}{self.number}   {self.text}".rstrip()


def _line(value: Value) -> Line:
    """The line on which the statement of a value starts."""
    file, number, _ = value.statement
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell and getattr(shell.compile, "_filename_map", {}).get(file)
    return Line(file, number, linecache.getline(file, number).strip(), value.name, cell)


def line_of(found: Finding, matches: Matches, claim: Claim) -> Line:
    """Put a finding into fields and words."""

    def described(reference: Reference) -> str:
        values = matches.references.values[reference.node]
        names = [v.name for v in values if v.name != RESULT and v.role != "argument"]
        names += [*(value.text for value in values), "a value of the forward pass"]
        is_weight = reference.node is None or reference.node in matches.references.weights
        name = claim.name if is_weight and reference.is_gradient else next(filter(None, names))
        return _KINDS[reference.kind].format(name)

    wrong, needed, suspects, misread = found
    *others, line = {v.statement: _line(v) for v in sorted(suspects, key=lambda v: v.time)}.values()
    verb = "does not step down" if wrong is claim.value and claim.factor != 1 else ""
    fault = f"{verb or _fault(wrong, needed)} {described(needed)}" if needed else "goes wrong first"
    reason, last = f"{wrong.name or RESULT} {fault}.", None
    if right := [v for v in matches.behind(wrong)[:-1] if v.name and matches.gradients(v)]:
        last = _line(right[-1])
        earlier = "The previous " * (last.name == wrong.name)
        reason = f"{earlier}{last.name} is right, and {reason}"
    if misread and misread[1].kind != "slope":
        reason += f" It would be right with {described(misread[1])} in place of {misread[0].name}."
    elif wrong.is_sum and line.number != wrong.statement[1] and not others:
        reason += f" The loop ends before line {wrong.statement[1]} has added every term."
    if numbers := ", ".join(str(each.number) for each in others):
        reason += f" The slip is on line {numbers} or {line.number}."
    facts: Any = {"last_right": last, "first_wrong": _line(wrong), "between": (*others, line)}
    return replace(line, reason=re.sub("^the ", "The ", reason), proven=not others, **facts)


def _fault(wrong: Value, needed: Reference) -> str:
    ratio = np.linalg.norm(wrong.array) / np.linalg.norm(needed.array)
    if wrong.array.size != needed.array.size:
        return f"has shape {wrong.array.shape}, and so is not"
    factors = (each for each in (ratio, -ratio) if is_close(wrong.array, each * needed.array))
    if wrong.array.size > 1 and (factor := next(factors, 0)):
        return f"is {factor:.4g} times what it should be, as"
    return "is not"
