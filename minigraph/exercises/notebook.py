"""The course without a folder, for notebooks. Names are as on the command line."""

import ast
import contextlib
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from . import markup
from .catalog import CourseError, Exercise, course, find
from .isolation import grade_file
from .judge import asked_for, broken_grader, judge, judge_file
from .result import Result

_hints_seen: Counter[str] = Counter()


def names() -> list[str]:
    """The names of the exercises, in order.

    >>> mg.exercises.names()[0]
    '01_central_difference'
    """
    return [exercise.name for exercise in course()]


def show(name: str | int) -> None:
    """Show an exercise: the lesson, and the code to complete, ready to paste into a cell."""
    exercise = find(name)
    if (fault := broken_grader(exercise)) is not None:
        raise CourseError(fault.message)
    then = f"\n# Then: mg.exercises.check({exercise.name!r}, {', '.join(asked_for(exercise))})\n"
    _show_file(exercise, exercise.stub.decode("utf-8-sig") + "\n" + then)


def check(name: str | int, answer: Any, *more: Any, isolated: bool = True) -> Result:
    """Grade an answer. The result shows itself in a notebook, and is true only for a pass.

    The answer is the function that the exercise asks for (or each of them, if it asks for
    several), or a module or a dict that holds them, such as `globals()`. It may also be a whole
    file, as a `Path` or as text, which then runs in a process of its own. With `isolated=False`
    it runs in this one, with no time limit, as it must where there are no processes or threads.

    >>> print(mg.exercises.check("multiply_gate", lambda x, y, upstream: (y, x)).message)
    ... # doctest: +ELLIPSIS
    You ignored the upstream gradient...
    """
    exercise = find(name)
    grade = grade_file if isolated else judge_file
    if isinstance(answer, Path):
        return grade(exercise, answer)
    if isinstance(answer, str):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, exercise.file)
            path.write_bytes(answer.encode())
            return grade(exercise, path)
    if (fault := broken_grader(exercise)) is not None:
        return fault
    if isinstance(answer, ModuleType | Mapping):
        return judge(exercise, answer if isinstance(answer, Mapping) else vars(answer))
    given = [*answer, *more] if isinstance(answer, tuple | list) else [answer, *more]
    return judge(exercise, _by_name(exercise, given))


def hint(name: str | int) -> Any:
    """Show one more hint. If it has a picture or a derivation, return that for the notebook."""
    exercise = find(name)
    hints = exercise.hints or ["This exercise has no hints."]
    seen = _hints_seen[exercise.name] % len(hints)  # after the last comes the first again
    _hints_seen[exercise.name] += 1
    title, (text, figure) = f"Hint {seen + 1} of {len(hints)}", exercise.read_hint(hints[seen])
    _display(f"{title}\n{text}\n", markup.box(title, markup.prose(text, wrapped=False)))
    return figure


def solution(name: str | int) -> None:
    """Show a solution."""
    exercise = find(name)
    _show_file(exercise, exercise.solution.decode("utf-8-sig"))


def _show_file(exercise: Exercise, source: str) -> None:
    """In a notebook, the docstring becomes prose above the code."""
    lesson, code = "", source
    with contextlib.suppress(SyntaxError):
        if lesson := ast.get_docstring(tree := ast.parse(source)) or "":
            code = "\n".join(source.splitlines()[tree.body[0].end_lineno :]).strip()
    title, _, text = (lesson or exercise.name).partition("\n")
    _display(source, markup.box(title, markup.prose(text) + markup.code(code)))


def _display(text: str, html: str) -> None:
    """Send both forms to a notebook, or else print the text."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display({"text/plain": text, "text/html": html}, raw=True)
    else:
        print(text, end="")


def _by_name(exercise: Exercise, functions: list[Any]) -> dict[str, Any]:
    """Match functions to those asked for: by their names if these fit, and else in order."""
    wanted = asked_for(exercise)
    if len(functions) != len(wanted) or not all(map(callable, functions)):
        raise CourseError(
            f"pass the function itself, and not its result: "
            f"check({exercise.name!r}, {', '.join(wanted)})"
            if len(functions) == len(wanted)
            else f"{exercise.name} asks for {len(wanted)} function(s): {', '.join(wanted)}"
        )
    named = {getattr(function, "__name__", ""): function for function in functions}
    return named if set(named) == set(wanted) else dict(zip(wanted, functions, strict=True))
