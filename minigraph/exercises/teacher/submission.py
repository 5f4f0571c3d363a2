"""One student's files: the versions of each exercise in them, and what could not be read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import notebooks
from ..catalog import Exercise, unknown_files
from ..runner.judge import broken_grader

# Any other kind of file, such as a PDF or a .7z, might hold answers that we cannot see.
TEXT = {
    "",
    ".txt",
    ".md",
    ".html",
    ".htm",
    ".json",
    ".csv",
    ".yml",
    ".yaml",
    ".toml",
    ".log",
    ".svg",
}
DATA = {".npy", ".npz", ".pkl", ".pyc", ".xlsx", ".ods", ".png", ".gif", ".db", ".ini"}


@dataclass
class Submission:
    """A copy of what one student or group handed in. All paths in it are relative to `root`."""

    names: list[str]
    root: Path
    may_be_stray: bool = False  # a loose file, or what is left of an export without its students
    unread: dict[Path, str] = field(default_factory=dict)  # each with the reason
    versions: dict[Exercise, list[Path]] = field(default_factory=lambda: defaultdict(list))
    hidden: set[Exercise] = field(default_factory=set)  # those that what was not read might hold
    notes: list[str] = field(default_factory=list)

    @property
    def is_stray(self) -> bool:
        """Whether it is nobody's work, as last week's grades are."""
        return self.may_be_stray and not (self.versions or self.hidden or self.notes)

    def search(self, exercises: Sequence[Exercise], known: Sequence[Exercise]) -> None:
        """Find the versions of some exercises, among all that this installation has."""
        files = sorted(x.relative_to(self.root) for x in self.root.rglob("*") if x.is_file())
        rest = [file for file in files if not self._is_named(file, exercises, known)]
        for file in rest:
            try:
                self._look_inside(file, [each for each in exercises if broken_grader(each) is None])
            except ValueError as error:
                self.unread[file] = str(error)
        unread = {file: why for file, why in self.unread.items() if file.suffix.lower() not in DATA}
        if not (self.versions or self.hidden or self.may_be_stray) and rest == files:
            others = [file for file in files if file.suffix.lower() not in (".py", ".ipynb")]
            unread = dict.fromkeys(others, "it may show the work, or link to it") | self.unread
            self.notes.append("No exercise was found.")
        for file, why in unread.items():
            self._hide(exercises, f"{file.as_posix()} cannot be read: {why}.")
        if unknown := unknown_files([file.name for file in files], known):
            self.notes.append(f"Unknown to this installation: {', '.join(unknown)}.")

    def _is_named(
        self, file: Path, exercises: Sequence[Exercise], known: Sequence[Exercise]
    ) -> bool:
        """Take a Python file that is named after an exercise. Its very name rules out the rest."""
        if not file.name.lower().endswith((".py", ".py.txt")):  # as Notepad saves
            return False
        named = [each for each in known if each.file == file.name]
        named = named or [each for each in known if each.is_named_in(file.name)]
        for exercise in set(named) & set(exercises):
            self.versions[exercise].append(file)
        return bool(named)

    def _look_inside(self, file: Path, exercises: Sequence[Exercise]) -> None:
        path, suffix = self.root / file, file.suffix.lower()
        if suffix == ".ipynb":
            return self._search_cells(file, exercises)
        if suffix not in (*TEXT, ".py"):
            raise ValueError("only .py, .ipynb and .zip files are graded")
        text = path.read_text("utf-8-sig", errors="replace").replace("\0", "")
        if suffix == ".py":  # several answers in one file are read as a notebook's are
            file = file.with_name(f"{file.name}.ipynb")
            (self.root / file).write_bytes(notebooks.written([("code", text)]))
            return self._search_cells(file, exercises)
        for each in exercises:  # HTML may have tags between the words
            if re.search(rf"\b(def|class)(\s|<[^>]*>|&nbsp;)+({'|'.join(each.asks)})\b", text):
                self._hide([each], f"{file.as_posix()} has answers, and is no .py or .ipynb file.")

    def _search_cells(self, file: Path, exercises: Sequence[Exercise]) -> None:
        cells = notebooks.cells_in(self.root / file)
        for each in (x for x in exercises if notebooks.answer_in(x, cells) != x.stub):
            if notebooks.is_for(each, self.root / file, exercises):
                self.versions[each].append(file)
            else:
                self._hide([each], f"{shown(file)} does not say what its {each.asks[0]} is for.")

    def _hide(self, exercises: Sequence[Exercise], note: str) -> None:
        self.hidden.update(exercises)
        self.notes += [] if note in self.notes else [note]


def shown(file: Path) -> str:
    """A file as the student named it."""
    return re.sub(r"(?<=\.py)\.ipynb$", "", file.as_posix())
