"""Take the answer to one exercise out of a notebook.

A notebook also holds other answers, plots and long training runs. An *extract* is a small program
with only the functions that one exercise asks for, and the statements that those need.
"""

import ast
import dis
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core import nested_code
from .catalog import course
from .exercise import Exercise

CHECK = re.compile(r"""exercises\.check\(\s*["']?([\w -]+)""")  # it finds the exercise's name
DEFINITION = re.compile(r"(?m)^\s*(?:def|class) +(\w+)")
Definition = ast.FunctionDef | ast.ClassDef
AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # a notebook may use `await` outside a function

# Some statements are needed although they assign no name that we can see. We give each of them one
# of these two names in its place. The patterns also match the Python that stands for a magic.
ALWAYS = "*"  # for `%cd`, `%%writefile`, a change of `sys.path`, and `from numpy import *`
UNKNOWN = "?"  # for `%run helper.py` and `from helper import *`, which may define any name
SETS_UP = re.compile(r"\b(__import__|chdir|mkdir|makedirs|reload)\(|sys\.path\b|\.py'.*'w'")
RUNS_A_FILE = re.compile(r"\bexec\(|from (?!(numpy|math|scipy|minigraph)\b)\S+ import \*")


@dataclass(eq=False)
class _Statement:
    """One statement at the top level of a cell."""

    text: str
    line: int  # its first line in the cell
    binds: set[str]  # the names that it assigns or changes
    header: str = ""  # the `def` or `class` line, if it is a definition
    may_define: bool = True  # false for a loop, whose variable may be called `step` by chance
    compiles: bool = True  # false for a whole cell with a syntax error


def answers_in(exercise: Exercise, cells: Sequence[str]) -> list[str]:
    """The extracts for an exercise, the best first. There are none if it is not begun.

    Students reuse names such as `loss`, so a name has different values at different points in a
    run from top to bottom. We make an extract for each point that `_points` gives.
    """
    statements = _statements_for(exercise, cells)
    starter = {each.text for each in _statements(exercise.starter)}
    extracts = []
    for point in _points(exercise, statements, starter):
        # The statements after the point run first, so they only supply names that are missing.
        later = [each for each in statements[point:] if each.binds.isdisjoint((ALWAYS, UNKNOWN))]
        in_order = later + statements[:point]
        if starter.issuperset(each.text for each in _needed(in_order, *exercise.asks)):
            continue
        # The file that `%run` starts may take too long. So a second extract leaves it out.
        for more in ([ALWAYS, UNKNOWN], [ALWAYS]):
            extracts.append(_joined(_needed(in_order, *exercise.asks, *more)))
    return list(dict.fromkeys(extracts))


def _points(exercise: Exercise, statements: list[_Statement], starter: set[str]) -> list[int]:
    """The points to try: the exercise's last check, the end, and just after each version.

    Of several versions with the same parameters, only the last one counts.
    """
    check = end = len(statements)
    versions = {}
    for number, each in enumerate(statements, 1):
        if any(map(exercise.is_called, CHECK.findall(each.text))):
            check = number - 1
        if each.may_define and not each.binds.isdisjoint(exercise.asks):
            versions[each.header, each.text in starter] = number
    return [check, end, *versions.values()] if versions else []


def _statements_for(exercise: Exercise, cells: Sequence[str]) -> list[_Statement]:
    """All the statements of a notebook that may have to do with one exercise."""
    asks, found = set(exercise.asks), []
    for cell in cells:
        for each in _statements(cell):
            if UNKNOWN in each.binds:
                each = replace(each, binds=each.binds | asks, may_define=True)
            elif each.binds.isdisjoint(asks):
                if not each.compiles:  # a cell with a syntax error counts only for its answer
                    continue
            elif _is_for_another(each.header.encode(), exercise):
                continue
            found.append(each)
    return found


def _is_for_another(header: bytes, exercise: Exercise) -> bool:
    """Whether a `def` line is that of another exercise, which asks for the same name."""
    return header not in exercise.stub and any(header in other.stub for other in course())


@functools.lru_cache(1024)  # a notebook is searched once for each exercise
def _statements(cell: str) -> list[_Statement]:
    """The statements of a cell. A cell with a syntax error stays whole, to show that error."""
    try:
        compile(cell, "<cell>", "exec", AWAIT)  # this finds errors that parsing does not
        return [_statement(node, cell) for node in ast.parse(cell).body]
    except (SyntaxError, ValueError, RecursionError):
        return [_Statement(cell, 1, set(DEFINITION.findall(cell)), cell, compiles=False)]


def _statement(node: ast.stmt, cell: str) -> _Statement:
    binds = _bound(node)
    if isinstance(node, Definition):  # feedback quotes its lines, so we keep them as typed
        lines = ["", *cell.split("\n")]  # line numbers start at 1
        start = min(part.lineno for part in (node, *node.decorator_list))
        text = "\n".join(lines[start : node.end_lineno + 1])  # type: ignore[operator]
        return _Statement(text, start, binds, header=lines[node.lineno])
    text = ast.unparse(node)
    if not isinstance(node, (ast.For, ast.While)):  # a loop may take very long
        if RUNS_A_FILE.search(text):
            binds.add(UNKNOWN)
        elif SETS_UP.search(text):
            binds.add(ALWAYS)
    may_define = isinstance(node, (ast.Assign, ast.ImportFrom, ast.Try))
    return _Statement(text, node.lineno, binds, may_define=may_define)


def _bound(node: ast.AST) -> set[str]:
    """The names that some code assigns or changes. Both `x[0] = 1` and `x.append(1)` change x."""
    match node:
        case (
            ast.FunctionDef(name) | ast.ClassDef(name) | ast.alias(name, None) | ast.alias(_, name)
        ):
            return {str(name).partition(".")[0]}
        case (
            ast.Name(ctx=ast.Store())
            | ast.Attribute(ctx=ast.Store())
            | ast.Subscript(ctx=ast.Store())
            | ast.Expr(ast.Call(ast.Attribute(_, "append" | "extend" | "update")))
        ):
            return set(re.findall(r"^\w+", ast.unparse(node)))
    return set().union(*map(_bound, ast.iter_child_nodes(node)))


def _needed(statements: list[_Statement], *names: str) -> list[_Statement]:
    """The statements that the values of some names depend on, in order."""
    sources: dict[str, list[_Statement]] = {}
    for each in statements:
        for name in each.binds:
            earlier = [] if each.header else sources.get(name, [])  # a definition starts afresh
            sources[name] = [*earlier, each]
    needed, wanted = set(), list(names)
    while wanted:
        for each in sources.pop(wanted.pop(), []):
            needed.add(each)
            if each.compiles:
                wanted += _globals_read(each.text)
    return [each for each in statements if each in needed]


@functools.lru_cache(1024)
def _globals_read(text: str) -> list[str]:
    """The global names that some code reads. For `np.mean(a)` they are `np` and `a`."""
    codes = nested_code(compile(text, "<cell>", "exec", AWAIT))
    steps = (step for code in codes for step in dis.Bytecode(code))
    return [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


def _joined(statements: list[_Statement]) -> str:
    """Make one program. Where there is room, blank lines give a statement its own line number."""
    text = ""
    for each in statements:
        blank_lines = each.line - 1 - text.count("\n")
        text += "\n" * blank_lines + f"{each.text}\n"
    return text
