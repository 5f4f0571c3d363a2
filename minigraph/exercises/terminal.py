"""How the course looks in a terminal."""

import textwrap
from collections.abc import Collection, Mapping, Sequence

from rich.console import Console
from rich.text import Text

from ..core import printable
from .catalog import Exercise
from .result import Result

COLOURS = {"todo": "yellow", "fail": "bold red", "pass": "green", "error": "bold magenta"}
PRINTED_LINES = 12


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
            shown = lines if len(lines) <= PRINTED_LINES else [*lines[:PRINTED_LINES], "[...]"]
            self.say("\n    ".join(["Your file printed:", *shown]), "dim")
        self.paragraphs(result.message)

    def results(self, results: Mapping[Exercise, Result], *statuses: str) -> None:
        """Print those that have one of these statuses, each after a blank line."""
        for exercise, result in results.items():
            if result.status in statuses:
                self.say()
                self.result(exercise, result)

    def table(self, results: Mapping[Exercise, Result]) -> None:
        """Print a line for each exercise."""
        width = max(len(exercise.name) for exercise in results)
        for exercise, result in results.items():
            self.status(result, f"{exercise.name:{width}}  {exercise.title}")

    def progress(self, exercises: Sequence[Exercise], passed: Collection[Exercise]) -> None:
        """Print a bar with a cell for each exercise."""
        cells = [("#", "green") if each in passed else ("-", "dim") for each in exercises]
        self.console.print(Text.assemble("[", *cells, f"] {len(passed)}/{len(exercises)} done"))
