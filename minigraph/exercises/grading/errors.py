"""Explain an exception in a student's code: at their own line, and in words that help."""

import os
import re
import traceback
from typing import Any

from . import feedback
from .answer import Answer, Wrong

LONGEST = 2000  # characters of an exception's text

ADVICE = {
    EOFError: "Nobody is there to answer input(): the grader passes the arguments in.",
    SystemExit: "An exit stops the grader too. Return your answer instead.",
}
# NumPy's words for a product, by @ and by dot, and for an entry-by-entry operation.
MATMUL = r"matmul: Input operand 1 .*\(size (?P<rows>\d+) is different from (?P<columns>\d+)\)"
DOT = r"not aligned: (?P<columns>\d+) \(dim \d+\) != (?P<rows>\d+)"
BROADCAST = r"could not be broadcast together with shapes \(([\d,]*)\) \(([\d,]*)\)"


def is_students(error: BaseException, namespace: dict[str, Any]) -> bool:
    """Whether an exception arose in the student's code, or in something that it called."""
    return any(
        frame.f_code is Answer.run.__code__ or frame.f_globals is namespace
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def explained(error: BaseException, namespace: dict[str, Any]) -> str:
    """What to tell the student."""
    kind, text = type(error).__name__, str(error)
    if isinstance(error, Wrong):
        return f"{text}\n{explained(error.__cause__, namespace)}" if error.__cause__ else text
    if isinstance(error, SyntaxError | ValueError) and "null bytes" in text:
        return "Python cannot read this file: it has NUL bytes, as UTF-16 does. Save it as UTF-8."
    if isinstance(error, SyntaxError) and error.filename == namespace.get("__file__", ""):
        place = feedback.at_line(namespace["__file__"], error.lineno or 1, namespace)
        return f"{kind}{place}\n{error.msg}"
    if isinstance(error, ValueError) and (advice := _shapes(text)):
        return f"The shapes do not fit{where(error, namespace)}\n{advice}"
    lines = [kind + where(error, namespace), text[:LONGEST], ADVICE.get(type(error))]
    if isinstance(error, TypeError) and re.search(r"bitwise_xor|for \^", text):
        lines.append("In Python a power is x**2, not x^2.")
    return "\n".join(filter(None, lines))


def where(error: BaseException, namespace: dict[str, Any]) -> str:
    """The student's own line that was running, however deep in NumPy the error arose."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, RecursionError):
        del frames[len(frames) // 2 :]  # the recursive call, not wherever the stack ran out
    folder = os.path.dirname(namespace["__file__"]) if "__file__" in namespace else None
    for frame, line in reversed(frames):
        file = frame.f_code.co_filename
        if frame.f_globals is namespace or os.path.dirname(file) == folder:
            return feedback.at_line(file, line, namespace)
    return "."


def _shapes(text: str) -> str | None:
    """A forgotten transpose or keepdims, from the text of NumPy's error."""
    if sizes := re.search(MATMUL, text) or re.search(DOT, text):
        return (
            "A matrix product needs as many columns on its left as rows on its right, and here "
            f"they are {sizes['columns']} and {sizes['rows']}. Is a transpose (.T) missing or on "
            "the wrong factor, or are the factors in the wrong order?"
        )
    if not (found := re.search(BROADCAST, text)):
        return None
    shapes = [tuple(map(int, re.findall(r"\d+", shape))) for shape in found.groups()]
    short, long = sorted(shapes, key=len)
    if len(short) < len(long) and short == long[: len(short)]:
        return (
            f"You combine shape {long} with {short}, one number for each row. NumPy lines shapes "
            f"up from the right, so these need shape {(*short, 1)}. Keep the axis that you sum "
            "over, with keepdims=True, or put it back with [..., None]."
        )
    return (
        f"You combine shapes {shapes[0]} and {shapes[1]} entry by entry. Lined up from the right, "
        "their lengths must be equal, or 1. Check each axis and transpose, and * against @."
    )
