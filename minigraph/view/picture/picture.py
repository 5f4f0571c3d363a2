"""`mg.draw`, and the picture that it returns."""

import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path

import graphviz

from ...core import Node
from ...nonfinite import diagnose
from ..derive.wires import LetteredScene
from ..notebook import for_a_cell
from ..page.page import Page
from ..scene.gradients import Backward, already_known
from ..scene.numerals import DIGITS, counted, one_line, summary
from ..scene.scene import Scene, require_nodes
from ..scene.window import Window, for_a_picture
from ..steps.steps import Steps
from . import render
from .diagram import SHOWABLE, Diagram
from .flow import Flow

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")
PNG_DPI, CELL_DPI = 192, 80  # sharp on a slide, and small in a notebook's file
MAX_NOTE = 1000


class Picture:
    """A graph as it was when `mg.draw` saw it. A notebook shows it inline.

    Attributes:
        dot: The picture as a `graphviz.Digraph`. What you change on it is shown and saved.
    """

    dot: graphviz.Digraph

    def __init__(
        self, scene: LetteredScene, window: Window, note: str, show: Collection[str]
    ) -> None:
        self._title, self._size = scene.names[scene.output], len(window.wires)
        self._steps: Steps | Exception
        try:
            backward = Backward(scene)
        except Exception as error:  # a user's rule may raise anything, and the values still help
            self._steps = error
            remarks = [window.remark, _remark_on_failure(scene, show, error)]
            self.dot = Diagram(scene, window, show, None).build({}, note, remarks)
            return
        self._steps = Steps(scene, window.wires, backward)
        everything = {wire: backward.of(wire) for wire in window.wires if wire in backward.on_path}
        has_flow = "flow" in show
        needs_all = has_flow or "blanks" in show  # each gradient gets a blank
        gradients = everything if needs_all else already_known(scene, everything)
        remarks = [window.remark]
        if gradients is everything and scene.output.op and (backward.seed != 1).any():
            upstream = summary(backward.seed, scene.digits)
            remarks.append(f"Gradients start from the upstream {upstream}.")
        flow, self._key = None, None
        if has_flow:
            flow = Flow(scene, everything, self._steps)
            self._key = flow.key()
        diagram = Diagram(scene, window, show, flow)
        self.dot = diagram.build(gradients, note, remarks)
        self._page_lines = diagram.for_the_page(everything)

    def page(self) -> Page:
        """Make a page that plays the forward and the backward pass step by step, with a quiz.

        Returns:
            A page, which a notebook shows inline. It has `.html` and `.save(path)`.

        Raises:
            ValueError: If the node is no scalar, and has no upstream.
            GraphError: If a leaf was assigned after the graph was computed.
        """
        if isinstance(self._steps, Exception):
            raise self._steps
        dot = self.dot.copy()
        dot.body += self._page_lines  # in DOT, a second label for a node replaces the first
        svg = render.render(dot.source, "svg", dot.engine).decode()
        return Page(self._title, svg, self._steps, self._key)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the picture to a file.

        Args:
            path: Its suffix picks the format: .svg, .png, .pdf, .dot, or .html for the page.

        Returns:
            The path that was written.

        Raises:
            ValueError: If the suffix is none of those.
            RuntimeError: If Graphviz is missing, or fails.
        """
        target = Path(path).expanduser()
        target.write_bytes(self._contents(suffix_of(target)))
        return target

    def _contents(self, suffix: str, dpi: int = PNG_DPI) -> bytes:
        dot = self.dot.copy()
        if suffix == ".dot":
            return str(dot.source).encode()
        if suffix == ".html":
            return self.page().html.encode()
        if suffix == ".png":
            dot.graph_attr.setdefault("dpi", str(dpi))
        return render.render(dot.source, suffix[1:], dot.engine)

    def _repr_svg_(self) -> str:
        return for_a_cell(self._contents(".svg").decode())

    def _repr_png_(self) -> bytes:
        """A notebook that is not trusted shows no SVG, and takes this in its place."""
        return self._contents(".png", CELL_DPI)

    def __repr__(self) -> str:
        return f"<picture of {counted(self._size, 'node')}: save it as {', '.join(SUFFIXES)}>"


def _remark_on_failure(scene: Scene, show: Collection[str], error: Exception) -> str:
    """What the caption says if the gradients could not be found."""
    if scene.forms.is_stale(scene.output):
        return f"Grey values are out of date: {error}."
    if "flow" in show:
        return one_line(f"No flow is shown: {error}.", MAX_NOTE)
    return ""


def suffix_of(path: Path) -> str:
    """The kind of file that a path asks `Picture.save` for.

    Args:
        path: Where a picture is to go.

    Returns:
        Its suffix, in lower case.

    Raises:
        ValueError: If no picture can be saved with that suffix.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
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

    It changes no `.grad`.

    Args:
        node: The last node of the graph.
        expand: Open composites into their textbook gates: all, none, or that many levels.
        focus: A graph that is too big to draw whole is shown around this node. By default that
            is the marked node, or else `node`.
        highlight: The node to mark. By default it is the one that `mg.diagnose` blames, if any.
        note: A caption. By default it is the finding of `mg.diagnose`, if any.
        guards: Open composites into the overflow-safe form that is really computed.
        show: Any of "values", "gradients", "shapes" and "names" (those of `mg.derive`).
            "formulas" writes each wire's name above it, and the formula of its gradient below.
            With "flow", a wire's width and colour follow the size of its gradient, on a
            logarithmic scale. `()` gives a worksheet, with a blank for all but the inputs.
            `("values", "blanks")` leaves only the gradients blank.
        digits: Significant digits, from 1 to 17.

    Returns:
        A `Picture`, to show in a notebook, to `save`, or to step through with `page()`.

    Raises:
        TypeError: If `node`, `focus` or `highlight` is not a node.
        ValueError: If one of the last two is not in the graph, or an option is unknown.

    Example:
        >>> x = mg.variable(3.0, name="x")
        >>> y = x * x + 1
        >>> y.backward()
        >>> mg.draw(y)
        <picture of 3 nodes: save it as .svg, .png, .pdf, .dot, .html>
    """
    require_nodes(node, "drawn", focus=focus, highlight=highlight)
    is_list = isinstance(show, Iterable) and not isinstance(show, str)
    wanted = list(show) if is_list else [str(show)]
    wanted = wanted or ["blanks"]  # to show nothing is to make a worksheet
    for each in wanted:
        if each not in SHOWABLE:
            raise ValueError(f"show takes any of {SHOWABLE}, and got {each!r}")
    if highlight is None:
        highlight, finding = _blamed(node)
        note = finding if note is None else note
    if focus is None:
        focus = node if highlight is None else highlight
    is_symbolic = "formulas" in wanted and {"values", "gradients", "flow"}.isdisjoint(wanted)
    scene = LetteredScene(node, expand, highlight, guards, digits, is_symbolic)
    return Picture(scene, for_a_picture(scene, focus), one_line(note or "", MAX_NOTE), wanted)


def _blamed(node: Node) -> tuple[Node | None, str]:
    """The node where an inf or a NaN began, if there is one, and a sentence on it."""
    with contextlib.suppress(Exception):  # if the sweep fails, `Picture` will find and report that
        if finding := diagnose(node):
            return finding.node, finding.message[0].upper() + finding.message[1:]
    return None, ""
