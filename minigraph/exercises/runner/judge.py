"""Run a grader in this process, and turn whatever happens into a `Result`."""

import inspect
import linecache
import re
import sys
import traceback
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .. import notebooks
from ..catalog import Exercise
from ..grading import errors
from ..grading.answer import Answer, Wrong
from ..result import Result, graders_fault, not_begun


def broken_grader(exercise: Exercise) -> Result | None:
    """What to report, if the grader cannot even be loaded."""
    try:
        _ = exercise.asks
    except (Exception, SystemExit) as error:
        return _graders_error(exercise, error)
    return None


def answers_in_file(exercise: Exercise, path: Path) -> list[bytes]:
    """The code to grade: a whole Python file, or what a notebook has for this exercise."""
    if path.suffix.lower() != ".ipynb":
        return [path.read_bytes()]
    return notebooks.answers_in(exercise, notebooks.cells_in(path))


def judge_file(exercise: Exercise, path: Path, lines: bool = True) -> Result:
    """Run a student's file, except for its `__main__` block, and grade its functions."""
    if (fault := broken_grader(exercise)) is not None:
        return fault
    try:
        sources = answers_in_file(exercise, path)
    except (OSError, ValueError) as error:
        return Result(exercise.name, "fail", f"{path.name} cannot be read: {error}")
    results = (_judge_source(exercise, source, path, lines) for source in sources)
    first = next(results)
    return first or next(filter(None, results), first)


def _judge_source(exercise: Exercise, source: bytes, path: Path, lines: bool) -> Result:
    if exercise.is_untouched(source):
        return not_begun(exercise.name, path.name)
    if path.suffix.lower() == ".ipynb":  # feedback quotes the lines that run, and not the JSON
        linecache.cache[str(path)] = len(source), None, source.decode().splitlines(True), str(path)
    module = sys.modules["student"] = ModuleType("student")  # dataclasses look their module up
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except BaseException as error:
        return _failure(exercise, error, vars(module))
    return judge(exercise, vars(module), vars(module), lines)


def judge(
    exercise: Exercise,
    functions: Mapping[str, Any],
    namespace: dict[str, Any] | None = None,
    lines: bool = True,
) -> Result:
    """Grade functions, given by name. `namespace` is their globals, if they come from a file.

    With `lines`, a wrong gradient is traced to its line, which may take a second.
    """
    calls: list[str] = []
    answers, stub = [], exercise.folder / "exercise.py" if lines else None
    for name in exercise.asks:
        if not callable(function := functions.get(name)):
            kind = "class" if name[0].isupper() else "function"
            message = f"There is no {kind} called {name}, and the grader looks for that name."
            return Result(exercise.name, "fail", message)
        namespace = namespace or _globals_of(function)
        answers.append(Answer(name, function, namespace, calls, stub))
    namespace = namespace or {}
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            exercise.grader.grade(*answers)  # an overflow counts only if it reaches the result
    except (Exception, SystemExit) as error:
        if isinstance(error, Wrong) or errors.is_students(error, namespace):
            return _failure(exercise, error, namespace, calls[-1] if calls else "")
        return _graders_error(exercise, error)
    return Result(exercise.name, "pass", f"Right in all {len(calls)} cases.")


def _failure(
    exercise: Exercise, error: BaseException, namespace: dict[str, Any], call: str = ""
) -> Result:
    """The result of an exception that is the student's, perhaps in a call of their function."""
    if isinstance(error, NotImplementedError):
        where = errors.where(error, namespace)
        return Result(exercise.name, "todo", f"There is a part still to write{where}")
    message = errors.explained(error, namespace)
    if call:  # a call of several lines is shown as a block of code
        message += f"\nThe call:{'' if call.startswith(chr(10)) else ' '}{call}"
    gist = str(error) if isinstance(error, Wrong) else f"{type(error).__name__}: {error}"
    in_doubt = _may_have_run(error, namespace)
    return Result(exercise.name, "fail", message, gist=gist.split("\n")[0][:300], in_doubt=in_doubt)


def _may_have_run(error: BaseException, namespace: dict[str, Any]) -> bool:
    """Whether an error may come from this machine, or from how the file was handed in."""
    if isinstance(error, SyntaxError):  # a web form's no-break spaces, or a notebook's magics
        return bool(re.search(r"\xa0|^\s*[%!]", error.text or ""))
    if isinstance(error, NameError):
        return error.name == "get_ipython" or notebooks.SKIPPED in namespace
    return isinstance(error, ModuleNotFoundError | FileNotFoundError)


def _globals_of(function: Any) -> dict[str, Any]:
    function = function.__init__ if inspect.isclass(function) else inspect.unwrap(function)
    return getattr(function, "__globals__", {})


def _graders_error(exercise: Exercise, error: BaseException) -> Result:
    """The exception, and the last line of the grader's own that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == exercise.folder]
    lines = traceback.format_list(own[-1:]) + traceback.format_exception_only(error)
    return graders_fault(exercise.name, "".join(lines).rstrip()[: errors.LONGEST])
