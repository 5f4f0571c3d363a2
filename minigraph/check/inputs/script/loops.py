"""Watch the loops of a file, and make a function of a loop's body, on the loop's own variables."""

import ast
import copy
import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from ...source import compiled
from ..model.state import codes_in

HOOK = "__minigraph__"  # a built-in name while a script runs


@dataclass(eq=False)
class Loop:
    """A `for` or `while` statement, with the name of the class that it is in."""

    node: ast.For | ast.While
    file: str
    owner: str
    body: list[ast.stmt]  # without the hook

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.node.lineno).strip()
        return f"{self.file.rpartition('/')[2]}, line {self.node.lineno}: {text}"

    def assigns(self, name: str) -> bool:
        """Whether the loop assigns to a variable."""
        names = (node for node in ast.walk(self.node) if isinstance(node, ast.Name))
        return any(node.id == name and isinstance(node.ctx, ast.Store) for node in names)

    def is_sample(self, name: str) -> bool:
        """Whether `for` gives this variable to each pass, so that what the body assigns is lost."""
        targets = [self.node.target] if isinstance(self.node, ast.For) else []
        assigned = [t for x in ast.walk(self.node) if isinstance(x, ast.Assign) for t in x.targets]
        return name in _names_in(targets) and name in map(ast.unparse, assigned)

    def function(self, body: Sequence[ast.stmt], scope: FunctionType) -> FunctionType:
        """Some statements as a function, whose variables are the running loop's own.

        `scope` is a closure that was made in the loop, and refers to all its variables.
        """
        cells = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))
        names = _names_in(body)
        declared = [f"{'nonlocal' if name in cells else 'global'} {name}; " for name in names]
        template = (
            f"class {self.owner}:\n def outer({', '.join(cells)}):\n  def inner():\n"
            f"   {''.join(declared)}pass\n   for () in [()]: pass"  # so that `break` ends a pass
        )
        tree: Any = ast.Module([statement_at(self.node, template)], [])
        inner = tree.body[0].body[0].body[0]
        inner.name, inner.body[-1].body = "<loop>", copy.deepcopy([*body])
        for node in ast.walk(tree):
            if isinstance(node, ast.AnnAssign):
                node.simple = 0  # else Python refuses it for a global
        code = next(x for x in codes_in(compiled(tree, self.file)) if x.co_name == "<loop>")
        closure = tuple(cells[name] for name in code.co_freevars)
        return FunctionType(code, scope.__globals__, closure=closure)


def watched(source: str, file: str, loops: list[Loop]) -> CodeType:
    """Compile a file so that each pass of a loop starts with a call of the hook.

    The hook gets the loop's position in `loops`, to which it is added, and a closure.
    """
    tree = ast.parse(source, file)
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    for node, function, owner in list(_loops_in(tree, [], "Script")):
        if not any(isinstance(each, ast.Yield | ast.Await) for each in ast.walk(node)):
            names = ", ".join(name for name in _names_in(function) if name != HOOK)
            hook = statement_at(node, f"if {HOOK}: {HOOK}({len(loops)}, lambda: [{names}])")
            loops.append(Loop(node, file, owner, node.body))
            node.body = [hook, *node.body]
    return compiled(tree, file)


def statement_at(place: ast.AST, source: str) -> Any:
    """A new statement, with the line number of an old one."""
    (statement,) = ast.parse(source).body
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _loops_in(node: ast.AST, function: list[ast.AST], owner: str) -> Iterator[tuple[Any, ...]]:
    """Each loop, with the function that it is in, if any, and the name of the class."""
    if isinstance(node, ast.For | ast.While):
        yield node, function, owner
    function = [node] if isinstance(node, ast.FunctionDef) else function
    owner = node.name if isinstance(node, ast.ClassDef) else owner
    for child in ast.iter_child_nodes(node):
        yield from _loops_in(child, function, owner)


def _names_in(nodes: Sequence[ast.AST]) -> list[str]:
    inner = [each for node in nodes for each in ast.walk(node)]
    names = [each.id for each in inner if isinstance(each, ast.Name)]
    return list(dict.fromkeys(names + [each.arg for each in inner if isinstance(each, ast.arg)]))
