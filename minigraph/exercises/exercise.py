"""One exercise, as a folder with an exercise.py and a grader.py."""

import ast
import contextlib
import importlib.util
import inspect
import linecache
import re
import runpy
import textwrap
import traceback
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import minigraph as mg

from .grading.errors import LONGEST
from .grading.grader import Grader

BUILT_IN = Path(__file__).resolve().parent / "course"
GRADERS = "graders"  # a handout has copies of a teacher's own exercises in this folder
REQUIRED = ("exercise.py", "grader.py")  # solution.py and hints.md are optional
PICTURE = "[picture]"  # a line of a hint that stands for the grader's `picture()`
DERIVATION = "[derivation]"  # and one that stands for `mg.derive` of the same graph
BROKEN = "This exercise's grader is broken, not your code."
KEPT_BACK = re.compile(r"(?i)(?<![a-z])solution|__pycache__|(^|/)\.")
MAIN_BLOCK = re.compile(r"""(?m)^if __name__ == ["']__main__["']:\n((?:[ \t].*\n?|\n)*)""")


class CourseError(ValueError):
    """A request that cannot be carried out, such as one for an exercise that does not exist."""


class BrokenGrader(CourseError):
    """An exercise's grader cannot be loaded."""


@dataclass(init=False, unsafe_hash=True)
class Exercise:
    """One exercise, as its author wrote it.

    Attributes:
        address: A text by which another process finds it.
        folder: Where its starter, grader, hints and solution are.
        name: Such as 07_sigmoid_neuron.
        number: Such as 7.
        file: The name of the student's copy.
        is_built_in: Whether it comes with the package, and not from a teacher.
        has_solution: Whether its solution is here. A handout has none for a teacher's exercise.
    """

    address: str

    def __init__(self, folder: Path) -> None:
        self._describe(folder.name, folder, str(folder))
        self.has_solution = self._has("solution.py")
        for part in REQUIRED:
            if not self._has(part):
                raise CourseError(f"the exercise in {self.folder} lacks {part}")

    def _describe(self, name: str, folder: Path, address: str) -> None:
        self.name, self.folder, self.address = name, folder, address
        self.number = int(re.findall(r"\d+", name)[0])
        self.file = f"{self.name}.py"
        self.is_built_in = self.folder.parent == BUILT_IN
        self.plain = plain_name(self.name)  # such as 7_sigmoid_neuron
        self._digits, _, self._words = self.plain.partition("_")

    def _has(self, part: str) -> bool:
        return (self.folder / part).is_file()

    def read(self, part: str) -> bytes:
        """One of the files in its folder, such as "grader.py"."""
        return (self.folder / part).read_bytes()

    @property
    def stub(self) -> bytes:
        """The file that a student starts from."""
        return self.read("exercise.py")

    def run_stub(self) -> dict[str, Any]:
        """What the stub defines, such as the forward pass."""
        return defined_by(self.stub, str(self.folder / "exercise.py"))

    def grader_files(self) -> dict[str, bytes]:
        """Its files by their paths in a handout, without the solution."""
        return files_in(self.folder, f"{GRADERS}/{self.name}")

    @property
    def solution(self) -> bytes:
        """A whole file that passes."""
        if not self.has_solution:
            raise CourseError(f"{self.name} comes without a solution")
        return self.read("solution.py")

    @property
    def lesson(self) -> str:
        """The stub's docstring."""
        docstring, _ = prose_and_code(self.stub)
        return docstring or self.name

    @property
    def title(self) -> str:
        """The lesson's first line."""
        return self.lesson.splitlines()[0].rstrip(".")

    @property
    def hints(self) -> list[str]:
        """The hints. The first one gives away the least."""
        if not self._has("hints.md"):
            return []
        text = (self.folder / "hints.md").read_text("utf-8-sig")
        hints = map(str.strip, re.split(r"(?m)^---+\s*$", text))
        return [hint for hint in hints if hint]

    @cached_property
    def grader(self) -> Any:
        """It has `grade`, and perhaps `picture`. It raises `BrokenGrader` if it does not load."""
        try:
            return self._load_grader()
        except (Exception, SystemExit) as error:
            raise BrokenGrader(self.fault(error)) from error

    def _load_grader(self) -> Any:
        names = runpy.run_path(str(self.folder / "grader.py"))
        if "grade" in names:
            asks = inspect.signature(names["grade"]).parameters
            return SimpleNamespace(**names | {"asks": asks})
        given = self.run_stub()
        return Grader(given | names, next(name for name in given if name.endswith("backward")))

    @property
    def asks(self) -> list[str]:
        """The names of the functions to write. This is often the first use of the grader."""
        return list(self.grader.asks)

    def fault(self, error: BaseException) -> str:
        """The message for an exception that is the grader's fault, with the line that caused it."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).parent == self.folder]
        lines = traceback.format_list(own[-1:]) + traceback.format_exception_only(error)
        cause = "".join(lines).rstrip()
        return f"{BROKEN} It is that of {self.name}.\n{cause[:LONGEST]}"

    @cached_property
    def starter(self) -> str:
        """The stub's code, for a notebook's cell."""
        _, code = prose_and_code(self.stub)
        return code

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
        for line, view in ((PICTURE, mg.draw), (DERIVATION, mg.derive)):
            if line in hint:
                return hint.replace(line, "").strip(), view(self.picture())
        return hint, None

    def is_called(self, typed: str) -> bool:
        """Whether a text is its number, the words of its name, or both."""
        return plain_name(typed) in (self.plain, self._digits, self._words)

    def is_named_in(self, file: str) -> bool:
        """Whether a file is named after it, as `Ann_5-multiply gate (1).py` is after exercise 5."""
        found = plain_name(file.lower().removesuffix(".txt"))
        with_number = re.search(rf"(?<!\d)0*{re.escape(self.plain)}(?![a-z])", found)
        return bool(with_number) or found == self._words

    def is_untouched(self, source: bytes) -> bool:
        """Whether a file is still the stub. Changes to spacing and docstrings do not count."""
        try:
            with warnings.catch_warnings(action="ignore"):  # about a stray backslash in a string
                return _code_of(source) == _code_of(self.stub)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False


def _code_of(source: bytes) -> str:
    """A file's syntax tree as text, without its docstrings and its `__main__` block."""
    _, code = prose_and_code(source)
    tree = ast.parse(code)
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Constant() as docstring):
                docstring.value = ""
    return ast.dump(tree)


def prose_and_code(source: bytes) -> tuple[str, str]:
    """Split a file into its docstring and its code. The `__main__` block becomes a comment."""
    prose, code = "", importlib.util.decode_source(source)
    with contextlib.suppress(SyntaxError):  # the exercise may be to correct that error
        tree = ast.parse(code)
        prose = ast.get_docstring(tree) or ""
        if prose:
            code = "\n".join(code.split("\n")[tree.body[0].end_lineno :])
    return prose, f"{MAIN_BLOCK.sub(_as_comment, code).strip()}\n"


def _as_comment(block: re.Match[str]) -> str:
    comment = textwrap.indent(textwrap.dedent(block[1]), "# ")
    return f"# The demo. To run it, remove the # before each line.\n{comment}"


def defined_by(source: bytes, file: str) -> dict[str, Any]:
    """Run some source that need not be in any file, and return its globals."""
    lines = importlib.util.decode_source(source).splitlines(keepends=True)
    linecache.cache[file] = 0, None, lines, file  # the checker and the messages read these
    namespace = {"__name__": "exercise", "__file__": file}
    exec(compile(source, file, "exec"), namespace)
    return namespace


def files_in(folder: Path, place: str) -> dict[str, bytes]:
    """A folder's files, by the paths that they have if it is copied to `place`.

    This leaves out the solutions, and the backups and caches that may hold one.
    """
    files = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if not KEPT_BACK.search(name):
            files[f"{place}/{name}"] = path.read_bytes()
    return files


def plain_name(name: str) -> str:
    """One spelling for a name: both `07_Sigmoid neuron.py` and `7-sigmoid-neuron` give the same."""
    words = re.sub(r"[-_\s]+", "_", name.strip().lower().removesuffix(".py"))
    return re.sub(r"^0+(?=\d)", "", words)
