"""Nodes, pictures and tables as a notebook shows them, in its light theme and in its dark one."""

import base64
import html
from collections.abc import Iterable, Sequence

from ..core import Array, Node
from ..core.arrays import is_sparse, to_host
from ..core.textbook import around
from .picture.labels import COLOURS
from .scene.numerals import in_words, number, one_line, summary

DIGITS = 6  # of a node: more than in a picture, since this is where people look a number up
MAX_ROWS, MAX_COLUMNS = 6, 6
MAX_UNBROKEN = 20  # characters in a cell

# In the dark, turning lightness round and then the hues back keeps green green and red red.
STYLE = f"""<style>
table.minigraph {{ margin-left: 0; }}
table.minigraph caption {{ text-align: left; font-weight: bold; }}
table.minigraph :is(td, th) {{ text-align: left; vertical-align: top; padding: 0.25em 0.6em; }}
table.minigraph code {{ font: inherit; color: inherit; background: none; padding: 0; }}
table.minigraph :is(th, code.short, pre) {{ white-space: pre; }}
table.minigraph pre {{ margin: 0; background: none; }}
table.minigraph .minigraph-value {{ color: {COLOURS["value"]}; }}
table.minigraph .minigraph-gradient {{ color: {COLOURS["gradient"]}; }}
:is([data-jp-theme-light="false"], .vscode-dark)
:is(.minigraph-picture, .minigraph-value, .minigraph-gradient) {{
  filter: invert(93%) hue-rotate(180deg);
}}
</style>""".replace(";", " !important;")  # over the notebook's own rules for tables and code


def picture_html(svg: str, title: str) -> str:
    """As an image it shrinks to the cell, and its ids cannot clash with another picture's."""
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return (
        f'{STYLE}<img class="minigraph-picture" style="max-width: 100%; height: auto" '
        f'alt="The graph of {html.escape(title)}" src="{source}">'
    )


def text(words: str, colour: str = "") -> str:
    """Text that stays text. A notebook looks for LaTeX in HTML, but not inside `code`."""
    classes = ["short"] * (len(words) <= MAX_UNBROKEN) + [f"minigraph-{colour}"] * bool(colour)
    return words and f'<code class="{" ".join(classes)}">{html.escape(words)}</code>'


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are HTML already."""
    head = f"<thead>{_row(header, 'th')}</thead>" if header else ""
    body = "".join(_row(cells, "td") for cells in rows)
    return (
        f'<table class="minigraph"><caption>{caption}</caption>{head}<tbody>{body}</tbody></table>'
    )


def _row(cells: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def node_html(node: Node) -> str:
    """A node's shape, value and gradient."""
    rows = [["shape", f"{node.shape}, {node.dtype}"], ["value", _entries(node.raw, "value")]]
    if node.raw_grad is not None:
        rows.append(["gradient", _entries(node.raw_grad, "gradient")])
    name = "" if node.name is None else f"{one_line(node.name)}: "
    return STYLE + table(text(name + one_line(_maker(node))), [], rows)


def _maker(node: Node) -> str:
    """What the user called: sigmoid, say, and not the last primitive in it."""
    if node.op is None:
        return "variable" if node.is_variable else "constant"
    return [node.op.name, *(call.name for call in around(node.group))][-1]


def _entries(value: Array, colour: str) -> str:
    lines = [summary(value, DIGITS)] if not value.ndim else _corner(value)
    block = "\n".join(lines)
    return f'<pre class="minigraph-{colour}">{block}</pre>'


def _corner(value: Array) -> list[str]:
    """Every entry of a small matrix; of a larger one the first few, and the range of all."""
    if is_sparse(value) or not value.size:
        return [in_words(value, DIGITS)]
    matrix = value.reshape(-1, value.shape[-1])
    corner = to_host(matrix[:MAX_ROWS, :MAX_COLUMNS])
    cells = [[number(x, DIGITS) for x in row] for row in corner]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    more = "  …" * (matrix.shape[1] > MAX_COLUMNS)
    lines = ["  ".join(map(str.rjust, row, widths)) + more for row in cells]
    if corner.size < value.size:
        lines.append(f"… {value.size:,} entries, {in_words(value, DIGITS)}")
    return lines
