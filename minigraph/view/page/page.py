"""The step-through page: a picture, its steps, and the script that plays them, in one file."""

import hashlib
import html
import json
import os
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np

from ..notebook import DARK, HIDDEN, size_in_a_cell
from ..scene.colours import Key, Pen, stylesheet
from ..steps.quiz import pose
from ..steps.reasons import for_an_edge
from ..steps.steps import Steps

# The script's files, in the order in which they run.
PARTS = ("", "-graph", "-view", "-tags", "-panel", "-arithmetic", "-quiz", "-controls")
# Heights in pixels, for a page inside a notebook.
BARS = 330  # of everything but the picture
NOTEBOOK_BARS = 170  # of the notebook's own menus and tabs
LOW, HIGH = 455, 900  # a lower page would get the layout for a phone that is held sideways

# An iframe keeps the ids, styles and keys of each page apart, and needs no script in the notebook.
# A notebook that is not trusted drops iframes and styles. The last sentence then shows instead.
INLINE = Template("""\
<div class="$hidden minigraph-page"><style>
div.minigraph-page.lm-Widget { display: block !important; }
div.minigraph-page + div { display: none; }
$dark .minigraph-page { color-scheme: dark; }
</style><iframe title="Backpropagation through $title" allow="fullscreen"
  style="box-sizing: border-box; width: 100%; height: ${height}px; border: 1px solid #8886;
  max-height: max(${low}px, 100vh - ${bars}px)"
  sandbox="allow-scripts allow-forms" srcdoc="$page"></iframe></div>
<div>Run this cell to step through backpropagation.</div>""")


class Page:
    """The step-through page. A notebook shows it inline.

    Attributes:
        html: All of it, as the text of one file.
    """

    def __init__(self, title: str, svg: str, steps: Steps, key: Key | None = None) -> None:
        _, picture_height = size_in_a_cell(svg)
        self._title, self._height = title, np.clip(BARS + picture_height, LOW, HIGH)
        data = json.dumps([steps.forward, steps.backward], default=_fields, ensure_ascii=False)
        self.html = Template(_read("page.html")).substitute(
            title=html.escape(title),
            style=stylesheet() + _read("page.css"),
            key=_legend(*key) if key else "",
            picture=svg[svg.index("<svg") :],
            # With no "<" left, no name can close the script element that holds the steps.
            steps=data.replace("<", "\\u003c"),
            # The browser stores the quiz's score under this, so each graph has its own.
            digest=hashlib.sha256(data.encode()).hexdigest()[:16],
            script="\n".join(_read(f"page{part}.js") for part in PARTS),
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page. It loads nothing, so it works offline.

        Args:
            path: The HTML file.

        Returns:
            The path that was written.
        """
        target = Path(path).expanduser()
        target.write_bytes(self.html.encode())
        return target

    def _repr_html_(self) -> str:
        texts = {"title": html.escape(self._title), "page": html.escape(self.html)}
        return INLINE.substitute(
            texts, dark=DARK, hidden=HIDDEN, height=self._height, low=LOW, bars=NOTEBOOK_BARS
        )

    def __repr__(self) -> str:
        return f"<the steps through {self._title}: a notebook shows them, or save them as .html>"


def _fields(part: object) -> object:
    """The fields of a step, for JSON. Questions and notes take time, so only a page makes them."""
    fields = dict(vars(part))
    if facts := fields.pop("facts", None):
        fields |= {"question": pose(facts), "note": for_an_edge(facts)}
    return fields


def _legend(title: str, pens: dict[str, Pen]) -> str:
    """The key to the sizes of gradients. It is outside the picture, so zooming cannot hide it."""
    item = '<span><svg><rect width="100%" fill="{}" height="{}"/></svg>{}</span>'
    return f"<i>{title}</i>" + "".join(item.format(*pen, size) for size, pen in pens.items())


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")
