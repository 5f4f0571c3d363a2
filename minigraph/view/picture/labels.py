"""Write the labels of a picture, in the small part of HTML that Graphviz understands.

The label of a wire is a table. One thin row of it is the line, with the value above and the
gradient below.
"""

import html
import re
import textwrap

import numpy as np

from ...core import Array
from ...core.arrays import is_sparse
from ..scene.colours import COLOURS, NOT_FINITE, Pen
from ..scene.numerals import as_matrix, number, spread
from .flow import Flow

# The colours of a heat map, for its most negative and its most positive entry. People who are
# colour-blind can also tell the two apart.
HEAT = {"value": ((118, 42, 131), (27, 120, 55)), "gradient": ((33, 102, 172), (190, 30, 45))}
HEAT_ROWS, HEAT_COLUMNS, HEAT_CELL = 6, 10, 6
CHARACTER = 9  # the width of a digit in points, in the widest font that may replace Arial
NO_BREAK = "\N{NO-BREAK SPACE}"
INNERMOST = r"\([^()]*\)|\[[^][]*\]"  # brackets with no others inside: (1 − p) or [Z > 0]
# A part of a formula whose only spaces are in such brackets, or in short ones around them. A sign
# goes with the part after it, since a minus on a line of its own would look like a fraction.
PIECE = rf"(?:[−+⊙] )?(?:{INNERMOST}|\((?:[^()]|\([^()]*\)){{,6}}\)|\S)+"
TABLE = '<TABLE BORDER="0" CELLBORDER="0" CELLSPACING="0" CELLPADDING="0"'


def escaped(text: str) -> str:
    r"""Escape text so that Graphviz shows it as it is. It would replace `\N` by a node's id."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;")


def font(text: str, colour: str = "ink") -> str:
    """Text in a colour. Graphviz refuses an empty text, so that becomes a space."""
    return f'<FONT COLOR="{COLOURS[colour]}">{escaped(text) or " "}</FONT>'


def paragraph(text: str, colour: str, width: int, align: str = "CENTER") -> str:
    """Text wrapped into lines."""
    lines = textwrap.wrap(text, width)
    return "".join(f'{font(line, colour)}<BR ALIGN="{align}"/>' for line in lines)


def unbroken(pieces: list[str], colour: str, width: int) -> str:
    """Text that is wrapped only between its pieces."""
    text = " ".join(piece.replace(" ", NO_BREAK) for piece in pieces)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return "<BR/>".join(font(line, colour) for line in lines).replace(NO_BREAK, " ")


def formula(text: str, width: int) -> str:
    """The formula of a gradient. No line ends inside brackets that hold little."""
    pieces = re.findall(PIECE, text)
    longest = max(map(len, pieces))  # a short piece, such as −γ, is to fit on its line too
    return unbroken(pieces, "gradient", max(width, longest + 3))


def wire(i: int, headings: list[str], above: str, below: str, pen: Pen, room: int) -> str:
    """The label of wire number i, with room for at least so many characters.

    Edges meet it at the port `line`, and the page finds its parts by their IDs.
    """
    colour, width = pen
    paint = f'HEIGHT="{width}" BGCOLOR="{colour}"'
    line = f'<TD PORT="line" WIDTH="{max(CHARACTER * room, 24)}" {paint}></TD>'
    # An edge stops just before its port, so the line goes on a little at both ends.
    end, gap = f'<TD WIDTH="2" {paint}></TD>', "<TD></TD>"
    rows = [[gap, f"<TD>{heading}</TD>", gap] for heading in headings]
    if above or not headings:  # an empty row would keep the headings away from their line
        rows.append([gap, _cell("value", i, above), gap])
    rows += [[end, line, end], [gap, _cell("gradient", i, below), gap]]
    return f"<{_table(rows)}>"


def stacked(upper: str, lower: str) -> str:
    """One part of a label above another. The upper one may be empty."""
    return _table([[f"<TD>{upper}</TD>"], [f"<TD>{lower}</TD>"]]) if upper else lower


def caption(parts: list[str]) -> str:
    """The label under the whole picture, with a row for each part that is not empty."""
    rows = [[f'<TD CELLPADDING="4">{part}</TD>'] for part in parts if part]
    return f"<{_table(rows)}>" if rows else ""


def findable(contents: str, kind: str) -> str:
    """A part of a label that the page can find by its kind. It may be empty."""
    return contents and _table([[_cell(kind, 0, contents)]])


def _cell(kind: str, i: int, contents: str) -> str:
    """A cell with an ID. Graphviz keeps an ID only on a link, and TARGET makes one to nowhere."""
    contents = contents or font("")
    return f'<TD ID="{kind}{i}" TARGET="_self" TOOLTIP="{kind}" CELLPADDING="1">{contents}</TD>'


def _table(rows: list[list[str]], attributes: str = "") -> str:
    body = "".join(f"<TR>{''.join(cells)}</TR>" for cells in rows)
    return f"{TABLE}{attributes}>{body}</TABLE>"


class ArrayWriter:
    """Writes the values and gradients of one picture, and then the key to their heat maps.

    Attributes:
        heat: Whether a large tensor gets a heat map.
        room: How many characters a line of a tensor's range may have.
        mapped: The kinds of colour that the heat maps have used so far.
    """

    def __init__(self, digits: int, heat: bool, room: int, flow: Flow | None) -> None:
        self.digits, self.heat, self.room, self.flow = digits, heat, room, flow
        self.mapped: set[str] = set()

    def write(self, value: Array, colour: str, in_full: bool) -> str:
        """Write a value. A tensor shows its entries if `in_full`, else its range and heat map."""
        if value.ndim == 0:
            return font(number(value, self.digits), colour)
        if in_full:
            return self._entries(as_matrix(value), colour)
        lines = [part for line in spread(value, self.digits) for part in self._wrapped(line)]
        rows = [[f"<TD>{font(line, colour)}</TD>"] for line in lines]
        if self.heat and colour in HEAT and _is_worth_a_heat_map(value):
            heat_map = [f'<TD CELLPADDING="1">{self._heat_map(value, colour)}</TD>']
            rows = [heat_map, *rows] if colour == "value" else [*rows, heat_map]
        return _table(rows)

    def _wrapped(self, line: str) -> list[str]:
        """Wrap a range. It then says "to", since numbers above dots would look like a vector."""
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
        if np.isnan(cells).any():
            self.mapped.add("mark")
        if self.flow and colour == "gradient":  # these colours have the key of the flow
            return _cells([[self.flow.pen(abs(x))[0] for x in row] for row in cells.tolist()])
        self.mapped.add(colour)
        scale = np.abs(cells[np.isfinite(cells)]).max(initial=0) or 1
        return _cells([[_shade(x, colour) for x in row] for row in (cells / scale).tolist()])

    def key(self) -> str:
        """Say what the colours of the heat maps mean, if there are any."""
        items = []
        scales = [colour for colour in HEAT if colour in self.mapped]
        for colour in scales:
            bar = _cells([[_shade(x, colour) for x in np.linspace(-1, 1, 7)]], 10, 10)
            items += [font(f"{colour}s:  −", colour), bar, font("+    ", colour)]
        if "mark" in self.mapped:
            items += [_cells([[NOT_FINITE]], 10, 10), font("inf or NaN    ", "mark")]
        if scales:
            items.append(font("each map has its own scale, with 0 in the middle", "grey"))
        return _centred([items]) if items else ""


def _is_worth_a_heat_map(value: Array) -> bool:
    """Whether the entries of a tensor differ in size. Integers are usually just labels."""
    if value.dtype.kind not in "fb" or is_sparse(value) or value.size == 0:
        return False
    return bool(value.min() != value.max())


def flow_key(title: str, pens: dict[str, Pen]) -> str:
    """The key to the flow: for each of some sizes, a piece of wire with the size below it."""
    wires = [_cells([[colour]], 56, width) for colour, width in pens.values()]
    return _centred([["", *wires], [font(title, "gradient"), *(font(x, "grey") for x in pens)]])


def _centred(rows: list[list[str]]) -> str:
    """A centred table. Graphviz shares spare width among all columns, so the margins have many."""
    margin = '<TD COLSPAN="50"></TD>'
    cell = '<TD CELLPADDING="2">{}</TD>'.format
    return _table([[margin, *map(cell, row), margin] for row in rows])


def blank(value: Array, colour: str, in_full: bool) -> str:
    """An empty box in which to write a number by hand. A small tensor gets one for each entry."""
    rows, columns = as_matrix(value).shape if in_full else (1, 1)
    paint = f'BORDER="1" COLOR="{COLOURS[colour]}" BGCOLOR="{COLOURS[colour + "-tint"]}"'
    return _table([[f'<TD WIDTH="48" HEIGHT="24" {paint}></TD>'] * columns] * rows)


def _cells(colours: list[list[str]], width: int = HEAT_CELL, height: int = HEAT_CELL) -> str:
    """A grid of coloured cells."""
    size = ' FIXEDSIZE="TRUE" WIDTH="{}" HEIGHT="{}"'.format
    rows = [[f'<TD{size(width, height)} BGCOLOR="{x}"></TD>' for x in row] for row in colours]
    return _table(rows, size(width * len(rows[0]), height * len(rows)))


def sampled(matrix: Array) -> Array:
    """Shrink a matrix for a heat map, by cutting it into blocks.

    Each block gives its middle entry. It gives NaN if any of its entries is not finite.
    """
    spoiled = ~np.isfinite(matrix)
    for axis, most in enumerate((HEAT_ROWS, HEAT_COLUMNS)):
        length = matrix.shape[axis]
        blocks = min(length, most)
        edges = np.arange(blocks + 1) * length // blocks
        starts, ends = edges[:-1], edges[1:]
        spoiled = np.logical_or.reduceat(spoiled, starts, axis)
        matrix = matrix.take((starts + ends) // 2, axis)
    return np.where(spoiled, np.nan, matrix.astype(float))


def _shade(strength: float, colour: str) -> str:
    """The colour of a cell in a heat map, for a strength from -1 to 1. That of 0 is light grey."""
    if not np.isfinite(strength):
        return NOT_FINITE
    negative, positive = HEAT[colour]
    full = positive if strength > 0 else negative
    return "#" + "".join(f"{round(240 + (c - 240) * abs(strength)):02x}" for c in full)
