"""What each `minigraph exercises` command does. Each returns its exit code."""

import contextlib
import json
import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from . import gradebook
from .catalog import CourseError, Exercise, course, find, select, starting_at
from .folder import Folder
from .isolation import TIMEOUT, Pool
from .progress import Progress
from .result import Result
from .submission import collect
from .terminal import Screen
from .watch import FINISHED, Watch


def init(args: Namespace) -> int:
    """Make a course folder, or add what it lacks."""
    screen, exercises, folder = Screen(), course(), Folder(Path(args.directory))
    added = folder.fill()
    if all(exercise.file in added for exercise in exercises):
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
    _summary(screen, exercises, [exercise for exercise, result in outcomes if result])
    return 2 if _exit_code(results) == 2 else 0


def check(args: Namespace) -> int:
    """Grade some exercises or all, for a person or for a program."""
    with _progress(args) as progress:
        screen, everything = Screen(), progress.folder.exercises()
        exercises = select(args.names, everything)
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
    _summary(screen, everything, passed, (wrong or exercises[-1:])[0] if args.names else None)
    return _exit_code(results)


def grade(args: Namespace) -> int:
    """Grade a class. A student who fails is no failure of the command."""
    screen, known = Screen(), course()
    exercises = select(args.only, known)
    sources, strays = gradebook.sources(args.folders)
    if args.output and (args.output.is_dir() or not args.output.parent.is_dir()):
        raise CourseError(f"cannot write {args.output}: give a file in a folder that exists")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        Pool(args.timeout or TIMEOUT, lines=False) as pool,
    ):
        submissions = [
            collect(name, source, Path(scratch, str(number)), exercises, known)
            for number, (name, source) in enumerate(sources.items())
        ]
        files = [file for submission in submissions for file in submission.files.items()]
        with Screen(stderr=True).progress_bar(len(files)) as advance:
            results = pool.grade(files, advance)
    in_order = iter(results)
    rows = [gradebook.Row(each, {e: next(in_order) for e in each.files}) for each in submissions]
    screen.gradebook(exercises, rows)
    screen.mistakes(gradebook.commonest_mistakes(rows))
    faults = {e: got for row in rows for e, got in row.results.items() if got.status == "error"}
    screen.results(list(faults.items()))
    if strays:
        screen.say(f"\nLeft out, as no submissions: {', '.join(strays)}")
    if args.output:
        gradebook.write_csv(args.output, exercises, rows)
        screen.say(f"\nWrote {args.output}.")
    return 2 if faults else 0


def watch(args: Namespace) -> int:
    """Grade files as they are saved, until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt), _progress(args) as progress:
        Watch(progress).run()
    return 0


def hint(args: Namespace) -> int:
    """Show one more hint."""
    with _progress(args) as progress:
        if args.name is not None:
            Screen().next_hint(progress.folder, find(args.name))
        elif current := progress.current(progress.folder.exercises()):
            Screen().next_hint(progress.folder, current[0])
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
    exercises: list[Exercise],
    passed: Collection[Exercise],
    checked: Exercise | None = None,
) -> None:
    screen.say()
    screen.progress(exercises, passed)
    left = [exercise for exercise in starting_at(checked, exercises) if exercise not in passed]
    if checked in left:
        screen.say(f"For a hint: minigraph exercises hint {left[0].name}", "dim")
    else:
        screen.say(f"Next: {left[0].file}" if left else FINISHED)
    if more := len(course()) - len(exercises):
        screen.say(
            f"There are {more} new exercises: `minigraph exercises init .` adds them.", "dim"
        )


BY_NAME: dict[str, Callable[[Namespace], int]] = {
    command.__name__.rstrip("_"): command
    for command in (init, list_, check, grade, watch, hint, solution, reset)
}
