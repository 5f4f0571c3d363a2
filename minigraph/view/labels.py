"""Graphviz's HTML-like labels: a wire with its value above it and its gradient below."""

import html
import textwrap

import numpy as np

from ..core import Array
from .numerals import as_matrix, is_small, number, spread

# The page has a dark twin for each of these, under the same name.
COLOURS = {
    "ink": "#1f2328",
    "grey": "#59636e",
    "wire": "#57606a",
    "paper": "#fffffe",
    "value": "#116b2f",
    "value-tint": "#eaf6ed",
    "gradient": "#cf222e",
    "gradient-tint": "#fdeeee",
    "box": "#3b6ea8",
    "box-tint": "#dfebf8",
    "frame-tint": "#f6f9fd",
    "mark": "#9a5b00",
    "mark-tint": "#ffd866",
}
# For the most negative entry and the most positive. Each pair differs for the colour-blind too.
HEAT = {"value": ((118, 42, 131), (27, 120, 55)), "gradient": ((33, 102, 172), (190, 30, 45))}
HEAT_ROWS, HEAT_COLUMNS, HEAT_CELL = 6, 10, 7
TABLE = '<TABLE BORDER="0" CELLBORDER="0" CELLSPACING="0" CELLPADDING="0"'


def escaped(text: str) -> str:
    r"""Text that Graphviz shows as it is. It reads `\N` as the node's id even in these labels."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;")


def font(text: str, colour: str = "ink", size: int | None = None) -> str:
    """A run of text. Graphviz refuses an empty one."""
    points = f' POINT-SIZE="{size}"' if size else ""
    return f'<FONT COLOR="{COLOURS[colour]}"{points}>{escaped(text) or " "}</FONT>'


def paragraph(text: str, colour: str, width: int) -> str:
    """Text wrapped into lines."""
    return "".join(font(line, colour, 12) + "<BR/>" for line in textwrap.wrap(text, width))


def wire(
    i: int, headings: list[str], value: Array, gradient: Array, *, heat: bool, stale: bool
) -> str:
    """The label of wire number i. Edges meet it at the port `line`; the page finds it by IDs."""
    above = _amount(value, "grey" if stale else "value", heat and not stale)
    below = font("") if gradient is None else _amount(gradient, "gradient", heat)
    line = f'HEIGHT="1" BGCOLOR="{COLOURS["wire"]}"></TD>'
    # Edges stop just short of a port, so the line goes on a little at both ends.
    end, gap = f'<TD WIDTH="2" {line}', "<TD></TD>"
    rows = [
        *([gap, f"<TD>{heading}</TD>", gap] for heading in headings),
        [gap, _findable("value", i, above), gap],
        [end, f'<TD PORT="line" WIDTH="24" {line}', end],
        [gap, _findable("gradient", i, below), gap],
    ]
    return f"<{_table(rows)}>"


def _findable(kind: str, i: int, contents: str) -> str:
    """Graphviz keeps a cell's ID only on an anchor. A TARGET makes one that links nowhere."""
    return f'<TD ID="{kind}{i}" TARGET="_self" TOOLTIP="{kind}" CELLPADDING="2">{contents}</TD>'


def _table(rows: list[list[str]], more: str = "") -> str:
    return f"{TABLE}{more}>{''.join('<TR>' + ''.join(row) + '</TR>' for row in rows)}</TABLE>"


def _amount(value: Array, colour: str, heat: bool) -> str:
    if value.ndim == 0:
        return font(number(value), colour)
    if is_small(value):
        return _entries(as_matrix(value), colour)
    lines = spread(value)
    rows = [[f"<TD>{font(line, colour, 11)}</TD>"] for line in lines]
    varies = len(lines) > 1 or "…" in lines[0]
    if heat and varies and value.dtype.kind in "fb":  # labels and positions have no size to show
        heat_map = [f'<TD CELLPADDING="1">{_heat_map(value, colour)}</TD>']
        rows.insert(0 if colour == "value" else len(rows), heat_map)
    return _table(rows)


def _entries(matrix: Array, colour: str) -> str:
    cell = '<TD ALIGN="RIGHT" CELLPADDING="1">{}</TD>'
    rows = [[cell.format(font(f" {number(x)} ", colour, 11)) for x in row] for row in matrix]
    tint = COLOURS.get(f"{colour}-tint", COLOURS["paper"])
    return _table(rows, f' BGCOLOR="{tint}"')


def _heat_map(value: Array, colour: str) -> str:
    matrix = as_matrix(value)
    cells = sampled(matrix.T if matrix.shape[1] == 1 else matrix)
    scale = np.abs(cells[np.isfinite(cells)]).max(initial=0) or 1
    cell = f'<TD FIXEDSIZE="TRUE" WIDTH="{HEAT_CELL}" HEIGHT="{HEAT_CELL}" BGCOLOR="{{}}"></TD>'
    rows = [[cell.format(_shade(x / scale, colour)) for x in row] for row in cells.tolist()]
    height, width = (HEAT_CELL * size for size in cells.shape)
    return _table(rows, f' FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{height}"')


def sampled(matrix: Array) -> Array:
    """Shrink a matrix: each block gives its middle entry, or NaN if any entry is not finite."""
    spoiled = ~np.isfinite(matrix)
    for axis, most in enumerate((HEAT_ROWS, HEAT_COLUMNS)):
        blocks = min(matrix.shape[axis], most)
        edges = np.arange(blocks + 1) * matrix.shape[axis] // blocks
        spoiled = np.logical_or.reduceat(spoiled, edges[:-1], axis)
        matrix = matrix.take((edges[:-1] + edges[1:]) // 2, axis)
    return np.where(spoiled, np.nan, matrix.astype(float))


def _shade(strength: float, colour: str) -> str:
    if not np.isfinite(strength):
        return COLOURS["mark-tint"]
    full = HEAT[colour][int(strength > 0)]
    return "#" + "".join(f"{round(240 + (c - 240) * abs(strength)):02x}" for c in full)
