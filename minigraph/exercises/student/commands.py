"""What each of a student's commands does. Its parameters are the options on the command line.

A command that can find a wrong answer returns its exit code.
"""

import contextlib
import json
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .. import terminal
from ..catalog import course, find, select, starting_at
from ..exercise import Exercise
from ..practice import Practice
from ..result import Result
from ..runner.pool import Pool
from ..terminal import say
from .folder import NOTEBOOK, Folder
from .hints import next_hint
from .interactive import solution_of
from .progress import Progress
from .watch import FINISHED, Watch

EXIT_CODES = {"pass": 0, "todo": 1, "fail": 1, "error": 2}
Results = Mapping[Exercise, Result]


def init(directory: str, only: Sequence[str], notebook: bool) -> None:
    """Make a course folder, or add the files that it lacks."""
    folder = Folder(Path(directory))
    added = folder.fill(only, notebook)
    files = [exercise.file for exercise in folder.exercises()]
    if NOTEBOOK in added:
        report = f"Wrote {folder.root / NOTEBOOK}, for Jupyter or Colab."
    elif set(files).issubset(added):
        report = (
            f"Made a course of {len(files)} exercises in {directory}. To begin:\n\n"
            f"    cd {shlex.quote(directory)}\n    minigraph exercises watch\n\n"
            f"and open {files[0]} in your editor."
        )
    elif added:
        report = f"Added {', '.join(added)}. The other files are as you left them."
    else:
        report = f"{directory} has those files already, and is as you left it."
    say(report)
    terminal.paragraphs(folder.warning(), "yellow", stderr=True)


def list_(timeout: float | None) -> int:
    """Show each exercise's status. This command succeeds even if an exercise does not pass."""
    with _progress(timeout) as progress:
        results = progress.check(progress.folder.exercises())
        terminal.show_table(results)
        terminal.show_results(results, "error")
        _summary(progress, results, None)
    return 2 if _exit_code(results) == 2 else 0


def check(names: Sequence[str], as_json: bool, timeout: float | None) -> int:
    """Grade some exercises, or all of them, and explain what is wrong."""
    with _progress(timeout) as progress:
        folder = progress.folder
        exercises = select(names, folder.known()) if names else folder.exercises()
        if as_json:
            return _check_for_a_program(progress, exercises)
        results = progress.check(exercises)
        for exercise in exercises:  # this finds the first that does not pass, or else the last
            if not (result := results[exercise]):
                break
        if len(exercises) == 1:
            terminal.show_result(exercise, result)
        else:
            terminal.show_table(results)
            terminal.show_results(results, "fail", "error")
        _summary(progress, results, exercise if names else None)
    return _exit_code(results)


def _check_for_a_program(progress: Progress, exercises: Sequence[Exercise]) -> int:
    """Print the results as JSON.

    A program may give marks from these. So we use an installed grader wherever there is one, and
    not the copy in the student's folder.
    """
    installed = {each.name: each for each in course()}
    results = progress.grade([installed.get(each.name, each) for each in exercises])
    rows = [
        {"name": each.name, "file": each.file, "status": result.status, "message": result.message}
        for each, result in results.items()
    ]
    print(json.dumps(rows, indent=2))
    return _exit_code(results)


def watch(timeout: float | None) -> None:
    """Grade files when they are saved, until the student presses Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt), _progress(timeout) as progress:
        Watch(progress).run()


def hint(name: str | None) -> None:
    """Show one more hint. With no name, it is for the first exercise that does not pass."""
    with _progress(None) as progress:
        folder = progress.folder
        if name is not None:
            next_hint(folder, find(name, folder.known()))
        elif current := progress.current(folder.exercises()):
            (exercise,) = current
            next_hint(folder, exercise)
        else:
            say(FINISHED)


def solution(name: str) -> None:
    """Print a solution byte for byte, so that `>` can save it as a file."""
    _, source = solution_of(name)
    sys.stdout.buffer.write(source)
    sys.stdout.buffer.flush()


def reset(name: str) -> None:
    """Put the starting file of an exercise back."""
    folder = Folder.required()
    exercise = find(name, folder.known())
    report = f"{exercise.file} is as it was at the start."
    if backup := folder.reset(exercise):
        report += f" Your version is kept as {backup}."
    say(report)


def practice(level: int, seed: str | None) -> None:
    """Write a practice problem into this course folder, or else into the current folder."""
    folder, problem = Folder.here() or Folder(Path.cwd()), Practice(level, seed)
    report = f"Wrote {problem.file}, with the seed {problem.seed}."
    if backup := folder.begin(problem):
        report += f" Its last version is kept as {backup}."
    say(f"{report}\nWrite its `backward`, and then: minigraph exercises check {problem.name}")


@contextlib.contextmanager
def _progress(timeout: float | None) -> Iterator[Progress]:
    folder = Folder.required()
    terminal.paragraphs(folder.warning(), "yellow", stderr=True)
    with Pool(timeout) as pool:
        yield Progress(folder, pool)


def _exit_code(results: Results) -> int:
    return max(EXIT_CODES[result.status] for result in results.values())


def _summary(progress: Progress, results: Results, checked: Exercise | None) -> None:
    """Print the progress bar, and what to do next. `checked` is the exercise that they are at."""
    exercises, passed = progress.folder.exercises(), progress.passed(results)
    say()
    terminal.show_progress(exercises, passed)
    left = [exercise for exercise in starting_at(checked, exercises) if exercise not in passed]
    if checked in left:
        say(f"For a hint: minigraph exercises hint {checked.name}", "dim")
    else:
        say(f"Next: {left[0].file}" if left else FINISHED)
    more = len(progress.folder.known()) - len(exercises)
    if more and progress.folder.record().up_to:  # a folder for practice alone lacks nothing
        say(f"New exercises: {more}. `minigraph exercises init .` adds them.", "dim")
