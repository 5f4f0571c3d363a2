"""`mg.draw`, and the picture that it returns."""

import os
from collections.abc import Iterable
from pathlib import Path

import graphviz

from ...core import Node
from ...nonfinite.diagnosis import diagnose
from ..notebook import picture_html
from ..page.page import Page
from ..scene.gradients import Backward
from ..scene.numerals import DIGITS, checked_digits, counted, one_line, summary
from ..scene.scene import Scene, require_node
from ..scene.window import Window, for_a_picture
from ..steps.steps import Steps, narrate
from .diagram import SHOWABLE, Diagram
from .render import render

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")
PNG_DPI = 192  # sharp on a slide
MAX_NOTE = 1000


class Picture:
    """A graph as it was when `mg.draw` saw it. Restyle `.dot`, and `save` writes the result."""

    def __init__(
        self, scene: Scene, window: Window, note: str, show: frozenset[str], digits: int
    ) -> None:
        diagram, remarks, drawn = Diagram(scene, window, show, digits), [window.remark], None
        self._title, self._size = scene.names[scene.output], len(window.wires)
        self._steps: Steps | Exception
        try:
            backward = Backward(scene)
        except Exception as error:  # a user's rule may raise anything, and the values still help
            self._steps = error
            if scene.forms.is_stale(scene.output):
                remarks.append(f"Grey values are out of date: {error}.")
        else:
            self._steps = narrate(scene, window.wires, backward, digits)
            if scene.output.raw_grad is not None or not show:  # only what was computed, or blanks
                drawn = backward
                if scene.output.op and (backward.seed != 1).any():
                    upstream = summary(backward.seed, digits)
                    remarks.append(f"Gradients start from the upstream {upstream}.")
        self.dot: graphviz.Digraph = diagram.build(drawn, note, remarks)
        self._page_lines = diagram.for_the_page(backward) if isinstance(self._steps, Steps) else []

    def page(self) -> Page:
        """The two passes step by step, with a quiz. A notebook shows the page inline."""
        if isinstance(self._steps, Exception):
            raise self._steps
        dot = self.dot.copy()
        dot.body += self._page_lines  # in DOT, the later word on a node wins
        return Page(self._title, render(dot, "svg").decode(), self._steps)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .svg, .png, .pdf or .dot file, or the step-through page as .html."""
        target = Path(path).expanduser()
        target.write_bytes(self._contents(suffix_of(target)))
        return target

    def _contents(self, suffix: str) -> bytes:
        dot = self.dot.copy()
        if suffix == ".dot":
            return str(dot.source).encode()
        if suffix == ".html":
            return self.page().html.encode()
        if suffix == ".png":
            dot.graph_attr.setdefault("dpi", str(PNG_DPI))
        return render(dot, suffix[1:])

    def _repr_svg_(self) -> str:
        return self._contents(".svg").decode()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """JupyterLab does not shrink a plain SVG to its cell, so HTML goes with it."""
        svg = self._repr_svg_()
        return {"text/html": picture_html(svg, self._title), "image/svg+xml": svg}

    def __repr__(self) -> str:
        return f"<picture of {counted(self._size, 'node')}: save it as {', '.join(SUFFIXES)}>"


def suffix_of(path: Path) -> str:
    """The kind of file that a path asks for."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ValueError(f"cannot save {str(path)!r}: use one of {', '.join(SUFFIXES)}")
    return suffix


def draw(
    node: Node,
    expand: bool | int = False,
    focus: Node | None = None,
    *,
    highlight: Node | None = None,
    note: str | None = None,
    guards: bool = False,
    show: Iterable[str] = ("values", "gradients", "shapes"),
    digits: int = DIGITS,
) -> Picture:
    """Draw a graph: values in green above the wires and, after `backward()`, gradients below.

    `expand` opens composites into their textbook gates: all, none, or that many levels. With
    `guards` they open into what is really computed. A graph too big to draw whole is shown around
    `focus`. The node `highlight` is marked, with `note` as the caption; by default that is the
    node that `mg.diagnose` blames, if any.

    `show` holds any of "values", "gradients", "shapes" and "names" (those of `mg.explain`), and
    `show=()` gives a worksheet with blanks. Numbers have `digits` significant digits.

    >>> x = mg.variable(3.0, name="x")
    >>> y = x * x + 1
    >>> y.backward()
    >>> mg.draw(y)
    <picture of 3 nodes: save it as .svg, .png, .pdf, .dot, .html>
    """
    require_node("what is drawn", node)
    for role, other in (("focus", focus), ("highlight", highlight)):
        if other is not None:
            require_node(role, other, node)
    shown, digits = _checked_show(show), checked_digits(digits)
    if highlight is None:
        highlight, finding = _blame(node)
        note = finding if note is None else note
    scene = Scene(node, expand, highlight, guards, digits)
    centre = next(each for each in (focus, highlight, node) if each is not None)
    window = for_a_picture(scene, centre)
    return Picture(scene, window, one_line(note or "", MAX_NOTE), shown, digits)


def _checked_show(show: Iterable[str]) -> frozenset[str]:
    wanted = list(show) if isinstance(show, Iterable) and not isinstance(show, str) else [show]
    if unknown := [each for each in wanted if each not in SHOWABLE]:
        raise ValueError(f"show takes any of {SHOWABLE}, and got {unknown[0]!r}")
    return frozenset(map(str, wanted))


def _blame(node: Node) -> tuple[Node | None, str]:
    try:
        finding = diagnose(node)
    except Exception:  # the graph is stale, or a rule is broken: `Picture` meets that too
        return None, ""
    if finding is None:
        return None, ""
    return finding.node, finding.message[0].upper() + finding.message[1:]
