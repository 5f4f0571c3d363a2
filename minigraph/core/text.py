"""Users' text, made safe to show."""


def printable(text: str, keep: str = "") -> str:
    r"""Write each control character as its escape, unless it is one of `keep`.

    >>> from minigraph.core.text import printable
    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)
