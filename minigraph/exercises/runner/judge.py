"""Run a grader in this process, and turn whatever happens into a `Result`."""

import __future__

import ast
import importlib
import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ...core import is_library
from ..exercise import BUILT_IN, REQUIRED, BrokenGrader, Exercise
from ..extracts import AWAIT, Definition
from ..grading import errors
from ..grading.answer import Answer, Wrong
from ..result import Result, failure, not_begun
from .guard import Guard, guarded

SKIPPED = "__skipped__"  # an extract gets this global if one of its statements has failed
NOTEBOOK_FLAGS = AWAIT | __future__.annotations.compiler_flag  # annotations are not evaluated
# A file that stops with one of these may still hold a right answer. SyntaxError is for magics.
NOT_THE_ANSWERS_FAULT = (SystemExit, KeyboardInterrupt, PermissionError, SyntaxError)


def judge_file(
    exercise: Exercise,
    path: Path,
    extract: str,
    lines: bool = True,
) -> Result:
    """Run a student's code and grade its functions. A `__main__` block does not run.

    Args:
        exercise: The exercise that it answers.
        path: The student's file.
        extract: The code to run. If this is empty, the whole file runs.
        lines: As for `judge`.
    """
    with guarded(path) as guard:
        try:
            result = _run_and_judge(exercise, extract, guard, lines)
        except BrokenGrader as error:
            result = Result(exercise.name, "error", str(error))
    own = [guard.path, exercise.address, *map(exercise.folder.joinpath, REQUIRED)]
    self_contained = all(map(is_library, guard.opened.difference(map(str, own))))
    packaged = (name for name in guard.opened if name.startswith(str(BUILT_IN)))
    reads_solution = any("solution" in Path(name).name for name in packaged)
    return replace(result, self_contained=self_contained, reads_solution=reads_solution)


def _run_and_judge(exercise: Exercise, extract: str, guard: Guard, lines: bool) -> Result:
    asks = exercise.asks  # we load the grader first, so that the student's code cannot affect that
    module = sys.modules["student"] = ModuleType("student")  # a dataclass looks for its module
    file, namespace = str(guard.path), vars(module)
    namespace.update(__file__=file, display=print)  # `display` is built into Jupyter
    linecache.cache.pop(file, None)
    try:
        if extract:
            _run_extract(extract, file, namespace)
        else:
            source = guard.path.read_bytes()
            if exercise.is_untouched(source):
                return not_begun(exercise.name)
            exec(compile(source, file, "exec"), namespace)
    except BaseException as error:
        needs_jupyter = isinstance(error, NameError) and error.name == "get_ipython"
        is_innocent = needs_jupyter or isinstance(error, NOT_THE_ANSWERS_FAULT)
        cut_short = is_innocent or guard.keyboard.was_read
        return replace(_failure(exercise, error, namespace), cut_short=cut_short)
    if extract and namespace.keys().isdisjoint([*asks, SKIPPED]):
        return not_begun(exercise.name)  # `%run` has brought in other names
    return judge(exercise, namespace, namespace, lines)


def _run_extract(extract: str, file: str, namespace: dict[str, Any]) -> None:
    """Run the statements one by one. As with a notebook's cells, a failure stops no other."""
    linecache.cache[file] = 0, None, extract.splitlines(True), file  # feedback quotes these lines
    for statement in ast.parse(extract, file).body:
        code = compile(ast.Module([statement], []), file, "exec", NOTEBOOK_FLAGS)
        importlib.invalidate_caches()  # the last statement may have written a module
        try:
            exec(code, namespace)
        except (Exception, SystemExit):
            if isinstance(statement, Definition):
                raise
            namespace[SKIPPED] = True


def judge(
    exercise: Exercise,
    functions: Mapping[str, Any],
    namespace: dict[str, Any] | None = None,
    lines: bool = True,
) -> Result:
    """Grade a student's functions.

    Args:
        exercise: The exercise that they answer.
        functions: The functions, by name.
        namespace: Their globals. By default we take the globals of the first function.
        lines: Whether to look for the wrong line of a wrong gradient. That may take a second.
    """
    namespace = namespace or {}
    calls: list[str] = []
    answers = []
    stub = exercise.run_stub if lines else None
    for name in exercise.asks:
        function = functions.get(name)
        if not callable(function):
            kind = "class" if name[0].isupper() else "function"
            message = f"There is no {kind} called {name}, and the grader looks for that name."
            return failure(exercise.name, message, in_doubt=SKIPPED in functions)
        namespace = namespace or _globals_of(function)
        answers.append(Answer(name, function, namespace, calls, stub))
    try:
        # An overflow is a mistake only if it reaches the result, so we show no warnings.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            exercise.grader.grade(*answers)
    except (Exception, SystemExit) as error:
        if isinstance(error, Wrong) or errors.is_students(error, namespace):
            return _failure(exercise, error, namespace, calls)
        return Result(exercise.name, "error", exercise.fault(error))
    return Result(exercise.name, "pass", f"Right in all {len(calls)} cases.")


def _failure(
    exercise: Exercise, error: BaseException, namespace: dict[str, Any], calls: Sequence[str] = ()
) -> Result:
    """The result of an exception in the student's code. `calls` show how we called that code."""
    if isinstance(error, NotImplementedError):
        where = errors.where(error, namespace)
        return Result(exercise.name, "todo", f"There is a part still to write{where}")
    message = errors.explained(error, namespace)
    if calls:
        message += f"\nThe call:{calls[-1]}"
    gist = str(error) if isinstance(error, Wrong) else f"{type(error).__name__}: {error}"
    return failure(exercise.name, message, gist, in_doubt=_may_have_run(error, namespace))


def _may_have_run(error: BaseException, namespace: dict[str, Any]) -> bool:
    """Whether the cause of an error may be this machine, or the way that the file was handed in."""
    match error:
        case SyntaxError():  # no-break spaces from a web form, a magic, or a pasted indent
            signs = r"\xa0|^\s*[%!]|unexpected indent|unindent does|use of tabs"
            return bool(re.search(signs, f"{error.text} {error.msg}"))
        case NameError():
            return error.name == "get_ipython" or SKIPPED in namespace
    return isinstance(error, (ModuleNotFoundError, FileNotFoundError, PermissionError, EOFError))


def _globals_of(function: Any) -> dict[str, Any]:
    function = function.__init__ if inspect.isclass(function) else inspect.unwrap(function)
    return getattr(function, "__globals__", {})
