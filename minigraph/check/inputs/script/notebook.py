"""Read the code of a Jupyter notebook as plain Python."""

import ast
import json
import re

_TIMED = re.compile(r"(?m)^([ \t]*)%time[ \t]+")
_MAGIC = re.compile(r"(?m)^([ \t]*)([%!?]|\w+ *= *[%!]|pip |[\w.]+\?+$).*")


def notebook_cells(text: str) -> list[str]:
    """The code cells of a notebook, with IPython's magics and shell commands taken out.

    Args:
        text: The contents of an `.ipynb` file.

    Returns:
        The source of each code cell, in order. Each line keeps its number.

    Raises:
        ValueError: If the text is not a notebook.
    """
    try:
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        return [_plain("".join(cell["source"])) for cell in cells]
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"this is not a Jupyter notebook ({error!r:.80})") from None


def _plain(source: str) -> str:
    if re.match(r"\s*%%(?!time|capture|prun)", source):  # the cell is in another language
        return ""
    try:
        ast.parse(source)  # a line of Python may start with % too
    except SyntaxError:
        return _MAGIC.sub(r"\1pass", _TIMED.sub(r"\1", source))
    return source
