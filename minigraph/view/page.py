"""The step-through page: a picture, its steps, and the script that plays them, in one file."""

import dataclasses
import html
import json
from importlib import resources
from string import Template

from .labels import COLOURS
from .steps import Steps


def page(title: str, svg: str, steps: Steps) -> str:
    """Fill `page.html`. The result loads nothing, so it works offline."""
    files = resources.files(__package__)
    template, style, script = (
        files.joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    return Template(template).substitute(
        title=html.escape(title),
        style=_palette() + style,
        picture=svg[svg.index("<svg") :],
        # With no "<" left, no name can close the script element that holds the steps.
        steps=json.dumps(dataclasses.asdict(steps), ensure_ascii=False).replace("<", "\\u003c"),
        script=script,
    )


def _palette() -> str:
    """Turn the picture's colours into variables, for the dark theme to change."""
    light = "".join(f"--{name}: {colour}; " for name, colour in COLOURS.items())
    rules = [
        f'svg [{paint}="{colour}"] {{ {paint}: var(--{name}); }}\n'
        for name, colour in COLOURS.items()
        for paint in ("fill", "stroke")
    ]
    return f":root {{ {light}}}\n{''.join(rules)}"
