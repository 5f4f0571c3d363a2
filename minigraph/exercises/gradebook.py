"""Grade a class: a row for each submission, and the mistakes that most of them made."""

import csv
import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.text import printable
from .catalog import CourseError, Exercise
from .result import Result
from .submission import Submission

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
NOT_TEXT = re.compile(
    r"\s*[-=+@＝＋－＠].*|(?![1-9]\d{0,10}$)[\d\s.,:/%$()e-]*\d[\s.%)]*|true|false"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d{1,4}",
    re.IGNORECASE,
)


@dataclass
class Row:
    """A submission, and the result for each file that was found in it."""

    submission: Submission
    results: dict[Exercise, Result]

    @property
    def total(self) -> int:
        """How many exercises pass."""
        return sum(map(bool, self.results.values()))

    @property
    def notes(self) -> list[str]:
        """What the teacher should look at."""
        broken = [result.name for result in self.results.values() if result.status == "error"]
        return self.submission.notes + [f"The grader of {name} is broken." for name in broken]

    def status(self, exercise: Exercise) -> str:
        """As in a `Result`. "error" stands for all that could not be graded."""
        if exercise in self.results:
            return self.results[exercise].status
        return "error" if exercise in self.submission.ungraded else "todo"


def sources(typed: Sequence[str]) -> tuple[dict[str, Path], list[str]]:
    """The submissions by name, and the stray files among them, such as last week's grades.

    A name is the path below the folder that they all share, so `*/course` keeps students apart.
    """
    words = [
        match
        for word in typed  # shells on Windows leave a * to the program
        for match in (not os.path.exists(word) and sorted(glob.glob(word))) or [word]
    ]
    paths = list(dict.fromkeys(Path(os.path.abspath(word)) for word in words))
    strays = [
        path
        for path in paths
        if path.name == "__MACOSX"
        or (path.is_file() and path.suffix.lower() not in (".py", ".zip"))
    ]
    paths = [path for path in paths if path not in strays]
    if not any(map(os.path.exists, paths)):
        raise CourseError(f"there is no submission at {', '.join(typed[:3])}")
    shared = min(len(path.parts) for path in paths) - 1
    while len({path.parts[:shared] for path in paths}) > 1:
        shared -= 1
    return {Path(*path.parts[shared:]).as_posix(): path for path in paths}, [s.name for s in strays]


def write_csv(path: Path, exercises: Sequence[Exercise], rows: Sequence[Row]) -> None:
    """1 for a pass, 0 for the rest, and a blank where there is no grade to give."""
    marks = {"pass": 1, "fail": 0, "todo": 0, "error": ""}
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
        writer = csv.writer(file)
        writer.writerow(["folder", *(_as_text(each.name) for each in exercises), "total", "notes"])
        for row in rows:
            cells = [marks[row.status(exercise)] for exercise in exercises]
            name, notes = _as_text(row.submission.name), _as_text(" ".join(row.notes))
            writer.writerow([name, *cells, row.total, notes])


def _as_text(cell: str) -> str:
    """A spreadsheet set to split at semicolons starts a new cell after each, so guard those too."""
    cell = re.sub(r";(?=[\s\"]*[-=+@])", ";'", printable(cell))
    return f"'{cell}" if NOT_TEXT.fullmatch(cell) else cell


def commonest_mistakes(rows: Sequence[Row]) -> list[tuple[str, str, list[str]]]:
    """Each exercise's name, a mistake, and who made it. Those that most students made are first."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for row in rows:
        for result in row.results.values():
            if result.status == "fail":
                words = _headline(result.message)
                kind = re.sub(r"-?\d[\d.e+-]*", "", words)  # the same, whatever the numbers
                groups[result.name, kind].append((words, row.submission.name))
    ordered = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    return [(name, made[0][0], [who for _, who in made]) for (name, _), made in ordered]


def _headline(message: str) -> str:
    """The gist of a message, without the line number and code that are one student's own."""
    first, *rest = (line for line in message.splitlines() or [""] if not line.startswith(" "))
    if error := re.fullmatch(r"(.*), on line \d+.*[:.]", first):
        cause = rest[0] if rest and not rest[0].startswith("The call:") else ""
        return f"{error[1]}: {cause}".rstrip(": ")
    return re.sub(r" on line \d+( of \S+\.py)?", "", first)
