"""Explain an exception in a student's code: show their own line, and say what to try."""

import ast
import os
import re
import traceback
from typing import Any

from . import feedback
from .answer import Answer, Wrong

LONGEST = 2000  # we show this many characters of an exception's text
# NumPy's messages for shapes that do not fit: in @, in dot, and in an entry-by-entry operation.
MATMUL = r"matmul: Input operand 1 .*\(size (?P<rows>\d+) is different from (?P<columns>\d+)\)"
DOT = r"not aligned: (?P<columns>\d+) \(dim \d+\) != (?P<rows>\d+)"
BROADCAST = r"could not be broadcast together with shapes (\([\d,]*\)) (\([\d,]*\))"


def is_students(error: BaseException, namespace: dict[str, Any]) -> bool:
    """Whether an exception arose in the student's code, or in something that it called."""
    return any(
        frame.f_code is Answer.run.__code__ or frame.f_globals is namespace
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def explained(error: BaseException, namespace: dict[str, Any]) -> str:
    """The message for the student. `namespace` holds the globals of their code."""
    kind, text, advice = type(error).__name__, str(error), None
    match error:
        case Wrong(__cause__=cause):
            return f"{text}\n{explained(cause, namespace)}" if cause else text
        case SyntaxError() | ValueError() if "null bytes" in text:
            return (
                "Python cannot read this file: it has NUL bytes, as UTF-16 does. Save it as UTF-8."
            )
        case SyntaxError(filename=str(file)) if file == namespace.get("__file__"):
            return f"{kind}{feedback.at_line(file, error.lineno or 1, namespace)}\n{error.msg}"
        case ValueError() if advice := _shapes(text):
            kind, text = "The shapes do not fit", ""
        case TypeError() if re.search(r"bitwise_xor|for \^", text):
            advice = "In Python a power is x**2, not x^2."
        case EOFError():
            advice = "Nobody is there to answer input(): the grader passes the arguments in."
        case SystemExit():
            advice = "An exit stops the grader too. Return your answer instead."
    lines = [f"{kind}{where(error, namespace)}", text[:LONGEST], advice]
    return "\n".join(filter(None, lines))


def where(error: BaseException, namespace: dict[str, Any]) -> str:
    """Quote the student's line that was running, even if the error arose deep inside NumPy."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, RecursionError):
        # The stack may run out at any line. The middle of the stack has the recursive call.
        del frames[len(frames) // 2 :]
    # A helper may be imported through the scratch folder. Its path then ends as the real one does.
    folder = os.path.splitdrive(os.path.dirname(namespace.get("__file__", "")))[1]
    for frame, line in reversed(frames):
        file = frame.f_code.co_filename
        if frame.f_globals is namespace or (folder and os.path.dirname(file).endswith(folder)):
            return feedback.at_line(file, line, namespace)
    return "."


def _shapes(text: str) -> str | None:
    """Advice on a forgotten transpose or keepdims, if the text of NumPy's error points to one."""
    if sizes := re.search(MATMUL, text) or re.search(DOT, text):
        return (
            "A matrix product needs as many columns on its left as rows on its right, and here "
            f"they are {sizes['columns']} and {sizes['rows']}. Is a transpose (.T) missing or on "
            "the wrong factor, or are the factors in the wrong order?"
        )
    found = re.search(BROADCAST, text)
    if not found:
        return None
    left, right = map(ast.literal_eval, found.groups())
    short, long = sorted([left, right], key=len)
    if short != long and short == long[: len(short)]:
        return (
            f"You combine shape {long} with {short}, one number for each row. NumPy lines shapes "
            f"up from the right, so these need shape {(*short, 1)}. Keep the axis that you sum "
            "over, with keepdims=True, or put it back with [..., None]."
        )
    return (
        f"You combine shapes {left} and {right} entry by entry. Lined up from the right, "
        "their lengths must be equal, or 1. Check each axis and transpose, and * against @."
    )
