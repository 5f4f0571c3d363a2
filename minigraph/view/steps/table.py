"""`mg.explain`: the steps as aligned text, and as tables in a notebook."""

from collections.abc import Sequence

from rich.cells import cell_len

from ...core import Node
from .. import notebook
from ..derive.wires import LetteredScene
from ..scene.gradients import Backward
from ..scene.numerals import DIGITS, padded
from ..scene.scene import require_nodes
from ..scene.symbols import enclosed
from ..scene.window import for_a_table
from .steps import GradientStep, Steps, ValueStep

NO_GRADIENT = "No gradient flows: the result depends on no variable."
MAX_PADDED = 72  # a column is padded to at most this width, even if one of its cells is wider

Table = tuple[str, str, list[str], list[list[str]]]  # a title, a colour, a header and the rows


class Explanation(str):
    """The text of `mg.explain`. A prompt shows it without quotes, and a notebook shows tables."""

    _parts: Sequence[Table | str] = ()
    __repr__ = str.__str__

    def _repr_html_(self) -> str:
        return notebook.STYLE + "".join(map(_as_html, self._parts))


def explain(
    node: Node,
    expand: bool | int = False,
    focus: Node | None = None,
    *,
    guards: bool = False,
    digits: int = DIGITS,
) -> Explanation:
    """The chain rule as text: a line for each value, then a line for each edge.

    It needs no `backward()`, and changes no `.grad`. The wires have the letters of `mg.derive`,
    and any other step is `u1`, `u2`…. The second wire named `w` is `w#2`.

    Args:
        node: A scalar, or a node that has had `backward(upstream)`.
        expand: Open composites into their textbook gates: all, none, or that many levels.
        focus: Of a graph with more than 10,000 wires, the part around this node is shown.
        guards: Open composites into what is really computed.
        digits: Significant digits, from 1 to 17. A step gets more if its result needs them.

    Returns:
        A string, which a notebook shows as tables.

    Raises:
        ValueError: If `node` is no scalar, and has no upstream.
        GraphError: If a leaf was assigned after the graph was computed.

    Example:
        >>> x = mg.variable(3.0, name="x")
        >>> mg.explain((x * x).named("y"))
        Forward
          x                    = 3
          y  = x × x  = 3 × 3  = 9
        <BLANKLINE>
        Backward
          edge   rule       upstream  × local slope  = contribution  gradient
          y      the start                                           y.grad = 1
          x ← y  x          1         × 3            = 3             x.grad = 3 so far
          x ← y  x          1         × 3            = 3             x.grad = 3 + 3 = 6
    """
    require_nodes(node, "explained", focus=focus)
    scene = LetteredScene(node, expand, guards=guards, digits=digits)
    window = for_a_table(scene, node if focus is None else focus)
    steps = Steps(scene, window.wires, Backward(scene))
    backward = _backward(steps.backward) if steps.backward else NO_GRADIENT
    parts = [_forward(steps.forward), backward]
    if window.remark:
        parts.append(window.remark)
    explanation = Explanation("\n\n".join(map(_as_text, parts)))
    explanation._parts = parts
    return explanation


def _forward(steps: list[ValueStep]) -> Table:
    rows = []
    for step in steps:
        sides = step.formula, step.numbers, step.value
        rows.append([step.name, *(f"= {side}" if side else "" for side in sides)])
    return "Forward", "value", [], rows


def _backward(steps: list[GradientStep]) -> Table:
    has_slopes = any(step.edge and step.edge.slope for step in steps)
    product = ["× local slope", "= contribution"] if has_slopes else ["", "→ contribution"]
    header = ["edge", "rule", "upstream", *product, "gradient"]
    return "Backward", "gradient", header, list(map(_gradient_row, steps))


def _gradient_row(step: GradientStep) -> list[str]:
    edge, total = step.edge, step.gradient
    name, shape = step.target.name, step.target.shape
    if edge is None:
        return [name, step.rule, "", "", "", f"{name}.grad = {total}"]
    if edge.before and not shape:
        total = f"{edge.before} + {enclosed(edge.contribution)} = {total}"
    if not step.complete:
        total += " so far"
    if edge.slope:
        product = [edge.upstream, f"× {edge.slope}", f"= {edge.contribution}"]
    else:  # a tensor shows only its shape here, since the last column has its entries
        upstream = str(edge.user.shape) if edge.user.shape else edge.upstream
        contribution = str(shape) if shape else edge.contribution
        product = [upstream, "", f"→ {contribution}"]
    return [f"{name} ← {edge.user.name}", step.rule, *product, f"{name}.grad = {total}"]


def _as_html(part: Table | str) -> str:
    if isinstance(part, str):
        return f'<div class="minigraph">{notebook.text(part)}</div>'
    title, colour, header, rows = part
    cells = ([*map(notebook.text, row), notebook.text(last, colour)] for *row, last in rows)
    return notebook.table(title, header, cells)


def _as_text(part: Table | str) -> str:
    if isinstance(part, str):
        return part
    title, _, header, rows = part
    return f"{title}\n{_aligned([header, *rows] if header else rows)}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Line up the cells of some rows. In a terminal, a Chinese character takes two places."""
    columns = []
    for column in filter(any, zip(*rows, strict=True)):  # an empty column is left out
        width = min(max(map(cell_len, column)), MAX_PADDED)
        columns.append([padded(cell, width) for cell in column])
    return "\n".join(f"  {'  '.join(row)}".rstrip() for row in zip(*columns, strict=True))
