"""Turn the results of a class into marks, a CSV file, and the mistakes that most of them made."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...core import printable
from ..catalog import Exercise
from ..result import Result
from ..runner.pool import Pool
from .submission import Submission, shown

# A spreadsheet runs a formula, and turns into a number or a date what has digits and no other word.
FORMULA = re.compile(r"\s*[-=+@#＝＋－＠].*|true|false|[1-9]\d{11,}", re.IGNORECASE)
DATE_WORDS = re.compile(
    r"(?<![a-z])((jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*|[ap]m?|[et])"
    r"(?![a-z])",
    re.IGNORECASE,
)


@dataclass
class Row:
    """One student's marks. An exercise with no result is missing, unless it is `ungraded`."""

    name: str
    ungraded: set[Exercise]
    notes: list[str]
    results: dict[Exercise, Result] = field(default_factory=dict)

    @property
    def total(self) -> int:
        """How many exercises pass."""
        return sum(map(bool, self.results.values()))

    def status(self, exercise: Exercise) -> str:
        """As in a `Result`. "error" stands for all that could not be graded."""
        status = self.results[exercise].status if exercise in self.results else "todo"
        return "error" if status == "todo" and exercise in self.ungraded else status


def graded(
    submissions: Sequence[Submission], pool: Pool, advance: Callable[[], Any] = lambda: None
) -> list[Row]:
    """Run every version of every exercise, and give a row for each student."""
    files = [(e, s.root / x) for s in submissions for e in s.versions for x in s.versions[e]]
    results = iter(pool.grade(files, advance))
    rows = []
    for submission in submissions:
        row, folders = Row("", set(submission.hidden), list(submission.notes)), set[Path]()
        for exercise, versions in submission.versions.items():
            folders |= _choose(row, exercise, {file: next(results) for file in versions})
        if len(folders) > 1:
            row.notes.append(
                f"The work is in {_listed(sorted(folders))}. "
                "If those are different students, name each of their folders."
            )
        rows += [replace(row, name=name) for name in submission.names]
    return rows


def _choose(row: Row, exercise: Exercise, results: dict[Path, Result]) -> set[Path]:
    """Of the begun versions, take one with the exact name, nearest the top. Give their folders.

    If that fails and another passes, which is meant is for the teacher to say.
    """
    begun = [file for file in results if results[file].status != "todo"]
    ranks = {file: (file.name != exercise.file, len(file.parts)) for file in begun or results}
    tied = [file for file in ranks if ranks[file] == min(ranks.values())]
    best = min(tied, key=lambda file: bool(results[file]))
    if not results[best] and any(results.values()):
        row.ungraded.add(exercise)
        row.notes.append(f"Not graded, as one version passes and one fails: {_listed(begun)}.")
        return set()
    row.results[exercise] = results[best]
    if results[best].status == "error":
        row.notes.append(f"The grader of {exercise.name} is broken.")
    elif begun and best.name != exercise.file and best.suffix != ".ipynb":
        row.notes.append(f"Graded {shown(best)} as {exercise.name}.")
    return {file.parent for file in tied if begun}


def _listed(files: Sequence[Path]) -> str:
    return ", ".join(map(shown, files[:3])) + " and more" * (len(files) > 3)


def write_csv(path: Path, exercises: Sequence[Exercise], rows: Sequence[Row]) -> None:
    """1 for a pass, 0 for the rest, and a blank where there is no grade to give."""
    marks = {"pass": 1, "fail": 0, "todo": 0, "error": ""}
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
        writer = csv.writer(file)
        writer.writerow(["folder", *(_as_text(each.name) for each in exercises), "total", "notes"])
        for row in rows:
            cells = [marks[row.status(exercise)] for exercise in exercises]
            name, notes = _as_text(row.name), _as_text(" ".join(row.notes))
            writer.writerow([name, *cells, row.total, notes])


def _as_text(cell: str) -> str:
    """A spreadsheet set to split at semicolons starts a new cell after each, so quote those too."""
    cell = re.sub(r";(?=[\s\"]*[-=+@])", ";'", printable(cell))
    is_converted = re.fullmatch(r"(?=.*\d)[\d\s.,:/%$€£()+-]*", DATE_WORDS.sub(" ", cell))
    is_same = re.fullmatch(r"[1-9]\d*", cell)  # a whole number is shown as it is, unless it is long
    return f"'{cell}" if FORMULA.fullmatch(cell) or (is_converted and not is_same) else cell


def commonest_mistakes(rows: Sequence[Row]) -> list[tuple[str, str, list[str]]]:
    """Each exercise's name, a mistake, and who made it. Those that most students made are first."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for row in rows:
        for result in row.results.values():
            if result.status == "fail":
                words = _headline(result.message)
                kind = re.sub(r"-?\d[\d.e+-]*", "", words)  # the same, whatever the numbers
                groups[result.name, kind].append((words, row.name))
    ordered = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    return [(name, made[0][0], [who for _, who in made]) for (name, _), made in ordered]


def _headline(message: str) -> str:
    """The gist of a message, without the line number and code that are one student's own."""
    first, *rest = (line for line in message.splitlines() or [""] if not line.startswith(" "))
    if error := re.fullmatch(r"(.*), on line \d+.*[:.]", first):
        cause = rest[0] if rest and not rest[0].startswith("The call:") else ""
        return f"{error[1]}: {cause}".rstrip(": ")
    return re.sub(r" on line \d+( of \S+\.py)?", "", first)
