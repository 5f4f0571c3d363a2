"""How the course looks in a terminal."""

import textwrap
from collections.abc import Collection, Sequence

from rich.console import Console
from rich.text import Text

import minigraph as mg

from ..text import printable
from .catalog import PICTURE, Exercise
from .folder import Folder
from .result import Result

COLOURS = {"todo": "yellow", "fail": "bold red", "pass": "green"}
PRINTED_LINES = 12


class Screen:
    """Prints plain text, never markup: much of it comes from a student's file."""

    def __init__(self) -> None:
        self.console = Console(soft_wrap=True)

    def say(self, text: str = "", style: str = "") -> None:
        """Print some lines as they are."""
        encoding = self.console.encoding
        text = printable(text, keep="\n\t").encode(encoding, "backslashreplace").decode(encoding)
        self.console.print(Text(text, style))

    def paragraphs(self, text: str, style: str = "") -> None:
        """Print each line wrapped to the window. Indented lines are code, and stay whole."""
        for line in text.splitlines():
            wrap = self.console.is_terminal and not line.startswith(" ")
            self.say(textwrap.fill(line, min(self.console.width, 100)) if wrap else line, style)

    def status(self, result: Result, rest: str) -> None:
        """Print a line that begins with a status."""
        self.console.print(Text.assemble((result.status, COLOURS[result.status]), "  ", rest))

    def result(self, exercise: Exercise, result: Result) -> None:
        """Print a status with its explanation, after what the student's file printed."""
        self.status(result, f"{exercise.file}: {exercise.title}")
        if lines := result.printed.splitlines():
            self.say("Your file printed:", "dim")
            shown = lines if len(lines) <= PRINTED_LINES else [*lines[:PRINTED_LINES], "[...]"]
            self.say("\n".join(f"    {line}" for line in shown), "dim")
        self.paragraphs(result.message)

    def table(self, exercises: Sequence[Exercise], results: Sequence[Result]) -> None:
        """Print a line for each exercise."""
        width = max(len(exercise.name) for exercise in exercises)
        for exercise, result in zip(exercises, results, strict=True):
            self.status(result, f"{exercise.name:{width}}  {exercise.title}")

    def progress(self, exercises: Sequence[Exercise], passed: Collection[Exercise]) -> None:
        """Print a bar with a cell for each exercise."""
        cells = [("#", "green") if each in passed else ("-", "dim") for each in exercises]
        self.console.print(Text.assemble("[", *cells, f"] {len(passed)}/{len(exercises)} done"))

    def next_hint(self, folder: Folder, exercise: Exercise) -> None:
        """Print the hints seen so far, and one more."""
        hints = exercise.hints
        seen = min(folder.record()["hints"].get(exercise.name, 0) + 1, len(hints))
        folder.note("hints", {exercise.name: seen})
        for number, hint in enumerate(hints[:seen], 1):
            self.say(f"Hint {number} of {len(hints)} for {exercise.name}", "bold")
            self.paragraphs(hint.replace(PICTURE, "").strip())
            if PICTURE in hint:
                self._picture(folder, exercise)
            self.say()
        if seen < len(hints):
            self.say("Ask again for the next hint.", "dim")
        else:
            self.say(
                f"No more hints. The answer: minigraph exercises solution {exercise.name}", "dim"
            )

    def _picture(self, folder: Folder, exercise: Exercise) -> None:
        graph = exercise.grader.picture()
        self.say(f"\n{mg.explain(graph)}\n")
        path = folder.root / "pictures" / f"{exercise.name}.svg"
        path.parent.mkdir(exist_ok=True)
        mg.draw(graph).save(path)
        self.say(f"The picture, to open in a browser: {path}")
