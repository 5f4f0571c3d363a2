"""The exercises on offer. Each is a folder, with an exercise.py and a grader.py."""

import ast
import contextlib
import difflib
import importlib.util
import inspect
import os
import re
import runpy
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import minigraph as mg

BUILT_IN = Path(__file__).parent / "course"
EXTRA_VARIABLE = "MINIGRAPH_EXERCISES"  # names a teacher's own folder of exercises
GRADERS = "graders"  # the folder in which those travel inside a handout
REQUIRED = ("exercise.py", "grader.py")  # solution.py and hints.md are optional
PICTURE = "[picture]"  # a line of a hint that stands for the grader's `picture()`
DERIVATION = "[derivation]"  # and one that stands for `mg.derive` of the same graph
KEPT_BACK = re.compile(r"(?i)(?<![a-z])solution|__pycache__|(^|/)\.")
MAIN_BLOCK = re.compile(r"""(?m)^if __name__ == ["']__main__["']:\n((?:[ \t].*\n?|\n)*)""")


class CourseError(ValueError):
    """A request that cannot be carried out, such as one for an exercise that does not exist."""


@dataclass(unsafe_hash=True)
class Exercise:
    """One exercise, as its author wrote it.

    Attributes:
        folder: Where its starter, grader, hints and solution are.
        name: Such as 07_sigmoid_neuron.
        number: Such as 7.
        file: The name of the student's copy.
        is_built_in: Whether it comes with the package, and not from a teacher.
        has_solution: A teacher may keep it from the students.
    """

    folder: Path

    def __post_init__(self) -> None:
        self.name = self.folder.name
        self.number = int(re.split(r"\D", self.name)[0])
        self.file = f"{self.name}.py"
        self.is_built_in = self.folder.parent == BUILT_IN
        self.has_solution = (self.folder / "solution.py").is_file()

    @property
    def stub(self) -> bytes:
        """The file that a student starts from."""
        return (self.folder / "exercise.py").read_bytes()

    @property
    def solution(self) -> bytes:
        """A whole file that passes."""
        if not self.has_solution:
            raise CourseError(f"{self.name} comes without a solution")
        return (self.folder / "solution.py").read_bytes()

    @property
    def lesson(self) -> str:
        """The stub's docstring."""
        return prose_and_code(self.stub)[0] or self.name

    @property
    def title(self) -> str:
        """The lesson's first line."""
        return self.lesson.splitlines()[0].rstrip(".")

    @property
    def hints(self) -> list[str]:
        """The hints, gentlest first."""
        path = self.folder / "hints.md"
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        return [hint.strip() for hint in re.split(r"(?m)^---+\s*$", text) if hint.strip()]

    @cached_property
    def grader(self) -> Any:
        """What its grader.py defines: `grade`, and perhaps `picture`."""
        return SimpleNamespace(**runpy.run_path(str(self.folder / "grader.py")))

    @cached_property
    def asks(self) -> list[str]:
        """The functions to write, which are the parameters of the grader's `grade`."""
        return list(inspect.signature(self.grader.grade).parameters)

    @cached_property
    def starter(self) -> str:
        """The stub's code, for a notebook's cell."""
        return prose_and_code(self.stub)[1]

    @property
    def check_call(self) -> str:
        """The line that checks an answer in a notebook."""
        return f"mg.exercises.check({self.name!r}, {', '.join(self.asks)})"

    def picture(self) -> Any:
        """The graph that a hint shows."""
        try:
            return self.grader.picture()
        except Exception as error:
            raise CourseError(f"{self.name} has a broken picture: {error!r}") from error

    def read_hint(self, hint: str) -> tuple[str, Any]:
        """The words of one of its hints, and the picture or derivation that it shows, or None."""
        view = mg.draw if PICTURE in hint else mg.derive if DERIVATION in hint else None
        words = hint.replace(PICTURE, "").replace(DERIVATION, "").strip()
        return words, view(self.picture()) if view else None

    def is_called(self, typed: str) -> bool:
        """Whether this is its number, its name, or both."""
        return _plain(typed) in (_plain(self.name), *_plain(self.name).split("_", 1))

    def is_named_in(self, file: str) -> bool:
        """Whether a file is named after it, as `Ann_5-multiply gate (1).py` is after exercise 5."""
        name, found = _plain(self.name), _plain(file.lower().removesuffix(".txt"))
        words = name.partition("_")[2]
        return found == words or bool(re.search(rf"(?<!\d)0*{re.escape(name)}(?![a-z])", found))

    def is_untouched(self, source: bytes) -> bool:
        """Whether a file is still the stub, whatever became of its spacing and its prose."""
        try:
            with warnings.catch_warnings(action="ignore"):  # of a stray backslash in a string
                return _code_of(source) == _code_of(self.stub)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False


def _code_of(source: bytes) -> str:
    """A file's syntax tree without its docstrings and its `__main__` block."""
    tree = ast.parse(prose_and_code(source)[1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.dump(tree)


def prose_and_code(source: bytes) -> tuple[str, str]:
    """A file's docstring, and the rest as a cell, with its `__main__` block as a comment."""
    prose, code = "", importlib.util.decode_source(source)
    with contextlib.suppress(SyntaxError):  # to mend the stub may be the exercise
        if prose := ast.get_docstring(tree := ast.parse(code)) or "":
            code = "\n".join(code.split("\n")[tree.body[0].end_lineno :])
    return prose, MAIN_BLOCK.sub(_as_comment, code).strip() + "\n"


def _as_comment(block: re.Match[str]) -> str:
    return "# To try it out:\n" + textwrap.indent(textwrap.dedent(block[1]), "# ")


def course(folder: Path | None = None) -> list[Exercise]:
    """All the exercises: the built-in ones, and those in `MINIGRAPH_EXERCISES`.

    Args:
        folder: A student's folder, to add the teacher's exercises that came with it.

    Returns:
        The exercises, in the order of their names.
    """
    roots = [BUILT_IN, folder.resolve() / GRADERS] if folder else [BUILT_IN]
    if more := os.environ.get(EXTRA_VARIABLE):
        if not Path(more).is_dir():
            raise CourseError(f"{EXTRA_VARIABLE} is set to {more}, which is not a folder")
        roots.append(Path(more).resolve())
    folders = {each.name: each for root in roots for each in root.glob("[0-9]*") if each.is_dir()}
    for each in folders.values():
        if missing := [part for part in REQUIRED if not (each / part).is_file()]:
            raise CourseError(f"the exercise in {each} lacks {' and '.join(missing)}")
    return [Exercise(folders[name]) for name in sorted(folders)]


def graders_of(exercises: Sequence[Exercise]) -> dict[str, bytes]:
    """A teacher's own exercises, as the files that travel with a handout."""
    return {
        f"{GRADERS}/{each.name}/{name}": content
        for each in exercises
        if not each.is_built_in
        for name, content in files_in(each.folder).items()
    }


def files_in(folder: Path) -> dict[str, bytes]:
    """A folder's files by their paths, with no solution, nor any backup or cache of one."""
    paths = {x.relative_to(folder).as_posix(): x for x in folder.rglob("*") if x.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if not KEPT_BACK.search(name)}


def unknown_files(files: Iterable[str], known: Sequence[Exercise]) -> list[str]:
    """The files that are named like exercises, but after none that this installation has."""
    numbered = sorted({file for file in files if re.fullmatch(r"\d\d+_.+\.py", file)})
    return [file for file in numbered if not any(each.is_named_in(file) for each in known)]


def starting_at(exercise: Exercise | None, exercises: list[Exercise]) -> list[Exercise]:
    """The course from one exercise on, and then those before it, which may have been skipped."""
    start = exercises.index(exercise) if exercise in exercises else 0
    return exercises[start:] + exercises[:start]


def select(typed: Sequence[str], exercises: list[Exercise]) -> list[Exercise]:
    """Those meant by names and ranges, in order. Nothing means all.

    >>> from minigraph.exercises.catalog import course, select
    >>> [each.number for each in select(["relu", "1-3,5"], course())]
    [1, 2, 3, 5, 11]
    """
    text = re.sub(r"(?<=\d)[\s\0]*(?:[-–—]|\.\.)[\s\0]*(?=\d)", "-", "\0".join(typed))
    chosen = set()
    for word in filter(str.strip, re.split("[,\0]", text)):
        if ends := re.fullmatch(r"(\d+)-(\d+)", word.strip()):
            inside = [each for each in exercises if int(ends[1]) <= each.number <= int(ends[2])]
            if not inside:
                raise CourseError(f"there is no exercise from {ends[1]} up to {ends[2]}")
            chosen.update(inside)
        else:
            chosen.add(find(word, exercises))
    if typed and not chosen:
        raise CourseError("name an exercise, such as 7, or a range, such as 1-10")
    return sorted(chosen, key=lambda each: each.name) or exercises


def find(typed: str | int, exercises: Sequence[Exercise] = ()) -> Exercise:
    """The exercise meant by a number, a name, a file's path, or a part that only one name has.

    By default it is one of the course, or of a teacher's own that came with the current folder.

    >>> from minigraph.exercises.catalog import find
    >>> find(7).name, find("sigmoid-neuron.py").name
    ('07_sigmoid_neuron', '07_sigmoid_neuron')
    """
    exercises = exercises or course(Path.cwd())
    wanted = _plain(re.split(r"[/\\]", str(typed))[-1])
    matches = [each for each in exercises if each.is_called(wanted)]
    matches = [each for each in matches if not each.is_built_in] or matches  # a teacher's own 23
    if not matches and wanted and not wanted.isdigit():
        matches = [each for each in exercises if wanted in _plain(each.name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise CourseError(f"{typed!r} could be {' or '.join(each.name for each in matches)}")
    close = difflib.get_close_matches(wanted, [each.name for each in exercises], n=1)
    advice = f"did you mean {close[0]}?" if close else "`minigraph exercises list` shows them all"
    raise CourseError(f"there is no exercise {typed!r} here: {advice}")


def _plain(name: str) -> str:
    words = re.sub(r"[-_\s]+", "_", name.strip().lower().removesuffix(".py"))
    return re.sub(r"^0+(?=\d)", "", words)
