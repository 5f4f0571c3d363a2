"""What `minigraph exercises grade` and `autograder` do. Each returns its exit code."""

import contextlib
import tempfile
import textwrap
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich import progress
from rich.cells import cell_len
from rich.text import Text

from ...core import printable
from ..catalog import CourseError, Exercise, course, select
from ..runner.pool import TIMEOUT, Pool
from ..terminal import COLOURS, Screen
from . import gradebook
from .autograder import write_autograder
from .gradebook import Row
from .intake import take_in

CELLS = {"todo": "-", "fail": "x", "pass": "#", "error": "?"}
MISTAKES = 8
NOTES = 3


def grade(args: Namespace) -> int:
    """Grade a class. A student who fails is no failure of the command."""
    screen, known = Screen(), course()
    exercises = select(args.only, known)
    if args.output and (args.output.is_dir() or not args.output.parent.is_dir()):
        raise CourseError(f"cannot write {args.output}: give a file in a folder that exists")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        Pool(args.timeout or TIMEOUT, lines=False) as pool,
    ):
        taken = take_in(args.folders, Path(scratch))
        for submission in taken:
            submission.search(exercises, known)
        if not (submissions := [each for each in taken if not each.is_stray]):
            raise CourseError(f"there is no submission at {', '.join(args.folders[:3])}")
        total = sum(len(files) for each in submissions for files in each.versions.values())
        with _progress_bar(Screen(stderr=True), total) as advance:
            rows = gradebook.graded(submissions, pool, advance)
    _show_marks(screen, exercises, rows)
    _show_mistakes(screen, gradebook.commonest_mistakes(rows))
    faults = {e: got for row in rows for e, got in row.results.items() if got.status == "error"}
    screen.results(list(faults.items()))
    if strays := [x.names[0] for x in taken if x.is_stray and (x.root / x.names[0]).is_file()]:
        screen.say(f"\nLeft out, as no submissions: {', '.join(strays)}")
    if args.output:
        gradebook.write_csv(args.output, exercises, rows)
        screen.say(f"\nWrote {args.output}.")
    return 2 if faults else 0


def autograder(args: Namespace) -> int:
    """Make the zip file that Gradescope takes."""
    exercises = select(args.only, course())
    write_autograder(args.output, exercises)
    Screen().say(f"Wrote {args.output}. Set the assignment's points to {len(exercises)}.")
    return 0


@contextlib.contextmanager
def _progress_bar(screen: Screen, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar for a while, on a terminal only. What this yields moves it on by one."""
    columns = "Grading", progress.BarColumn(), progress.MofNCompleteColumn(), "files"
    hidden = not screen.console.is_terminal
    with progress.Progress(*columns, console=screen.console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def _show_marks(screen: Screen, exercises: Sequence[Exercise], rows: Sequence[Row]) -> None:
    """Print a line for each submission, with a cell for each exercise, and then the notes."""
    names = [printable(row.name) for row in rows]
    width = min(max(map(cell_len, names)), 40)
    for name, row in zip(names, rows, strict=True):
        cells = [(CELLS[status], COLOURS[status]) for status in map(row.status, exercises)]
        start = name + " " * (width - cell_len(name))
        screen.console.print(Text.assemble(start, "  ", *cells, f" {row.total:3}/{len(cells)}"))
    screen.say("# passes   x fails   - is not done   ? is not graded", "dim")
    for name, row in zip(names, rows, strict=True):
        if notes := row.notes:
            screen.say(f"\n{name}", "bold")
            more = [f"And {len(notes) - NOTES} more."] if len(notes) > NOTES else []
            screen.paragraphs("\n".join(map(printable, notes[:NOTES] + more)), indent="    ")


def _show_mistakes(screen: Screen, mistakes: Sequence[tuple[str, str, list[str]]]) -> None:
    """Print the commonest mistakes of a class, and who made them."""
    if mistakes:
        screen.say("\nThe commonest mistakes", "bold")
    for exercise, words, names in mistakes[:MISTAKES]:
        who = printable(", ".join(names[:4]) + (", ..." if len(names) > 4 else ""))
        screen.say(f"{len(names):3} in {exercise} ({who})")
        screen.paragraphs(textwrap.shorten(words, 300, placeholder=" ..."), "dim", "    ")
