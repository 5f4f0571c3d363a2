"""Fill one column in a copy of a platform's own gradebook file. All its other bytes stay."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..exercise import CourseError
from .gradebook import Row
from .tables import Cell, Table

# After an assignment's name, Canvas writes (123), and Blackboard [Total Pts: 10 Score] |123.
ADDED_TO_A_HEADING = r"( ?\(\d+\)| ?\[.*\] ?\|.*)?"
KEY_HEADINGS = ["id", "username", "benutzername", "nom d'utilisateur", "nombre de usuario"]
EXCUSED = "EX"  # in Canvas
WHICH_FILE = "Is the file of this course? For Moodle, give the assignment's grading worksheet"


class Upload:
    """A gradebook as it was downloaded, the column to fill, and the place for the copy."""

    def __init__(self, path: Path | None, heading: str | None, output: Path | None) -> None:
        if not (path and heading and output):
            raise CourseError("give all of --into GRADEBOOK.csv, --column NAME and -o OUT.csv")
        if output.exists() and output.samefile(path):
            raise CourseError(f"-o would overwrite {path}: give the copy another name")
        self.table = Table(path, re.escape(" ".join(heading.split())) + ADDED_TO_A_HEADING)
        count = len(self.table.columns)
        if count != 1:
            raise CourseError(
                f"{path} has {count or 'no'} columns called {heading!r}, and needs one"
            )
        self.output = output

    def write(self, rows: Sequence[Row]) -> str:
        """Save the copy with each student's total. Return a report on who got no mark."""
        (column,) = self.table.columns
        keys = [row.key or row.name for row in rows]  # a folder may be named after a student's key
        times, lines, left = Counter(keys), self._by_key(set(keys)), []
        for key, row in zip(keys, rows, strict=True):
            match lines.pop(key, []):
                case _ if times[key] > 1:
                    why = "has several submissions"
                case [cells] if cells[column].text.upper() == EXCUSED:
                    why = "is excused"
                case [cells] if any(result.status == "error" for result in row.results):
                    why = "has work that you must look at"
                case [cells]:
                    self.table.fill(cells, column, str(row.total))
                    continue
                case others:
                    why = f"has {len(others) or 'no'} rows in the gradebook"
            left.append(f"{row.name} {why}")
        report = f"Wrote {self.output}, with {len(rows) - len(left)} marks."
        report += f" Each is out of {len(rows[0].results)}: set the maximum to that."
        left += [f"{cells[0].text} ({key}) has no submission" for key, (cells, *_) in lines.items()]
        self.table.save(self.output)
        return "\n    ".join([f"{report}\nLeft as they were:", *left]) if left else report

    def _by_key(self, keys: set[str]) -> dict[str, list[list[Cell]]]:
        """The gradebook's rows by key. Moodle's keys are in the first column, in any language."""
        headings = [cell.text.lower() for cell in self.table.header]
        i = next((headings.index(each) for each in KEY_HEADINGS if each in headings), 0)
        lines: dict[str, list[list[Cell]]] = {}
        for cells in self.table.body:
            if text := cells[i].text:
                lines.setdefault(text, []).append(cells)
        if keys.isdisjoint(lines):  # Moodle has one word before all: Participant 4711
            word = min(lines, default="").rstrip(string.digits)
            lines = {key.removeprefix(word): x for key, x in lines.items()}
        if keys.isdisjoint(lines):
            raise CourseError(
                f"the column {headings[i]!r} has none of these students. {WHICH_FILE}"
            )
        return lines
