"""Lessons, hints and results as HTML for a notebook. All text is escaped, and so stays text."""

import html
import itertools
import re
import textwrap

from ..core import printable

# Only the border has a colour, so the text suits a light theme and a dark one.
BORDERS = {"pass": "#2da44e", "fail": "#e5534b", "todo": "#c69026", "error": "#a371f7"}
CODE = "margin:0.5em 0;padding:0.5em 0.8em;background:#8882;font-family:monospace;overflow-x:auto"


def box(title: str, body: str, status: str = "") -> str:
    """A title over some HTML. The classes keep MathJax away from text with a $ in it."""
    heading = f"<b>{_escaped(title)}</b>" if status else f"<h3>{_escaped(title)}</h3>"
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="max-width:62em;padding:0.3em 0.8em;'
        f'border-left:4px solid {BORDERS.get(status, "#888")}">{heading}{body}</div>'
    )


def code(text: str) -> str:
    """A block of code, to be copied as it stands."""
    return f'<pre style="{CODE}">{_escaped(text.rstrip())}</pre>'


def prose(text: str, wrapped: bool = True) -> str:
    """Paragraphs, in which `this` and indented lines are code, and a dash starts a list.

    Args:
        text: A lesson, a hint or a message. A line that starts with # is a heading.
        wrapped: Whether only a blank line ends a paragraph. Otherwise each line is one.

    Returns:
        HTML, in which all of the text is escaped.
    """
    blocks = []
    for paragraph in re.split(r"\n\s*\n", text):
        for indented, group in itertools.groupby(paragraph.splitlines(), lambda s: s[:1] == " "):
            lines = textwrap.dedent("\n".join(group))
            if indented and lines.startswith("- "):
                items = re.split(r"(?m)^- ", lines)[1:]
                blocks.append(f"<ul>{''.join(f'<li>{_inline(item)}</li>' for item in items)}</ul>")
            elif indented:
                blocks.append(code(lines))
            elif heading := re.fullmatch(r"#+ (.*)|(.*)\n[-=]{3,}", lines):
                blocks.append(f"<h4>{_inline(heading[1] or heading[2])}</h4>")
            else:
                parts = [lines] if wrapped else lines.splitlines()
                blocks += [f'<p style="margin:0.5em 0">{_inline(part)}</p>' for part in parts]
    return "".join(blocks)


def _inline(text: str) -> str:
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", _escaped(text))


def _escaped(text: str) -> str:
    return html.escape(printable(text.replace("\r\n", "\n"), keep="\n\t"))
