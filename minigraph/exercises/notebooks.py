"""An assignment as a Jupyter notebook: write one, and take an exercise's answer out of one."""

import ast
import contextlib
import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType

from ..check import notebook_cells
from .catalog import Exercise

INTRODUCTION = """# Gradient-check exercises

Each exercise has a lesson, a cell to fill in, and a cell that checks your answer. Run the cell
below first. For a hint on exercise 7, run `mg.exercises.hint(7)`. Add any cells that you like, but
keep those that check: they tell the grader which answer is which.

If `minigraph` is missing, as on Colab, run `%pip install` with the address that your teacher gave.
"""
UNPACK = """
from pathlib import Path

for name, content in {!r}.items():  # your teacher's own exercises
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
"""
CHECK = re.compile(r"""exercises\.check\(\s*["']?([\w -]+)(.*)""")
DEFINITION = re.compile(r"^(?:(?:def|class) +(\w+)|(\w+)(?:\.\w+ *=| *= *lambda))", re.MULTILINE)
WHOLE = ast.FunctionDef | ast.ClassDef  # after one of these, a name's earlier values do not count


def assignment(exercises: Sequence[Exercise], graders: Mapping[str, bytes]) -> bytes:
    """A notebook with these exercises. Its first cell writes the files in `graders`."""
    setup = "import minigraph as mg\n" + UNPACK.format(graders) * bool(graders)
    cells = [("markdown", INTRODUCTION), ("code", setup)]
    for each in exercises:
        lesson = _markdown(f"{each.number}. {each.lesson}")
        cells += [("markdown", f"## {lesson}"), ("code", each.starter), ("code", each.check_call)]
    return written(cells)


def written(cells: Sequence[tuple[str, str]]) -> bytes:
    """The file of a notebook, from the kind and the text of each cell."""
    unrun: dict[str, object] = {"outputs": [], "execution_count": None}
    entries = [
        {"cell_type": kind, "metadata": {}, "source": text.strip().splitlines(keepends=True)}
        | (unrun if kind == "code" else {})
        for kind, text in cells
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = {"cells": entries, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook, indent=1).encode()


def _markdown(lesson: str) -> str:
    """Indented blocks and `code` are Markdown already. Elsewhere a * or a $ must stay as it is."""
    return re.sub(r"(?m)(^    .*|`[^`\n]+`)|([\\*_<$[])", lambda m: m[1] or f"\\{m[2]}", lesson)


def cells_in(path: Path) -> list[str]:
    """A notebook's code, without its magics. It raises ValueError for any other file."""
    return notebook_cells(path.read_text(encoding="utf-8-sig"))


def _defined_in(text: str) -> set[str]:
    """The functions and classes that some code defines or adds to. It need not parse."""
    return {"".join(names) for names in DEFINITION.findall(text)}


def _checks(exercise: Exercise, cell: str) -> bool:
    """Whether a cell checks this exercise."""
    return any(exercise.is_called(name) for name, _ in CHECK.findall(cell))


def is_for(exercise: Exercise, notebook: Path, exercises: Sequence[Exercise]) -> bool:
    """Whether the functions of an exercise, if a notebook has them, can be for no other."""
    return (
        exercise.is_named_in(notebook.stem)
        or any(_checks(exercise, cell) for cell in cells_in(notebook))
        or not any(other != exercise and other.asks == exercise.asks for other in exercises)
    )


def answer_in(exercise: Exercise, cells: Sequence[str]) -> bytes:
    """What a notebook has for an exercise, as a file that does nothing else; or else the stub."""
    own, others = _sorted_cells(exercise, cells)
    answers = [cell for cell in own if _defined_in(cell) & set(exercise.asks)]
    if answers and not _statements(answers[-1]):
        return answers[-1].encode()  # its syntax error is the student's to see
    statements = [pair for cell in others + own for pair in _statements(cell)]
    if not answers and not any(
        _bound(s) & set(exercise.asks) for c in own for s, _ in _statements(c)
    ):
        return exercise.stub
    return "\n\n".join(_needed(statements, set(exercise.asks))).encode()


def _sorted_cells(exercise: Exercise, cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """The cells of an exercise, and the rest with the nearest last, so that its helpers win.

    A cell belongs to the next check. Exercises share names such as `gradients`, so a definition
    elsewhere counts only if it is no part of another exercise's answer.
    """
    own: list[str] = []
    earlier: list[str] = []
    later: list[str] = []
    check, is_past = "", not any(_checks(exercise, cell) for cell in cells)
    for cell in reversed(cells):
        check = cell if CHECK.search(cell) else check
        is_own, defined = _checks(exercise, check), _defined_in(cell)
        is_past = is_past or is_own
        taken = defined if "globals()" in check else set(re.findall(r"\w+", check))
        is_own = is_own or bool(defined & set(exercise.asks) and not defined & taken)
        is_begun = is_own and not exercise.is_untouched(cell.encode())
        (own if is_begun else earlier if is_past else later).append(cell)
    return own[::-1], later[::-1] + earlier[::-1]


def _statements(cell: str) -> list[tuple[ast.stmt, str]]:
    """A cell's statements, each with its text. As in a notebook, one that fails stops no other."""
    found: list[tuple[ast.stmt, str]] = []
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        compile(cell, "<cell>", "exec")
        for node in ast.parse(cell).body:
            if isinstance(node, WHOLE):  # as it was typed, since feedback quotes it
                start = min(part.lineno for part in (node, *node.decorator_list))
                found.append((node, "\n".join(cell.split("\n")[start - 1 : node.end_lineno])))
            else:
                body = textwrap.indent(ast.unparse(node), "    ")
                found.append((node, f"try:\n{body}\nexcept Exception:\n    pass"))
    return found


def _needed(statements: Sequence[tuple[ast.stmt, str]], names: set[str]) -> list[str]:
    """The statements that some names depend on. Plots, prints and experiments are left out."""
    last = {node.name: i for i, (node, _) in enumerate(statements) if isinstance(node, WHOLE)}
    binds = [{x for x in _bound(s) if i >= last.get(x, 0)} for i, (s, _) in enumerate(statements)]
    kept, names = set[int](), names | {"*"}
    while new := [i for i, bound in enumerate(binds) if bound & names and i not in kept]:
        kept.update(new)
        names.update(*(_read(compile(statements[i][1], "<cell>", "exec")) for i in new))
    return [statements[i][1] for i in sorted(kept)]


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement assigns, or assigns into."""
    if isinstance(node, WHOLE | ast.alias):
        return {getattr(node, "asname", None) or node.name.partition(".")[0]}
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return set(re.findall(r"(?<![\w.[])\w+", ast.unparse(node)))
    return set().union(*map(_bound, ast.iter_child_nodes(node)))


def _read(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _read(inner) if isinstance(inner, CodeType) else ()
