"""What each `minigraph exercises` command does. Each returns its exit code."""

import contextlib
import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Collection
from pathlib import Path

from .catalog import Exercise, course, find, starting_at
from .folder import Folder
from .isolation import TIMEOUT
from .progress import Progress
from .terminal import Screen
from .watch import FINISHED, Watch


def init(args: Namespace) -> int:
    """Make a course folder, or add what it lacks."""
    screen, exercises = Screen(), course()
    added = Folder(Path(args.directory)).fill()
    if all(exercise.file in added for exercise in exercises):
        screen.say(f"Made a course of {len(exercises)} exercises in {args.directory}. To begin:\n")
        screen.say(f"    cd {shlex.quote(args.directory)}\n    minigraph exercises watch\n")
        screen.say(f"and open {exercises[0].file} in your editor.")
    elif added:
        screen.say(f"Added {', '.join(added)}. The other files are as you left them.")
    else:
        screen.say(f"{args.directory} lacks nothing, and is as you left it.")
    return 0


def list_(args: Namespace) -> int:
    """Show each exercise's status."""
    screen, exercises, progress = Screen(), course(), _progress(args)
    results = progress.survey(exercises)
    screen.table(exercises, results)
    _summary(screen, [each for each, result in zip(exercises, results, strict=True) if result])
    return 0


def check(args: Namespace) -> int:
    """Grade one exercise or all, for a person or for a program."""
    progress = _progress(args)
    exercises = course() if args.name is None else [find(args.name)]
    results = progress.grade(exercises) if args.json else progress.check(exercises)
    outcomes = list(zip(exercises, results, strict=True))
    if args.json:
        rows = [
            {"name": each.name, "file": each.file, "status": got.status, "message": got.message}
            for each, got in outcomes
        ]
        print(json.dumps(rows, indent=2))
        return 0 if all(results) else 1
    screen = Screen()
    if args.name is None:
        screen.table(exercises, results)
        for exercise, result in outcomes:
            if result.status == "fail":
                screen.say()
                screen.result(exercise, result)
    else:
        screen.result(*outcomes[0])
    passed = {*progress.passed(course()), *(each for each, result in outcomes if result)}
    _summary(screen, passed, None if args.name is None else exercises[0])
    return 0 if all(results) else 1


def watch(args: Namespace) -> int:
    """Grade files as they are saved, until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt):
        Watch(_progress(args)).run()
    return 0


def hint(args: Namespace) -> int:
    """Show one more hint."""
    folder = Folder.around(Path.cwd())
    if args.name is not None:
        Screen().next_hint(folder, find(args.name))
    elif current := Progress(folder).current(course()):
        Screen().next_hint(folder, current[0])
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
    folder, exercise = Folder.around(Path.cwd()), find(args.name)
    backup = folder.reset(exercise)
    kept = f" Your version is kept as {backup.relative_to(folder.root)}." if backup else ""
    Screen().say(f"{exercise.file} is as it was at the start.{kept}")
    return 0


def _progress(args: Namespace) -> Progress:
    return Progress(Folder.around(Path.cwd()), args.timeout or TIMEOUT)


def _summary(screen: Screen, passed: Collection[Exercise], checked: Exercise | None = None) -> None:
    screen.say()
    screen.progress(course(), passed)
    left = [exercise for exercise in starting_at(checked) if exercise not in passed]
    if checked in left:
        screen.say(f"For a hint: minigraph exercises hint {left[0].name}", "dim")
    else:
        screen.say(f"Next: {left[0].file}" if left else FINISHED)


BY_NAME: dict[str, Callable[[Namespace], int]] = {
    command.__name__.rstrip("_"): command
    for command in (init, list_, check, watch, hint, solution, reset)
}
