"""Nodes, pictures and tables as a notebook shows them, in its light theme and in its dark one."""

import html
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..core import Array, Node
from ..core.arrays import is_sparse, to_host
from ..core.textbook import around
from .scene.colours import THEMES
from .scene.numerals import in_words, number, one_line

DIGITS = 6  # a node shows more digits than a picture, since people look numbers up here
MAX_ROWS, MAX_COLUMNS = 6, 6
MAX_UNBROKEN = 20  # a table never wraps a text of so few characters
CELL = 860  # the width of a notebook's cell, in pixels
MIN_SCALE, MAX_SCALE = 0.8, 1.2  # at scale 1, the text of a picture is 14 pixels high

DARK = ':is([data-jp-theme-light="false"], .vscode-dark, [theme=dark])'  # Jupyter, VS Code, Colab
# An export that removes unsafe HTML prints a style or a frame as plain text. It keeps classes,
# though, and Jupyter hides whatever has these.
HIDDEN = "lm-Widget lm-mod-hidden hidden"
STYLE = f"""<div class="{HIDDEN}"><style>
table.minigraph {{ margin-left: 0; }}
{DARK} table.minigraph {{ color-scheme: dark; }}
table.minigraph td {{ text-align: left; vertical-align: top; padding: 0.25em 0.6em; }}
.minigraph :is(code, pre) {{ font: inherit; color: inherit; background: none; padding: 0; }}
.minigraph pre {{ font-family: monospace; margin: 0; }}
.minigraph :is(b, code.short, pre) {{ white-space: pre; }}
.minigraph .minigraph-value {{ color: light-dark({", ".join(THEMES["value"])}); }}
.minigraph .minigraph-gradient {{ color: light-dark({", ".join(THEMES["gradient"])}); }}
</style></div>""".replace(";", " !important;")  # this beats the notebook's own rules
# Inverting swaps light and dark, but also the colours. Rotating the hues brings those back.
INVERTED = "{ filter: invert(93%) hue-rotate(180deg); }"
DARK_PICTURE = f"""{DARK} svg.minigraph {INVERTED}
@media (prefers-color-scheme: dark) {{ svg.minigraph:root {INVERTED} }}"""


def size_in_a_cell(svg: str) -> tuple[int, int]:
    """A picture's size in pixels. It fills a cell, unless its text would get too small or large."""
    width, height = map(float, re.findall(r'viewBox="\S+ \S+ (\S+) (\S+)"', svg)[0])
    scale = np.clip(CELL / width, MIN_SCALE, MAX_SCALE)
    return round(width * scale), round(height * scale)


def for_a_cell(svg: str) -> str:
    """Give a picture a fixed size, so that a narrow cell scrolls, and let it follow the theme.

    It stays plain SVG, since an export that removes unsafe HTML drops any picture inside HTML.
    Jupyter shows SVG as an image, which can only ask the browser for its colour scheme. Colab and
    VS Code put SVG into their own page, where it can see their dark theme.
    """
    width, height = size_in_a_cell(svg)
    size = f'class="minigraph" width="{width}" height="{height}" style="max-width: none"'
    svg = re.sub(r'width="\S+" height="\S+"', size, svg, count=1)
    return svg.replace("</svg>", f"<style>{DARK_PICTURE}</style></svg>")


def text(words: str, colour: str = "ink") -> str:
    """Escape some text for HTML. It goes into `code`, where a notebook does not look for LaTeX."""
    if not words:
        return ""
    length = "short" if len(words) <= MAX_UNBROKEN else "long"
    return f'<code class="{length} minigraph-{colour}">{html.escape(words)}</code>'


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """An HTML table, whose cells are HTML already. It has no `th`, which some exports remove."""
    top = "".join(f'<td role="columnheader"><b>{cell}</b></td>' for cell in header)
    lines = ["".join(f"<td>{cell}</td>" for cell in cells) for cells in rows]
    body = "".join(f"<tr>{line}</tr>" for line in [top, *lines] if line)
    return f'<div class="minigraph"><b>{title}</b><table class="minigraph">{body}</table></div>'


def node_html(node: Node) -> str:
    """A table of a node's shape, value and gradient."""
    rows = [["shape", f"{node.shape}, {node.dtype}"], ["value", _entries(node.raw, "value")]]
    if node.raw_grad is not None:
        rows.append(["gradient", _entries(node.raw_grad, "gradient")])
    name = "" if node.name is None else f"{one_line(node.name)}: "
    return STYLE + table(text(name + one_line(_maker(node))), [], rows)


def _maker(node: Node) -> str:
    """The function that the user called. That is sigmoid, say, and not the last op inside it."""
    if node.op is None:
        return "variable" if node.is_variable else "constant"
    return [node.op.name, *(call.name for call in around(node.group))][-1]


def _entries(value: Array, colour: str) -> str:
    block = "\n".join(_corner(value)) if value.ndim else number(value, DIGITS)
    return f'<pre class="minigraph-{colour}">{block}</pre>'


def _corner(value: Array) -> list[str]:
    """The lines that show a tensor. A large one shows its top left corner, and then its range."""
    if is_sparse(value) or not value.size:
        return [in_words(value, DIGITS)]
    *_, columns = value.shape
    matrix = value.reshape(-1, columns)
    corner = to_host(matrix[:MAX_ROWS, :MAX_COLUMNS])
    cells = [[number(x, DIGITS) for x in row] for row in corner]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    more = "  …" if columns > MAX_COLUMNS else ""
    lines = ["  ".join(map(str.rjust, row, widths)) + more for row in cells]
    if corner.size < value.size:
        lines.append(f"… {value.size:,} entries, {in_words(value, DIGITS)}")
    return lines
