"""Sphinx's settings for the manual. `build.py` runs it, on the pages that `manual.py` lays out."""

import re

import minigraph

project = html_title = "minigraph"
release = minigraph.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.githubpages"]

# Markdown as GitHub reads it
myst_enable_extensions = ["dollarmath", "strikethrough"]
myst_fence_as_directive = ["math"]
myst_dmath_allow_space = myst_dmath_allow_digits = False
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only, as between an argument and its description
highlight_language = "none"

# Docstrings
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_logo = html_favicon = "web/icon.svg"
html_copy_source = html_show_copyright = html_show_sphinx = False
html_use_index = html_domain_indices = False
html_theme_options = {
    f"{theme}_css_variables": dict.fromkeys(
        ["color-brand-primary", "color-brand-content", "color-brand-visited"], colour
    )
    for theme, colour in {"light": "#0b62d6", "dark": "#6cb2ff"}.items()
}
templates_path = ["web/templates"]
html_css_files = ["../assets/manual-style.css", "../assets/manual.css"]
mathjax_path = "../assets/manual.js"  # KaTeX from this site, in place of MathJax from another
mathjax_options = {"type": "module"}


def as_plain_text(app, what, name, value, options, lines: list[str]) -> None:
    """Docstrings are written for help(): |x| is an absolute value, and what is indented is code."""
    text = re.sub(r"`[^`]*`|^ *(?:>>>|\.\.\.) .*|(\|)", _escaped_bar, "\n".join(lines), flags=re.M)
    lines[:] = re.sub(r"(?m)^(\w.*[^:\n]):\n\n(?= +[^ >])", r"\1::\n\n", text).split("\n")


def _escaped_bar(found: re.Match[str]) -> str:
    return r"\|" if found[1] else found[0]


def setup(app) -> None:
    """Sphinx calls this."""
    app.connect("autodoc-process-docstring", as_plain_text)
