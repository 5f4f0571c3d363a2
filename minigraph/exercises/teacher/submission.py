"""Find the versions of each answer in one student's files, and note what we could not read."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

from .. import notebooks
from ..catalog import unknown_files
from ..exercise import BrokenGrader, Exercise
from ..extracts import CHECK, DEFINITION, answers_in
from ..practice import Practice, levels, problems_in
from ..runner.attempts import Task

# Any other kind of file, such as a PDF or a .7z, might hold answers that we cannot see.
TEXT = {"", ".txt", ".md", ".html", ".htm", ".json", ".csv", ".yml", ".yaml", ".toml", ".log"}
DATA = {".npy", ".npz", ".pkl", ".pyc", ".xlsx", ".ods", ".png", ".svg", ".gif", ".db", ".ini"}
CODE = (".py", ".ipynb")

Place = PurePosixPath  # of a file inside a submission. A note shows it with / on any system.


@dataclass
class Submission:
    """A copy of what one student or group has handed in.

    Attributes:
        names: The students.
        id: Their number on the platform, or "".
        root: The folder of the copy. All the other paths are relative to it.
        key: Their number or username in the platform's gradebook, or "".
        may_be_stray: Whether it is a loose file, or what an export holds besides its students.
        unread: The files that we could not read, each with the reason.
        versions: For each exercise, the files that have an answer to it.
        hidden: The exercises whose answer may be where we cannot run it, each with a note.
        notes: What the teacher should know.
        problems: The practice problems for which it has a seed.
        unsure: The levels where we may have the wrong problem, by name, each with a note.
        texts: The text of each file that we could read.
        mentioned: The names of its files, and of the files of the exercises that it checks.
    """

    names: list[str]
    id: str
    root: Path
    key: str = ""
    may_be_stray: bool = False
    unread: dict[Place, str] = field(default_factory=dict)
    versions: dict[Exercise, list[Place]] = field(default_factory=dict)
    hidden: dict[Exercise, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: Sequence[Practice] = ()
    unsure: dict[str, str] = field(default_factory=dict)
    texts: dict[Place, str] = field(default_factory=dict)
    mentioned: list[str] = field(default_factory=list)

    @property
    def is_stray(self) -> bool:
        """Whether it is nobody's work. A file of last week's grades is an example."""
        return self.may_be_stray and not (self.tasks() or self.notes or self.hidden)

    def tasks(self) -> list[Task]:
        """Every version of every answer, to be graded."""
        return [
            Task(each, self.root / file, is_shared=not each.is_named_in(file.name))
            for each, files in self.versions.items()
            for file in files
        ]

    def search(self, exercises: Sequence[Exercise], known: Sequence[Exercise]) -> None:
        """Find the answers to some exercises. `known` are all that this installation has."""
        files = self._files()
        cells = self._read(files)
        own = self._with_own_problems(known)
        exercises, known = [own[each.name] for each in exercises], list(own.values())
        named = {file: _named_in(file, known) for file in files}
        self._find_versions(exercises, named, cells)
        unread = {file: why for file, why in self.unread.items() if kind_of(file) not in DATA}
        has_work = self.tasks() or self.hidden or any(named.values())
        if not (has_work or self.may_be_stray):
            self.notes.append("No exercise was found.")
            others = [file for file in files if kind_of(file) not in CODE]
            unread = dict.fromkeys(others, "it may show the work, or link to it") | self.unread
        for file, why in unread.items():
            note = f"{file} cannot be read: {why}."
            self.notes.append(note)
            self.hidden |= dict.fromkeys(named.get(file) or exercises, note)
        if unknown := unknown_files(self.mentioned, known):
            self.notes.append(f"Unknown to this installation: {unknown}.")

    def _files(self) -> list[Place]:
        paths = filter(Path.is_file, self.root.rglob("*"))
        return sorted(Place(path.relative_to(self.root)) for path in paths)

    def _read(self, files: list[Place]) -> dict[Place, list[str]]:
        """The code cells of each file that can be read. Its text goes into `texts`."""
        cells = {}
        for file in files:
            self.mentioned.append(file.name)
            try:
                cells[file], self.texts[file] = _cells_and_text(self.root / file)
            except Exception as error:  # one bad file must not stop the grading of a class
                self.unread[file] = str(error)
        return cells

    def _with_own_problems(self, known: Sequence[Exercise]) -> dict[str, Exercise]:
        """The exercises by name, where each level of practice has this student's own seed."""
        in_order = sorted(self.texts, key=lambda file: "practice" not in file.name.lower())
        seeds = problems_in(" ".join(map(self.texts.__getitem__, in_order)))
        self.problems = [first for first, *_ in seeds.values()]
        for level in levels():
            name = level.name
            if (count := len(seeds[name])) != 1:
                self.unsure[name] = f"The files have {count} seeds for {name}, and not one."
        return {each.name: each for each in (*known, *self.problems)}

    def _find_versions(
        self,
        exercises: Sequence[Exercise],
        named: dict[Place, list[Exercise]],
        cells: dict[Place, list[str]],
    ) -> None:
        """Go by the names of the files first, and then by what is inside them."""
        not_begun = []
        for each in exercises:
            files = self.versions[each] = [file for file in named if each in named[file]]
            if all(each.is_untouched((self.root / file).read_bytes()) for file in files):
                not_begun.append(each)
        for file, own_cells in cells.items():
            try:
                # A file that is named after one exercise may also hold the answer to another.
                self._look_inside(file, own_cells, not_begun if named[file] else exercises)
            except Exception as error:
                self.unread[file] = str(error)

    def _look_inside(self, file: Place, cells: list[str], exercises: Sequence[Exercise]) -> None:
        """Take the answers that are code, and note those that are only text."""
        text = self.texts[file]
        self.mentioned += [f"{name}.py" for name in CHECK.findall(text)]
        defined = DEFINITION.findall("\n".join(cells))
        for each in exercises:
            if isinstance(each, Practice) and not each.is_named_in(text):
                continue  # every level asks for `backward`
            versions = self.versions[each]
            try:
                if answers_in(each, cells):
                    versions.append(file)
            except BrokenGrader:  # the result of any file will report that
                versions.append(file)
                continue
            if _definitions(each, text) > sum(map(defined.count, each.asks)):
                note = f"{file} has answers as text, and not as code that runs."
                self.hidden[each] = note


def kind_of(file: PurePath) -> str:
    """A file's extension, in lower case. Notepad saves a.py as a.py.txt, which gives ".py"."""
    return Path(file.name.lower().replace(".py.txt", ".py")).suffix


def _cells_and_text(path: Path) -> tuple[list[str], str]:
    """The code cells of a file, and all of its text."""
    kind = kind_of(path)
    if kind in TEXT:
        return [], path.read_text("utf-8-sig", errors="replace").replace("\0", "")  # for UTF-16
    if kind not in CODE:
        raise ValueError("only .py, .ipynb and .zip files are graded")
    cells = texts = notebooks.cells_in(path)
    if kind == ".ipynb":
        texts = ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]
    return cells, "\n".join(texts)


def _named_in(file: Place, known: Sequence[Exercise]) -> list[Exercise]:
    """The exercises that a Python file is named after. An exact name rules out the others."""
    if kind_of(file) != ".py":
        return []
    alike = [each for each in known if each.is_named_in(file.name)]
    return [each for each in alike if each.file == file.name] or alike


def _definitions(exercise: Exercise, text: str) -> int:
    """How often a text defines a name that an exercise asks for. HTML may have tags in between."""
    names = "|".join(exercise.asks)
    return len(re.findall(rf"\b(def|class)(\s|<[^>]*>|&nbsp;)+({names})\b", text))
