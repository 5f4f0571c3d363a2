"""The result of a gradient check: facts for programs, and an explanation for people."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...core import Node
from ...core.text import printable
from ..numeric import Verdict
from .patterns import Pattern

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..locate.wrong_line import SourceLine
    from .plot import Curve

_COLOURS = {"pass": "#2f9a48", "fail": "#e5534b", "inconclusive": "#b7791f"}


@dataclass(frozen=True)
class Entry:
    """One entry of the gradient, as claimed and as measured."""

    argument: str
    index: tuple[int, ...]
    claimed: float
    measured: float  # NaN if it could not be measured
    allowance: float  # how far apart the two may be

    @property
    def label(self) -> str:
        """The entry as it is written in code, such as W[3, 1]."""
        return f"{self.argument}{list(self.index)}" if self.index else self.argument


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """What `gradcheck` found. It is truthy only on a pass, and prints as an explanation."""

    verdict: Verdict
    reason: str | None = None  # why it is inconclusive
    worst: Entry | None = None
    pattern: Pattern | None = None
    line: SourceLine | None = None  # the first wrong line of a backward pass by hand
    culprit: str | None = None  # the name of the primitive whose rule is wrong
    culprit_input: int | None = None
    node: Node | None = None  # where the failure arose: the culprit's node, or a stop_gradient
    evaluations: int = 0  # of f
    checked: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    summary: str
    details: tuple[tuple[str, str], ...] = ()  # each a heading and a paragraph
    _output: Node | None = field(default=None)
    _curve: Curve | None = field(default=None)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        lines = [textwrap.fill(printable(f"{self.verdict.upper()}: {self.summary}"), 88)]
        for heading, text in self.details:
            start, (code, prose) = f"  {heading + ':':<13}", _split(heading, text)
            indent = " " * len(start)
            lines += [start + code] if code else []  # a line of code is never wrapped
            first = indent if code else start
            wrapper = textwrap.TextWrapper(88, first, indent, break_on_hyphens=False)
            lines.append(wrapper.fill(prose))
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        colour = _COLOURS[self.verdict]
        cell = 'style="text-align:left;vertical-align:top;padding-right:1em"'
        rows = "".join(
            f"<tr><th {cell}>{heading}</th><td {cell}>{_html(heading, text)}</td></tr>"
            for heading, text in self.details
        )
        # The class keeps MathJax away from a name with $ in it.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {colour};'
            f'padding:0.3em 0.8em;max-width:52em"><b style="color:{colour}">'
            f"{self.verdict.upper()}</b>: {html.escape(printable(self.summary))}"
            f"<table>{rows}</table></div>"
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the error against the step size, for the worst entry. It needs matplotlib."""
        from .plot import plot

        if self._curve is None:
            raise ValueError(f"no slope was measured, so there is nothing to plot: {self.summary}")
        return plot(self._curve, self.verdict, ax)

    def draw(self) -> Any:
        """Draw the graph around the node where the failure arose."""
        from ...view import draw

        if self.node is None or self._output is None:
            raise ValueError("this report blames no node of a graph, so there is nothing to draw")
        note = (
            f"wrong rule for input {self.culprit_input}" if self.culprit else "gradient lost here"
        )
        return draw(self._output, focus=self.node, highlight=self.node, note=note)


def _split(heading: str, text: str) -> tuple[str, str]:
    """The line of code that a detail opens with, if any, and the rest."""
    code, _, prose = (
        text.partition("\n") if heading in ("Line", "Near", "Guard") else ("", "", text)
    )
    return printable(code), printable(prose)


def _html(heading: str, text: str) -> str:
    code, prose = map(html.escape, _split(heading, text))
    return f'<code style="white-space:pre-wrap">{code}</code><br>{prose}' if code else prose
