"""The exercises on offer. Each is a folder: exercise.py, solution.py, hints.md and grader.py."""

import ast
import difflib
import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

BUILT_IN = Path(__file__).parent / "course"
EXTRA_VARIABLE = "MINIGRAPH_EXERCISES"  # names a teacher's own folder of exercises
PARTS = ("exercise.py", "solution.py", "hints.md", "grader.py")
PICTURE = "[picture]"  # a line of a hint that stands for the grader's `picture()`


class CourseError(ValueError):
    """A request that cannot be carried out, such as one for an exercise that does not exist."""


@dataclass(frozen=True)
class Exercise:
    """One exercise, as its author wrote it."""

    folder: Path

    @property
    def name(self) -> str:
        """Such as 07_sigmoid_neuron."""
        return self.folder.name

    @property
    def file(self) -> str:
        """The name of the student's copy."""
        return f"{self.name}.py"

    @property
    def stub(self) -> bytes:
        """The file that a student starts from."""
        return (self.folder / "exercise.py").read_bytes()

    @property
    def solution(self) -> bytes:
        """A whole file that passes."""
        return (self.folder / "solution.py").read_bytes()

    @property
    def lesson(self) -> str:
        """The stub's docstring."""
        return ast.get_docstring(ast.parse(self.stub)) or self.name

    @property
    def title(self) -> str:
        """The lesson's first line."""
        return self.lesson.splitlines()[0].rstrip(".")

    @property
    def hints(self) -> list[str]:
        """The hints, gentlest first."""
        text = (self.folder / "hints.md").read_text(encoding="utf-8-sig")
        return [hint.strip() for hint in re.split(r"(?m)^---+\s*$", text) if hint.strip()]

    @cached_property
    def grader(self) -> Any:
        """The module with `grade`, and perhaps `picture`."""
        path = self.folder / "grader.py"
        module = blank_module(f"grader_{self.name}", path)
        run_in(module, path.read_bytes())
        return module

    def is_untouched(self, source: bytes) -> bool:
        """Whether a file is still the stub, whatever became of its spacing and its prose."""
        try:
            return _code_of(source) == _code_of(self.stub)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False


def _code_of(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # a docstring
    return ast.dump(tree)


def blank_module(name: str, path: Path) -> ModuleType:
    """A module for a file that `import` cannot reach."""
    module = sys.modules[name] = ModuleType(name)  # dataclasses look their module up
    module.__file__ = str(path)
    return module


def run_in(module: ModuleType, source: bytes) -> None:
    """Run a file's code as `import` would, but with no bytecode cache written."""
    exec(compile(source, str(module.__file__), "exec"), vars(module))


def course() -> list[Exercise]:
    """All the exercises, in the order of their names."""
    roots = [BUILT_IN]
    if more := os.environ.get(EXTRA_VARIABLE):
        if not Path(more).is_dir():
            raise CourseError(f"{EXTRA_VARIABLE} is set to {more}, which is not a folder")
        roots.append(Path(more).resolve())
    folders = {each.name: each for root in roots for each in root.glob("[0-9]*") if each.is_dir()}
    for folder in folders.values():
        if missing := [part for part in PARTS if not (folder / part).is_file()]:
            raise CourseError(f"the exercise in {folder} lacks {' and '.join(missing)}")
    return [Exercise(folders[name]) for name in sorted(folders)]


def starting_at(exercise: Exercise | None) -> list[Exercise]:
    """The course from one exercise on, and then those before it, which may have been skipped."""
    exercises = course()
    start = exercises.index(exercise) if exercise else 0
    return exercises[start:] + exercises[:start]


def find(typed: str | int) -> Exercise:
    """The exercise meant by a number, a name, a file's path, or a part that only one name has.

    >>> from minigraph.exercises.catalog import find
    >>> find(7).name, find("sigmoid-neuron.py").name
    ('07_sigmoid_neuron', '07_sigmoid_neuron')
    """
    exercises = course()
    wanted = _plain(re.split(r"[/\\]", str(typed))[-1])
    matches = [each for each in exercises if wanted in _spellings(each.name)]
    if not matches and wanted and not wanted.isdigit():
        matches = [each for each in exercises if wanted in _plain(each.name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise CourseError(f"{typed!r} could be {' or '.join(each.name for each in matches)}")
    close = difflib.get_close_matches(wanted, [each.name for each in exercises], n=1)
    advice = f"did you mean {close[0]}?" if close else "`minigraph exercises list` shows them all"
    raise CourseError(f"there is no exercise {typed!r}: {advice}")


def _plain(name: str) -> str:
    words = re.sub(r"[-_\s]+", "_", name.strip().lower().removesuffix(".py"))
    return re.sub(r"^0+(?=\d)", "", words)


def _spellings(name: str) -> tuple[str, str, str]:
    number, _, words = _plain(name).partition("_")
    return _plain(name), number, words
