"""What each of a student's commands does. Each returns its exit code."""

import contextlib
import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..catalog import Exercise, course, find, select, starting_at
from ..result import Result
from ..runner.pool import TIMEOUT, Pool
from ..terminal import Screen
from .folder import NOTEBOOK, Folder
from .hints import next_hint
from .progress import Progress
from .watch import FINISHED, Watch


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
        screen.say(f"{args.directory} lacks nothing, and is as you left it.")
    _name_the_unknown(folder)
    return 0


def list_(args: Namespace) -> int:
    """Show each exercise's status."""
    with _progress(args) as progress:
        screen, exercises = Screen(), progress.folder.exercises()
        results = progress.check(exercises)
    outcomes = list(zip(exercises, results, strict=True))
    screen.table(exercises, results)
    screen.results([outcome for outcome in outcomes if outcome[1].status == "error"])
    _summary(screen, progress.folder, [exercise for exercise, result in outcomes if result])
    return 2 if _exit_code(results) == 2 else 0


def check(args: Namespace) -> int:
    """Grade some exercises or all, for a person or for a program."""
    with _progress(args) as progress:
        screen, everything = Screen(), progress.folder.exercises()
        exercises = select(args.names, progress.folder.known()) if args.names else everything
        if args.json:  # a program may give marks by this, so no student's copy replaces a grader
            installed = {each.name: each for each in course()}
            exercises = [installed.get(each.name, each) for each in exercises]
        results = progress.grade(exercises) if args.json else progress.check(exercises)
        outcomes = list(zip(exercises, results, strict=True))
        if args.json:
            rows = [
                {"name": each.name, "file": each.file, "status": got.status, "message": got.message}
                for each, got in outcomes
            ]
            print(json.dumps(rows, indent=2))
            return _exit_code(results)
        if len(exercises) == 1:
            screen.result(*outcomes[0])
        else:
            screen.table(exercises, results)
            screen.results([pair for pair in outcomes if pair[1].status in ("fail", "error")])
        passed = progress.passed([each for each in everything if each not in exercises])
    passed += [exercise for exercise, result in outcomes if result]
    wrong = [exercise for exercise, result in outcomes if not result]
    _summary(screen, progress.folder, passed, (wrong or exercises[-1:])[0] if args.names else None)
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
    sys.stdout.buffer.write(find(args.name, course(Path.cwd())).solution)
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
    _name_the_unknown(folder)
    with Pool(getattr(args, "timeout", None) or TIMEOUT) as pool:
        yield Progress(folder, pool)


def _name_the_unknown(folder: Folder) -> None:
    if unknown := folder.unknown():
        Screen(stderr=True).unknown(unknown)


def _exit_code(results: Sequence[Result]) -> int:
    return 2 if any(result.status == "error" for result in results) else 0 if all(results) else 1


def _summary(
    screen: Screen,
    folder: Folder,
    passed: Collection[Exercise],
    checked: Exercise | None = None,
) -> None:
    exercises = folder.exercises()
    screen.say()
    screen.progress(exercises, passed)
    left = [exercise for exercise in starting_at(checked, exercises) if exercise not in passed]
    if checked in left:
        screen.say(f"For a hint: minigraph exercises hint {left[0].name}", "dim")
    else:
        screen.say(f"Next: {left[0].file}" if left else FINISHED)
    if more := len(folder.known()) - len(exercises):
        screen.say(
            f"There are {more} new exercises: `minigraph exercises init .` adds them.", "dim"
        )
