"""Do the course in a notebook, with no folder. Exercises are named as on the command line."""

import itertools
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import markup
from ..catalog import course, find
from ..exercise import BrokenGrader, CourseError, Exercise, prose_and_code
from ..practice import Practice
from ..result import Result
from ..runner.attempts import Task, grade_task
from ..runner.judge import judge, judge_file
from ..runner.pool import Pool
from .folder import Folder

Name = str | int | Practice

_hints_to_come: dict[Exercise, Iterator[tuple[int, str]]] = {}


def names() -> list[str]:
    """The names of the exercises. Those in a `graders` folder here are among them.

    Returns:
        The names, in order.

    Example:
        >>> mg.exercises.names()[0]
        '01_central_difference'
    """
    return [exercise.name for exercise in course(Path.cwd())]


def show(name: Name) -> None:
    """Show an exercise: the lesson, and the code to complete, ready to paste into a cell.

    Args:
        name: Its number or its name, a part that only one name has, or a `Practice`.
    """
    exercise = find(name)
    _show_file(exercise, exercise.stub, f"\n\n# Then: {exercise.check_call}\n")


def check(name: Name, answer: Any, *more: Any, isolated: bool = True) -> Result:
    """Grade an answer.

    Args:
        name: The exercise, as for `show`.
        answer: The function that it asks for, or a module or a dict that holds it, such as
            `globals()`. These run in this process. Or a whole file, as text or as the `Path` of a
            Python file or a notebook.
        *more: The other functions, if it asks for several.
        isolated: Whether a file runs in a process of its own. Pass False where there are no
            processes or threads, as in a browser. The file then has no time limit.

    Returns:
        A result that shows itself in a notebook, and is true only for a pass.

    Example:
        >>> print(mg.exercises.check("multiply_gate", lambda x, y, upstream: (y, x)).message)
        You ignored the upstream gradient...
    """
    exercise = find(name)
    match answer:
        case str():
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, exercise.file)
                path.write_bytes(answer.encode())
                return check(name, path, isolated=isolated)
        case Path():
            task = Task(exercise, answer)
            if not isolated:
                return grade_task(task, judge_file)
            with Pool() as pool:
                return next(pool.grade([task]))
    try:
        return judge(exercise, _functions(exercise, answer, *more))
    except BrokenGrader as error:
        return Result(exercise.name, "error", str(error))


def hint(name: Name) -> Any:
    """Show one more hint.

    Args:
        name: The exercise, as for `show`.

    Returns:
        The hint's picture or derivation, for a notebook to show, or None.
    """
    exercise = find(name)
    hints = exercise.hints or ["This exercise has no hints."]
    in_turn = itertools.cycle(enumerate(hints, 1))  # after the last hint comes the first again
    number, hint = next(_hints_to_come.setdefault(exercise, in_turn))
    title = f"Hint {number} of {len(hints)}"
    text, figure = exercise.read_hint(hint)
    _display(f"{title}\n{text}\n", markup.box(title, markup.prose(text, wrapped=False)))
    return figure


def solution(name: Name) -> None:
    """Show a solution.

    Args:
        name: The exercise, as for `show`.
    """
    _show_file(*solution_of(name))


def solution_of(name: Name) -> tuple[Exercise, bytes]:
    """An exercise and its solution. The folder of an assignment gives none."""
    folder = Folder.here()
    if folder and folder.record().part:
        raise CourseError("this folder is an assignment, and comes without solutions")
    exercise = find(name, folder.known() if folder else ())
    return exercise, exercise.solution


def _show_file(exercise: Exercise, source: bytes, then: str = "") -> None:
    """Show a file. In a notebook, its docstring is shown as prose above the code."""
    lesson, code = prose_and_code(source)
    title, _, text = (lesson or exercise.name).partition("\n")
    html = markup.box(f"{exercise.number}. {title}", markup.prose(text) + markup.code(code + then))
    _display(f'r"""{lesson}\n"""\n\n{code}{then}', html)


def _display(text: str, html: str) -> None:
    """In a notebook, send both forms, so that it can choose. Anywhere else, print the text."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display({"text/plain": text, "text/html": html}, raw=True)
    else:
        print(text, end="")


def _functions(exercise: Exercise, answer: Any, *more: Any) -> Mapping[str, Any]:
    """The student's functions, by the names that the exercise asks for.

    Loose functions keep their own names if all of these fit. Otherwise we match them in order.
    """
    functions = [answer, *more]
    match answer:
        case ModuleType():
            return vars(answer)
        case Mapping():
            return answer
        case tuple() | list():
            functions = [*answer, *more]
    wanted = exercise.asks
    if len(functions) != len(wanted) or not all(map(callable, functions)):
        raise CourseError(f"pass each function itself, and not its result: {exercise.check_call}")
    named = {getattr(function, "__name__", ""): function for function in functions}
    if set(named) == set(wanted):
        return named
    return dict(zip(wanted, functions, strict=True))
