"""`mg.explain`: the steps as aligned text."""

from collections.abc import Sequence

from rich.cells import cell_len

from ..core import Node
from . import window
from .gradients import Backward
from .scene import Scene, require_node
from .steps import GradientStep, ValueStep, narrate

ROOM = window.Room(wires=10_000, distance=10_000, branches=10_000)
MAX_PADDED = 48  # one wider cell does not push the whole column apart


class Explanation(str):
    """A string that a notebook or a prompt shows as it prints."""

    __repr__ = str.__str__


def explain(node: Node, expand: bool | int = False, focus: Node | None = None) -> Explanation:
    """The chain rule as text: a line for each value, then a line for each edge.

    It needs no `backward()`, and changes no `.grad`. `expand` and `focus` are as in `mg.draw`.
    """
    require_node("what is explained", node)
    if focus is not None:
        require_node("focus", focus, node)
    scene, centre = Scene(node, expand), node if focus is None else focus
    shown = list(scene.gates)
    if len(shown) > ROOM.wires:
        shown = window.near(scene, centre, ROOM)
    steps = narrate(scene, shown, Backward(scene))
    sections = [
        _forward(steps.forward),
        _backward(steps.backward) or "No gradient flows: the result depends on no variable.",
        window.left_out(scene, shown, centre),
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
    header = ["edge", "rule", "upstream", "× local slope" * has_slopes, "= contribution"]
    return "Backward\n" + _aligned([[*header, "gradient"], *map(_gradient_row, steps)])


def _gradient_row(step: GradientStep) -> list[str]:
    edge = step.edge
    addition = f"{edge.before} + {edge.contribution} = " if edge and edge.before else ""
    total = f"{step.name}.grad = {addition if edge and not edge.shape else ''}{step.gradient}"
    total += "" if step.complete else " so far"
    if edge is None:
        return [step.name, step.rule, "", "", "", total]
    product = [
        edge.upstream,
        _after("×", edge.slope),
        _after("=" if edge.slope else "→", edge.contribution),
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
