"""The result of a gradient check: facts for programs, and an explanation for people."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import Array, Node
from ...core.text import printable
from ..numeric import Probe, Verdict
from .patterns import Pattern

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..mend import Line
    from ..symptoms import Symptom

_COLOURS = {"pass": "#2f9a48", "fail": "#e5534b", "inconclusive": "#b7791f"}
_ERROR = "|central difference − claimed slope|"


@dataclass(frozen=True)
class Entry:
    """One entry of the gradient, as claimed and as measured.

    Attributes:
        argument: The name of its array.
        index: Its position in that.
        claimed: Its slope, as the code under test gives it.
        measured: Its slope by finite differences, or NaN if that could not be measured.
        allowance: How far apart the two may be.
    """

    argument: str
    index: tuple[int, ...]
    claimed: float
    measured: float
    allowance: float

    @property
    def label(self) -> str:
        """The entry as it is written in code, such as W[3, 1]."""
        return f"{self.argument}{list(self.index)}" if self.index else self.argument


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """What a check found. It is truthy only on a pass, and prints as an explanation.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        reason: Why it is inconclusive: a "kink", the "edge" of f's domain, "noise" in f, a
            "rounded" part of f, an "unsteady" gradient, a "random" f, or a "non-finite" one.
        worst: The entry that shows the verdict best, if a single one was measured. For several
            outputs its slopes are those of a randomly weighted sum. In a Jacobian its `argument`
            is "J" and its `index` is (row, column).
        pattern: What the wrong entries have in common, if anything.
        line: The wrong line of a backward pass by hand, if a fix for it is proved: its `file`,
            `number` and `text`, the `fix`, and in `others` the lines with further slips.
        near: If no fix is found: the same facts, with the lines that may be wrong in `between`.
        mended: From `check_script`: the whole source with the fixes in it, or else None.
        symptoms: What keeps the model from learning, whatever the verdict. Each has a `kind`, a
            `text`, and a `line` or None.
        graph: The loss as a node at the checked weights, in the code's own names. It is None if
            the result is no single number, or if the code computes it out of our sight.
        culprit: The name of the primitive whose rule is wrong.
        culprit_input: The number of the input that this rule is for.
        node: Where a graph's failure arose: the culprit's node, a `stop_gradient` or a kink.
        evaluations: How many values of f the comparison used.
        rate: The learning rate, if the gradient was read from a step that has one.
        checked: The names of the arrays and numbers that were checked.
        unchecked: Those of the others that f depends on.
        summary: The first line of the explanation.
        details: The rest of it, as (heading, text) pairs. A text's last line is prose, and any
            lines before that are code.
    """

    verdict: Verdict
    reason: str | None = None
    worst: Entry | None = None
    pattern: Pattern | None = None
    line: Line | None = None
    near: Line | None = None
    mended: str | None = None
    symptoms: tuple[Symptom, ...] = ()
    graph: Node | None = None
    culprit: str | None = None
    culprit_input: int | None = None
    node: Node | None = None
    evaluations: int = 0
    rate: float | None = None
    checked: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    summary: str
    details: tuple[tuple[str, str], ...] = ()
    _output: Node | None = None
    _curve: Curve | None = None

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        lines = [textwrap.fill(printable(f"{self.verdict.upper()}: {self.summary}"), 88)]
        for heading, text in self.details:
            *code, prose = map(printable, text.split("\n"))  # a line of code is never wrapped
            rows = [*code, *textwrap.wrap(prose, 73, break_on_hyphens=False)]
            lines.append(f"  {heading + ':':<13}" + f"\n{'':15}".join(rows))
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        colour = _COLOURS[self.verdict]
        cell = 'style="text-align:left;vertical-align:top;padding-right:1em"'
        rows = "".join(
            f"<tr><td {cell}><b>{heading}</b></td><td {cell}>{_html(text)}</td></tr>"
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
        """Plot the error against the step size, for the worst entry. It needs matplotlib.

        A right gradient makes a V, with rounding on the left and curvature on the right. A wrong
        one has a flat floor above the allowance.

        Args:
            ax: Where to plot. By default, in a new figure.

        Returns:
            The axes.
        """
        if self._curve is None:
            raise ValueError(f"no slope was measured, so there is nothing to plot: {self.summary}")
        return _plot(self._curve, self.verdict, ax)

    def draw(self) -> Any:
        """Draw the graph around the node where the failure arose.

        Returns:
            The picture, as from `mg.draw`.
        """
        from ...view import draw

        if self.node is None or self._output is None:
            raise ValueError("this report blames no node of a graph, so there is nothing to draw")
        note = f"wrong rule for input {self.culprit_input}" if self.culprit else "gradient lost"
        return draw(self._output, focus=self.node, highlight=self.node, note=note)


def _html(text: str) -> str:
    *code, prose = map(html.escape, map(printable, text.split("\n")))
    return (
        "".join(f'<div><code style="white-space:pre-wrap">{line}</code></div>' for line in code)
        + prose
    )


@dataclass(frozen=True, eq=False)
class Curve:
    """How far the central difference is from the claimed slope, at each step size."""

    label: str
    steps: Array
    errors: Array
    chosen: float  # the step that the verdict rests on
    allowance: float


def curve_of(probe: Probe, sizes: Array, label: str, is_costly: bool) -> Curve | None:
    """Measure the step sizes now, so that a report need not keep f. If f is costly, skip most."""
    line, stride = probe.line, 3 if is_costly else 1
    steps = line.steps(sizes)[-30::stride]
    errors = np.abs([line.central(step) - probe.claimed for step in steps])
    if not np.isfinite(errors).any():
        return None
    return Curve(label, np.array(steps), errors, probe.measured.step, probe.allowance)


def _plot(curve: Curve, verdict: str, ax: Axes | None) -> Axes:
    """A right gradient makes a V: rounding falls and curvature rises. A wrong one has a floor."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plot() needs the `plot` extra: pip install matplotlib") from error
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
    heights = np.append(curve.errors, curve.allowance)
    floor = heights.min(where=heights > 0, initial=1) / 10  # a log axis has no 0
    ax.set(xscale="log", yscale="log", xlabel="step size", ylabel=_ERROR)
    ax.plot(curve.steps, np.maximum(curve.errors, floor), "o-", markersize=4, label="error")
    if np.isfinite(curve.allowance):
        ax.axhline(max(curve.allowance, floor), color="C2", linestyle="--", label="allowance")
        ax.axvline(curve.chosen, color="0.4", linestyle=":", label="step used")
    ax.set_title(f"{verdict}: {curve.label}", parse_math=False)
    ax.grid(alpha=0.25)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=4, frameon=False)
    return ax
