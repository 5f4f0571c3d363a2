"""Graphviz's HTML-like labels: a wire with its value above it and its gradient below."""

import html
import textwrap

import numpy as np

from ...core import Array
from ...core.arrays import is_sparse
from ..scene.colours import COLOURS, Pen
from ..scene.numerals import as_matrix, number, spread
from .flow import Flow

# For the most negative entry and the most positive. Each pair differs for the colour-blind too.
HEAT = {"value": ((118, 42, 131), (27, 120, 55)), "gradient": ((33, 102, 172), (190, 30, 45))}
HEAT_ROWS, HEAT_COLUMNS, HEAT_CELL = 6, 10, 6
CHARACTER = 9  # points across a digit, in the widest font that may stand in for Arial
TABLE = '<TABLE BORDER="0" CELLBORDER="0" CELLSPACING="0" CELLPADDING="0"'


def escaped(text: str) -> str:
    r"""Text that Graphviz shows as it is. It reads `\N` as the node's id even in these labels."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;")


def font(text: str, colour: str = "ink") -> str:
    """A run of text. Graphviz refuses an empty one."""
    return f'<FONT COLOR="{COLOURS[colour]}">{escaped(text) or " "}</FONT>'


def paragraph(text: str, colour: str, width: int, align: str = "CENTER") -> str:
    """Text wrapped into lines."""
    lines = textwrap.wrap(text, width)
    return "".join(f'{font(line, colour)}<BR ALIGN="{align}"/>' for line in lines)


def wire(i: int, headings: list[str], above: str, below: str, pen: Pen, room: int) -> str:
    """The label of wire number i, with room for at least so many characters.

    Edges meet it at the port `line`, and the page finds its parts by their IDs.
    """
    line = f'HEIGHT="{pen[1]}" BGCOLOR="{pen[0]}"></TD>'
    # Edges stop just short of a port, so the line goes on a little at both ends.
    end, gap = f'<TD WIDTH="2" {line}', "<TD></TD>"
    cells = [*(f"<TD>{x}</TD>" for x in headings), _findable("value", i, above or font(""))]
    rows = [[gap, cell, gap] for cell in [*cells, _findable("gradient", i, below or font(""))]]
    rows.insert(-1, [end, f'<TD PORT="line" WIDTH="{max(CHARACTER * room, 24)}" {line}', end])
    return f"<{_table(rows)}>"


def caption(parts: list[str]) -> str:
    """The label of the whole picture, if any part has something to say."""
    rows = [[f'<TD CELLPADDING="4">{part}</TD>'] for part in parts if part]
    return f"<{_table(rows)}>" if rows else ""


def _findable(kind: str, i: int, contents: str) -> str:
    """Graphviz keeps a cell's ID only on an anchor. A TARGET makes one that links nowhere."""
    return f'<TD ID="{kind}{i}" TARGET="_self" TOOLTIP="{kind}" CELLPADDING="1">{contents}</TD>'


def _table(rows: list[list[str]], more: str = "") -> str:
    return f"{TABLE}{more}>{''.join('<TR>' + ''.join(row) + '</TR>' for row in rows)}</TABLE>"


class ArrayWriter:
    """Writes values and gradients, and notes the colours of its heat maps for their key."""

    def __init__(self, digits: int, heat: bool, room: int, flow: Flow | None) -> None:
        self.digits, self.heat, self.room = digits, heat, room  # characters on a line
        self.flow, self.mapped = flow, set[str]()

    def write(self, value: Array, colour: str, in_full: bool) -> str:
        """A number, a tensor's entries, or its range and heat map."""
        if value.ndim == 0:
            return font(number(value, self.digits), colour)
        if in_full:
            return self._entries(as_matrix(value), colour)
        lines = spread(value, self.digits)
        rows = [[f"<TD>{font(part, colour)}</TD>"] for line in lines for part in self._broken(line)]
        has_size = value.dtype.kind in "fb" and not is_sparse(value)  # labels and positions do not
        if self.heat and colour in HEAT and has_size and value.size and value.min() != value.max():
            heat_map = [f'<TD CELLPADDING="1">{self._heat_map(value, colour)}</TD>']
            rows.insert(0 if colour == "value" else len(rows), heat_map)
        return _table(rows)

    def _broken(self, line: str) -> list[str]:
        """A range that is wrapped says "to", since numbers and dots would read as a vector."""
        words = line.replace("…", "to") if len(line) > self.room else line
        return textwrap.wrap(words, self.room, break_long_words=False, break_on_hyphens=False)

    def _entries(self, matrix: Array, colour: str) -> str:
        texts = [[font(number(x, self.digits), colour) for x in row] for row in matrix]
        cell, gap = '<TD ALIGN="RIGHT" CELLPADDING="1">{}</TD>', '<TD WIDTH="5"></TD>'
        tint = COLOURS.get(f"{colour}-tint", COLOURS["paper"])
        return _table([[gap.join(map(cell.format, row))] for row in texts], f' BGCOLOR="{tint}"')

    def _heat_map(self, value: Array, colour: str) -> str:
        matrix = as_matrix(value)
        cells = sampled(matrix.T if matrix.shape[1] == 1 else matrix)
        self.mapped |= {colour, *["mark"] * bool(np.isnan(cells).any())}
        if self.flow and colour == "gradient":
            return _cells([[self.flow.pen(abs(x))[0] for x in row] for row in cells.tolist()])
        scale = np.abs(cells[np.isfinite(cells)]).max(initial=0) or 1
        return _cells([[_shade(x, colour) for x in row] for row in (cells / scale).tolist()])

    def key(self) -> str:
        """What the colours of the heat maps mean, if there are any."""
        items = []
        signed = [x for x in HEAT if x in self.mapped and not (self.flow and x == "gradient")]
        for colour in signed:
            bar = _cells([[_shade(x, colour) for x in np.linspace(-1, 1, 7)]], 10, 10)
            items += [font(f"{colour}s:  −", colour), bar, font("+    ", colour)]
        if "mark" in self.mapped:
            items += [_cells([[COLOURS["mark-tint"]]], 10, 10), font("inf or NaN    ", "mark")]
        if signed:
            items.append(font("each map has its own scale, with 0 in the middle", "grey"))
        return _centred([items]) if items else ""


def flow_key(title: str, pens: dict[str, Pen]) -> str:
    """A piece of wire for each of some sizes, above that size."""
    wires = [_cells([[colour]], 56, width) for colour, width in pens.values()]
    return _centred([["", *wires], [font(title, "gradient"), *(font(x, "grey") for x in pens)]])


def _centred(rows: list[list[str]]) -> str:
    """Graphviz shares any spare width among columns, so a margin of many columns takes it."""
    margin = '<TD COLSPAN="50"></TD>'
    cell = '<TD CELLPADDING="2">{}</TD>'.format
    return _table([[margin, *map(cell, row), margin] for row in rows])


def blank(value: Array, colour: str, in_full: bool) -> str:
    """Room to write a number by hand, or each entry of a small tensor."""
    rows, columns = as_matrix(value).shape if in_full else (1, 1)
    paint = f'BORDER="1" COLOR="{COLOURS[colour]}" BGCOLOR="{COLOURS[colour + "-tint"]}"'
    return _table([[f'<TD WIDTH="48" HEIGHT="24" {paint}></TD>'] * columns] * rows)


def _cells(colours: list[list[str]], width: int = HEAT_CELL, height: int = HEAT_CELL) -> str:
    size = ' FIXEDSIZE="TRUE" WIDTH="{}" HEIGHT="{}"'.format
    rows = [[f'<TD{size(width, height)} BGCOLOR="{x}"></TD>' for x in row] for row in colours]
    return _table(rows, size(width * len(rows[0]), height * len(rows)))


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
