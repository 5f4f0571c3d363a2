"""An assignment as a Jupyter notebook: write one, and take an exercise's answer out of one."""

import ast
import contextlib
import dis
import functools
import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from ..check import notebook_cells
from .catalog import BUILT_IN, Exercise, course

UNPACK = """
from pathlib import Path

for name, content in {!r}.items():  # your teacher's own exercises
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
"""
CHECK = re.compile(r"""exercises\.check\(\s*["']?([\w -]+)""")
DEFINITION = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)
SKIPPED = "__skipped__"  # a global of an answer, if a statement that it needs has failed
WHOLE = ast.FunctionDef | ast.ClassDef  # after one of these, a name's earlier values do not count


def assignment(exercises: Sequence[Exercise], graders: Mapping[str, bytes]) -> bytes:
    """A notebook with these exercises. Its first cell writes the files in `graders`."""
    setup = "import minigraph as mg\n" + UNPACK.format(graders) * bool(graders)
    cells = [("markdown", (BUILT_IN / "notebook.md").read_text("utf-8")), ("code", setup)]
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


class _Statement(NamedTuple):
    text: str
    binds: set[str]
    header: str  # the first line of a function or a class, and "" for any other statement
    may_define: bool  # not so a loop, whose variable may happen to be called `step`


def answers_in(exercise: Exercise, cells: Sequence[str]) -> list[bytes]:
    """What a notebook has for an exercise, as files that do nothing else. The first is preferred.

    Cells reuse names such as `loss` and `gradients`, so what counts is a moment in a run from top
    to bottom: the exercise's check, the end, or just after one version of the answer. Of versions
    with the same parameters, only the last is one. An answer that is not begun is the stub.
    """
    asks, starter = set(exercise.asks), {each.text for each in _statements(exercise.starter, set())}
    found = [each for cell in cells for each in _statements(cell, asks)]
    found = [each for each in found if not (each.binds & asks and _is_anothers(each, exercise))]
    versions = {
        (each.header, each.text in starter): i + 1
        for i, each in enumerate(found)
        if each.binds & asks and each.may_define
    }
    checks = [i for i, x in enumerate(found) if any(map(exercise.is_called, CHECK.findall(x.text)))]
    moments = [*checks[-1:], len(found), *versions.values()] if versions else []
    # What comes after a moment goes first, so that it only supplies the names that are missing.
    programs = [_needed(found[i:] + found[:i], asks) for i in dict.fromkeys(moments)]
    begun = ["\n\n".join(texts).encode() for texts in programs if not set(texts) <= starter]
    return list(dict.fromkeys(begun)) or [exercise.stub]


def _is_anothers(statement: _Statement, exercise: Exercise) -> bool:
    """Whether a function has the very parameters that another exercise's function has."""
    header = statement.header.encode()
    return header not in exercise.stub and any(header in other.stub for other in course())


def _statements(cell: str, asks: set[str]) -> list[_Statement]:
    """A cell's statements. One that cannot be compiled counts only if it has an answer."""
    try:
        return _parsed(cell)
    except (SyntaxError, ValueError, RecursionError):  # the student should see this error
        return [_Statement(cell, asks & set(DEFINITION.findall(cell)), cell, True)]


@functools.lru_cache(1024)  # a notebook is searched once for each exercise
def _parsed(cell: str) -> list[_Statement]:
    compile(cell, "<cell>", "exec")  # it finds errors that parsing does not
    return [_statement(node, cell) for node in ast.parse(cell).body]


def _statement(node: ast.stmt, cell: str) -> _Statement:
    if isinstance(node, WHOLE):  # as it was typed, since feedback quotes it
        lines, start = cell.split("\n"), min(part.lineno for part in (node, *node.decorator_list))
        text, header = "\n".join(lines[start - 1 : node.end_lineno]), lines[node.lineno - 1]
    else:  # as in a notebook, one that fails stops no other
        body = textwrap.indent(ast.unparse(node), "    ")
        text, header = f"try:\n{body}\nexcept Exception:\n    {SKIPPED} = True", ""
    may_define = isinstance(node, WHOLE | ast.Assign | ast.ImportFrom)
    return _Statement(text, _bound(node), header, may_define)


def _needed(statements: Sequence[_Statement], names: set[str]) -> list[str]:
    """The statements that some names depend on. Plots, prints and experiments are left out."""
    last = {name: i for i, each in enumerate(statements) if each.header for name in each.binds}
    binds = [{x for x in each.binds if i >= last.get(x, 0)} for i, each in enumerate(statements)]
    kept, names = set[int](), names | {"*"}
    while new := [i for i, bound in enumerate(binds) if bound & names and i not in kept]:
        kept.update(new)
        with contextlib.suppress(SyntaxError, ValueError):  # then nothing will run anyway
            names.update(_read(compile("\n".join(statements[i].text for i in new), "", "exec")))
    return [statements[i].text for i in sorted(kept)]


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement assigns, or assigns into."""
    if isinstance(node, WHOLE | ast.alias):
        return {getattr(node, "asname", None) or node.name.partition(".")[0]}
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return set(re.findall(r"(?<![\w.[])\w+", ast.unparse(node)))
    return set().union(*map(_bound, ast.iter_child_nodes(node)))


def _read(code: CodeType) -> Iterator[str]:
    """The globals that some code reads. An attribute, as in np.mean, is none."""
    yield from (x.argval for x in dis.Bytecode(code) if x.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        yield from _read(inner) if isinstance(inner, CodeType) else ()
