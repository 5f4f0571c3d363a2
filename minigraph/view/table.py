"""`mg.explain`: the steps as aligned text."""

from collections.abc import Sequence

from rich.cells import cell_len

from ..core import Node
from .gradients import Backward
from .notation import enclosed
from .scene import Scene, require_node
from .steps import GradientStep, ValueStep, narrate
from .window import for_a_table

MAX_PADDED = 72  # one wider cell does not push the whole column apart


class Explanation(str):
    """A string that a notebook or a prompt shows as it prints."""

    __repr__ = str.__str__


def explain(
    node: Node, expand: bool | int = False, focus: Node | None = None, *, guards: bool = False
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
    scene = Scene(node, expand, guards=guards)
    window = for_a_table(scene, node if focus is None else focus)
    steps = narrate(scene, window.wires, Backward(scene))
    sections = [
        _forward(steps.forward),
        _backward(steps.backward) or "No gradient flows: the result depends on no variable.",
        window.remark,
    ]
    return Explanation("\n\n".join(filter(None, sections)))


def _forward(steps: list[ValueStep]) -> str:
    rows = [
        [step.name, _after("=", step.formula), _after("=", step.numbers), f"= {step.value}"]
        for step in steps
    ]
    return "Forward\n" + _aligned(rows)


def _backward(steps: list[GradientStep]) -> str:
    if not steps:
        return ""
    has_slopes = any(step.edge and step.edge.slope for step in steps)
    product = ["× local slope", "= contribution"] if has_slopes else ["", "→ contribution"]
    header = ["edge", "rule", "upstream", *product, "gradient"]
    return "Backward\n" + _aligned([header, *map(_gradient_row, steps)])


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
        product = [
            str(edge.user_shape or edge.upstream),
            "",
            f"→ {edge.shape or edge.contribution}",
        ]
    return [f"{step.name} ← {edge.user_name}", step.rule, *product, total]


def _after(sign: str, text: str) -> str:
    return text and f"{sign} {text}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """Pad by the columns that a terminal uses: a Chinese character takes two."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    widths = [min(max(map(cell_len, column)), MAX_PADDED) for column in columns]
    padded = [
        [cell + " " * (width - cell_len(cell)) for cell in column]
        for column, width in zip(columns, widths, strict=True)
    ]
    return "\n".join(f"  {'  '.join(row)}".rstrip() for row in zip(*padded, strict=True))
