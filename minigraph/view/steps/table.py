"""`mg.explain`: the steps as aligned text, and as tables in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from ...core import Node
from .. import notebook
from ..picture.faces import enclosed
from ..scene.gradients import Backward
from ..scene.numerals import DIGITS, checked_digits
from ..scene.scene import Scene, require_node
from ..scene.window import for_a_table
from .steps import GradientStep, ValueStep, narrate

NO_GRADIENT = "No gradient flows: the result depends on no variable."
MAX_PADDED = 72  # one wider cell does not push the whole column apart


@dataclass(frozen=True)
class Section:
    """One pass, as rows of text. Its last column holds the values or the gradients."""

    title: str
    colour: str
    header: list[str]
    rows: list[list[str]]


class Explanation(str):
    """A string that a prompt shows as it prints, and a notebook as tables."""

    _sections: Sequence[Section | str] = ()
    __repr__ = str.__str__

    def _repr_html_(self) -> str:
        parts = (_as_html(each) for each in self._sections)
        return notebook.STYLE + "".join(parts)


def explain(
    node: Node,
    expand: bool | int = False,
    focus: Node | None = None,
    *,
    guards: bool = False,
    digits: int = DIGITS,
) -> Explanation:
    """The chain rule as text: a line for each value, then a line for each edge.

    It needs no `backward()`, and changes no `.grad`. The other arguments are as in `mg.draw`.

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
    require_node("what is explained", node)
    if focus is not None:
        require_node("focus", focus, node)
    scene = Scene(node, expand, guards=guards, digits=checked_digits(digits))
    window = for_a_table(scene, node if focus is None else focus)
    steps = narrate(scene, window.wires, Backward(scene), digits)
    backward = _backward(steps.backward) if steps.backward else NO_GRADIENT
    sections = [_forward(steps.forward), backward, *filter(None, [window.remark])]
    explanation = Explanation("\n\n".join(map(_as_text, sections)))
    explanation._sections = sections
    return explanation


def _forward(steps: list[ValueStep]) -> Section:
    rows = [
        [step.name, _after("=", step.formula), _after("=", step.numbers), f"= {step.value}"]
        for step in steps
    ]
    return Section("Forward", "value", [], rows)


def _backward(steps: list[GradientStep]) -> Section:
    has_slopes = any(step.edge and step.edge.slope for step in steps)
    product = ["× local slope", "= contribution"] if has_slopes else ["", "→ contribution"]
    header = ["edge", "rule", "upstream", *product, "gradient"]
    return Section("Backward", "gradient", header, list(map(_gradient_row, steps)))


def _gradient_row(step: GradientStep) -> list[str]:
    edge, total = step.edge, step.gradient
    if edge is None:
        return [step.name, step.rule, "", "", "", f"{step.name}.grad = {total}"]
    if edge.before and not edge.shape:
        total = f"{edge.before} + {enclosed(edge.contribution)} = {total}"
    total = f"{step.name}.grad = {total}{'' if step.complete else ' so far'}"
    if edge.slope:
        product = [edge.upstream, f"× {edge.slope}", f"= {edge.contribution}"]
    else:  # a tensor's entries stand once, in the last column of the row that made them
        upstream, contribution = edge.user_shape or edge.upstream, edge.shape or edge.contribution
        product = [str(upstream), "", f"→ {contribution}"]
    return [f"{step.name} ← {edge.user_name}", step.rule, *product, total]


def _after(sign: str, text: str) -> str:
    return text and f"{sign} {text}"


def _as_html(section: Section | str) -> str:
    if isinstance(section, str):
        return f"<p>{notebook.text(section)}</p>"
    rows = (
        [*map(notebook.text, cells), notebook.text(last, section.colour)]
        for *cells, last in section.rows
    )
    return notebook.table(section.title, section.header, rows)


def _as_text(section: Section | str) -> str:
    if isinstance(section, str):
        return section
    return f"{section.title}\n{_aligned([*filter(None, [section.header]), *section.rows])}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Pad by the columns that a terminal uses: a Chinese character takes two."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    widths = [min(max(map(cell_len, column)), MAX_PADDED) for column in columns]
    padded = [
        [cell + " " * (width - cell_len(cell)) for cell in column]
        for column, width in zip(columns, widths, strict=True)
    ]
    return "\n".join(f"  {'  '.join(row)}".rstrip() for row in zip(*padded, strict=True))
