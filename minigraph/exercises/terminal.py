"""How the course looks in a terminal."""

import contextlib
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence

from rich import progress
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

import minigraph as mg

from ..core.text import printable
from .catalog import DERIVATION, EXTRA_VARIABLE, PICTURE, Exercise, words_of
from .folder import Folder
from .gradebook import Row
from .result import Result

COLOURS = {"todo": "yellow", "fail": "bold red", "pass": "green", "error": "bold magenta"}
CELLS = {"todo": "-", "fail": "x", "pass": "#", "error": "?"}
PRINTED_LINES = 12
MISTAKES = 8
NOTES = 3


class Screen:
    """Prints plain text, never markup: much of it comes from a student's file."""

    def __init__(self, stderr: bool = False) -> None:
        self.console = Console(soft_wrap=True, stderr=stderr)

    def say(self, text: str = "", style: str = "") -> None:
        """Print some lines as they are."""
        self.console.print(Text(printable(text, keep="\n\t"), style))

    def paragraphs(self, text: str, style: str = "", indent: str = "") -> None:
        """Print each line wrapped to the window. Indented lines are code, and stay whole."""
        for line in text.splitlines():
            wrap = self.console.is_terminal and not line.startswith(" ")
            width = max(min(self.console.width, 100) - len(indent), 1)
            self.say(textwrap.indent(textwrap.fill(line, width) if wrap else line, indent), style)

    def status(self, result: Result, rest: str) -> None:
        """Print a line that begins with a status."""
        status = (f"{result.status:5}", COLOURS[result.status])
        self.console.print(Text.assemble(status, " ", printable(rest)))

    def result(self, exercise: Exercise, result: Result) -> None:
        """Print a status with its explanation, after what the student's file printed."""
        self.status(result, f"{exercise.file}: {exercise.title}")
        if lines := result.printed.splitlines():
            self.say("Your file printed:", "dim")
            shown = lines if len(lines) <= PRINTED_LINES else [*lines[:PRINTED_LINES], "[...]"]
            self.say("\n".join(f"    {line}" for line in shown), "dim")
        self.paragraphs(result.message)

    def results(self, outcomes: Sequence[tuple[Exercise, Result]]) -> None:
        """Print several, each after a blank line."""
        for outcome in outcomes:
            self.say()
            self.result(*outcome)

    def unknown(self, files: Sequence[str]) -> None:
        """Name the files of exercises that this installation does not have."""
        self.paragraphs(
            f"Not graded, as unknown to this installation: {', '.join(files)}. For a teacher's "
            f"exercise, set {EXTRA_VARIABLE}. For one of a later release, upgrade minigraph.",
            "yellow",
        )

    def table(self, exercises: Sequence[Exercise], results: Sequence[Result]) -> None:
        """Print a line for each exercise."""
        width = max(len(exercise.name) for exercise in exercises)
        for exercise, result in zip(exercises, results, strict=True):
            self.status(result, f"{exercise.name:{width}}  {exercise.title}")

    def progress(self, exercises: Sequence[Exercise], passed: Collection[Exercise]) -> None:
        """Print a bar with a cell for each exercise."""
        cells = [("#", "green") if each in passed else ("-", "dim") for each in exercises]
        self.console.print(Text.assemble("[", *cells, f"] {len(passed)}/{len(exercises)} done"))

    @contextlib.contextmanager
    def progress_bar(self, total: int) -> Iterator[Callable[[], None]]:
        """Show a bar for a while, on a terminal only. What this yields moves it on by one."""
        columns = "Grading", progress.BarColumn(), progress.MofNCompleteColumn(), "files"
        hidden = not self.console.is_terminal
        with progress.Progress(
            *columns, console=self.console, transient=True, disable=hidden
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda: bar.advance(task)

    def gradebook(self, exercises: Sequence[Exercise], rows: Sequence[Row]) -> None:
        """Print a line for each submission, with a cell for each exercise, and then the notes."""
        names = [printable(row.submission.name) for row in rows]
        width = min(max(map(cell_len, names)), 40)
        for name, row in zip(names, rows, strict=True):
            cells = [(CELLS[status], COLOURS[status]) for status in map(row.status, exercises)]
            start = name + " " * (width - cell_len(name))
            self.console.print(Text.assemble(start, "  ", *cells, f" {row.total:3}/{len(cells)}"))
        self.say("# passes   x fails   - is not done   ? is not graded", "dim")
        for name, row in zip(names, rows, strict=True):
            if notes := row.submission.notes:
                self.say(f"\n{name}", "bold")
                more = [f"And {len(notes) - NOTES} more."] if len(notes) > NOTES else []
                self.paragraphs("\n".join(map(printable, notes[:NOTES] + more)), indent="    ")

    def mistakes(self, mistakes: Sequence[tuple[str, str, list[str]]]) -> None:
        """Print the commonest mistakes of a class, and who made them."""
        if mistakes:
            self.say("\nThe commonest mistakes", "bold")
        for exercise, words, names in mistakes[:MISTAKES]:
            who = printable(", ".join(names[:4]) + (", ..." if len(names) > 4 else ""))
            self.say(f"{len(names):3} in {exercise} ({who})")
            self.paragraphs(textwrap.shorten(words, 300, placeholder=" ..."), "dim", "    ")

    def next_hint(self, folder: Folder, exercise: Exercise) -> None:
        """Print the hints seen so far, and one more."""
        hints = exercise.hints
        seen = min(folder.record()["hints"].get(exercise.name, 0) + 1, len(hints))
        folder.note("hints", {exercise.name: seen})
        for number, hint in enumerate(hints[:seen], 1):
            self.say(f"Hint {number} of {len(hints)} for {exercise.name}", "bold")
            self.paragraphs(words_of(hint))
            if DERIVATION in hint:
                self.say(f"\n{mg.derive(exercise.picture())}")
            if PICTURE in hint:
                self._picture(folder, exercise)
            self.say()
        if seen < len(hints):
            self.say("Ask again for the next hint.", "dim")
        else:
            answer = f" The answer: minigraph exercises solution {exercise.name}"
            self.say(f"No more hints.{answer if exercise.has_solution else ''}", "dim")

    def _picture(self, folder: Folder, exercise: Exercise) -> None:
        graph = exercise.picture()
        self.say(f"\n{mg.explain(graph)}\n")
        path = folder.root / "pictures" / f"{exercise.name}.svg"
        path.parent.mkdir(exist_ok=True)
        mg.draw(graph).save(path)
        self.say(f"The picture, to open in a browser: {path}")
