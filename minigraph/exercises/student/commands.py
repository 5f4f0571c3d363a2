"""What each of a student's commands does. Each returns its exit code."""

import contextlib
import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ..catalog import Exercise, course, find, select, starting_at
from ..result import Result
from ..runner.pool import Pool
from ..terminal import Screen
from .folder import NOTEBOOK, Folder
from .hints import next_hint
from .progress import Progress
from .watch import FINISHED, Watch

EXIT_CODES = {"pass": 0, "todo": 1, "fail": 1, "error": 2}


def init(args: Namespace) -> int:
    """Make a course folder, or add what it lacks."""
    screen, folder = Screen(), Folder(Path(args.directory))
    added = folder.fill(select(args.only, course()) if args.only else [], args.notebook)
    exercises = folder.exercises()
    if NOTEBOOK in added:
        screen.say(f"Wrote {folder.root / NOTEBOOK}, for Jupyter or Colab.")
    elif all(exercise.file in added for exercise in exercises):
        screen.say(f"Made a course of {len(exercises)} exercises in {args.directory}. To begin:\n")
        screen.say(f"    cd {shlex.quote(args.directory)}\n    minigraph exercises watch\n")
        screen.say(f"and open {exercises[0].file} in your editor.")
    elif added:
        screen.say(f"Added {', '.join(added)}. The other files are as you left them.")
    else:
        screen.say(f"{args.directory} has those files already, and is as you left it.")
    Screen(stderr=True).paragraphs(folder.warning(), "yellow")
    return 0


def list_(args: Namespace) -> int:
    """Show each exercise's status. An exercise that does not pass is no failure of this command."""
    return 2 if check(Namespace(names=[], json=False, **vars(args)), ("error",)) == 2 else 0


def check(args: Namespace, explained: Sequence[str] = ("fail", "error")) -> int:
    """Grade some exercises or all, and explain the results that have certain statuses."""
    with _progress(args) as progress:
        screen, everything = Screen(), progress.folder.exercises()
        exercises = select(args.names, progress.folder.known()) if args.names else everything
        if args.json:
            return _check_for_a_program(progress, exercises)
        results = progress.check(exercises)
        if len(exercises) == 1 and "fail" in explained:
            screen.result(exercises[0], results[exercises[0]])
        else:
            screen.table(results)
            screen.results(results, *explained)
        passed = progress.passed([each for each in everything if each not in results])
    passed += [each for each in results if results[each]]
    first_wrong = next((each for each in results if not results[each]), exercises[-1])
    _summary(progress.folder, passed, first_wrong if args.names else None)
    return _exit_code(results)


def _check_for_a_program(progress: Progress, exercises: Sequence[Exercise]) -> int:
    """A program may give marks by this, so no student's copy replaces an installed grader."""
    installed = {each.name: each for each in course()}
    results = progress.grade([installed.get(each.name, each) for each in exercises])
    rows = [
        {"name": each.name, "file": each.file, "status": result.status, "message": result.message}
        for each, result in results.items()
    ]
    print(json.dumps(rows, indent=2))
    return _exit_code(results)


def watch(args: Namespace) -> int:
    """Grade files as they are saved, until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt), _progress(args) as progress:
        Watch(progress).run()
    return 0


def hint(args: Namespace) -> int:
    """Show one more hint."""
    with _progress(args) as progress:
        if args.name is not None:
            next_hint(Screen(), progress.folder, find(args.name, progress.folder.known()))
        elif current := progress.current(progress.folder.exercises()):
            next_hint(Screen(), progress.folder, current[0])
        else:
            Screen().say(FINISHED)
    return 0


def solution(args: Namespace) -> int:
    """Print a solution byte for byte, so that it can be redirected to a file."""
    sys.stdout.buffer.write(find(args.name).solution)
    sys.stdout.buffer.flush()
    return 0


def reset(args: Namespace) -> int:
    """Put a stub back."""
    folder = Folder.around(Path.cwd())
    exercise = find(args.name, folder.known())
    backup = folder.reset(exercise)
    kept = f" Your version is kept as {backup.relative_to(folder.root)}." if backup else ""
    Screen().say(f"{exercise.file} is as it was at the start.{kept}")
    return 0


@contextlib.contextmanager
def _progress(args: Namespace) -> Iterator[Progress]:
    folder = Folder.around(Path.cwd())
    Screen(stderr=True).paragraphs(folder.warning(), "yellow")
    with Pool(getattr(args, "timeout", None)) as pool:
        yield Progress(folder, pool)


def _exit_code(results: Mapping[Exercise, Result]) -> int:
    return max(EXIT_CODES[result.status] for result in results.values())


def _summary(folder: Folder, passed: Collection[Exercise], checked: Exercise | None) -> None:
    screen, exercises = Screen(), folder.exercises()
    screen.say()
    screen.progress(exercises, passed)
    left = [exercise for exercise in starting_at(checked, exercises) if exercise not in passed]
    if checked in left:
        screen.say(f"For a hint: minigraph exercises hint {left[0].name}", "dim")
    else:
        screen.say(f"Next: {left[0].file}" if left else FINISHED)
    if more := len(folder.known()) - len(exercises):
        screen.say(f"New exercises: {more}. `minigraph exercises init .` adds them.", "dim")
