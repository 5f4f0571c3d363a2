"""Run a grader in this process, and turn whatever happens into a `Result`."""

import inspect
import linecache
import re
import traceback
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .answer import Answer, Wrong
from .catalog import Exercise, blank_module, run_in
from .result import Result

LONGEST = 2000  # characters of an exception's text

ADVICE = {
    EOFError: "Nobody is there to answer input(): the grader passes the arguments in.",
    SystemExit: "An exit stops the grader too. Return your answer instead.",
}


def asked_for(exercise: Exercise) -> list[str]:
    """The names of the functions to write, which are the parameters of the grader's `grade`."""
    return list(inspect.signature(exercise.grader.grade).parameters)


def judge_file(exercise: Exercise, path: Path) -> Result:
    """Run a student's file, except for its `__main__` block, and grade its functions."""
    try:
        asked_for(exercise)
    except Exception:
        message = f"This exercise's grader is broken, not your file.\n{traceback.format_exc(-1)}"
        return Result(exercise.name, "fail", message)
    module = blank_module("student", path)
    try:
        run_in(module, path.read_bytes())
    except NotImplementedError as error:
        where = _where(error, vars(module))
        return Result(exercise.name, "todo", f"There is a part still to write{where}")
    except BaseException as error:
        return Result(exercise.name, "fail", _explained(error, vars(module), str(path)))
    return judge(exercise, vars(module), vars(module))


def judge(
    exercise: Exercise, functions: Mapping[str, Any], namespace: dict[str, Any] | None = None
) -> Result:
    """Grade functions, given by name. `namespace` is their globals, if they come from a file."""
    calls: list[str] = []
    answers = []
    for name in asked_for(exercise):
        if not callable(function := functions.get(name)):
            message = f"There is no function called {name}, and the grader looks for that name."
            return Result(exercise.name, "fail", message)
        namespace = namespace or getattr(inspect.unwrap(function), "__globals__", {})
        answers.append(Answer(name, function, namespace, calls))
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            exercise.grader.grade(*answers)  # an overflow counts only if it reaches the result
    except NotImplementedError as error:
        name = calls[-1].partition("(")[0] if calls else "this"
        where = _where(error, namespace)
        return Result(exercise.name, "todo", f"You have yet to finish {name}{where}")
    except Wrong as error:
        message = str(error)
    except (Exception, SystemExit) as error:
        message = _explained(error, namespace)
    else:
        return Result(exercise.name, "pass", f"Right in all {len(calls)} cases.")
    return Result(exercise.name, "fail", message + (f"\nThe call: {calls[-1]}" if calls else ""))


def _explained(error: BaseException, namespace: dict[str, Any] | None, path: str = "") -> str:
    kind = type(error).__name__
    if path and "null bytes" in str(error):
        return "Python cannot read this file: it has NUL bytes, as UTF-16 does. Save it as UTF-8."
    if isinstance(error, SyntaxError) and error.filename == path:
        return f"{kind}{_quoted(error.lineno or 1, error.text or '')}\n{error.msg}"
    lines = [kind + _where(error, namespace), str(error)[:LONGEST], ADVICE.get(type(error))]
    if isinstance(error, TypeError) and re.search(r"bitwise_xor|for \^", str(error)):
        lines.append("In Python a power is x**2, not x^2.")
    return "\n".join(filter(None, lines))


def _where(error: BaseException, namespace: dict[str, Any] | None) -> str:
    """The student's own line that was running, however deep in NumPy the error arose."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, RecursionError):
        del frames[len(frames) // 2 :]  # the recursive call, not wherever the stack ran out
    for frame, line in reversed(frames):
        if frame.f_globals is namespace:
            return _quoted(line, linecache.getline(frame.f_code.co_filename, line))
    for frame, line in reversed(frames):
        if Path(frame.f_code.co_filename).name == "grader.py":
            return f" while grading (grader.py:{line}):"
    return "."


def _quoted(line: int, text: str) -> str:
    code = text.strip()[:200]
    return f", on line {line}:\n    {code}" if code else f", on line {line}."
