"""Watch the loops of a file, and make a function of a loop's body, on the loop's own variables."""

import ast
import linecache
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

from ....core import nested_code
from ...record.syntax import compiled, remember, rewritten, statement_at

GIVEN = "__loss__"  # the parameter of the function that a pass hands the value of --loss to
_JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Raise)


@dataclass(eq=False)
class Loop:
    """A `for` or `while` statement, with the name of the class that it is in.

    `items` is a second iterator over what `for` goes through, from the first item on.
    """

    node: ast.For | ast.While
    file: str
    owner: str
    items: Iterable[Any] = ()

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.node.lineno).strip()
        return f"{self.file.rpartition('/')[2]}, line {self.node.lineno}: {text}"

    @cached_property
    def assigned(self) -> list[str]:
        """The variables that the loop assigns to."""
        names = (node for node in ast.walk(self.node) if isinstance(node, ast.Name))
        return [node.id for node in names if isinstance(node.ctx, ast.Store)]

    @property
    def targets(self) -> list[str]:
        """The variables that `for` gives to each pass."""
        return _names_in([self.node.target]) if isinstance(self.node, ast.For) else []

    def is_sample(self, name: str) -> bool:
        """Whether `for` gives this variable to each pass, so that what the body assigns is lost."""
        return name in self.targets and f" {name} = " in ast.unparse(self.node)

    def function(self, scope: FunctionType, loss: str | None) -> FunctionType:
        """One pass as a function, whose variables are the running loop's own.

        `scope` is a closure that was made in the loop, and refers to all its variables. The
        expression `loss` is computed at the end.
        """
        cells = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))
        body = _every_time(self.node.body)
        declared = [f"nonlocal {name}; " for name in cells]
        declared += [f"global {name}; " for name in _names_in(body) if name not in cells]
        template = f"""
class {self.owner}:
    def outer({", ".join(cells)}):
        def inner():
            {"".join(declared)}pass
            for () in [()]: pass  # so that `break` ends the pass
            try: (lambda {GIVEN}: {GIVEN})(({loss or 0}
            ))
            except Exception as error: return error"""
        owner = statement_at(self.node, template)
        (outer,) = owner.body
        (inner,) = outer.body
        *_, once, _last = inner.body
        inner.name, once.body = "<loop>", rewritten(body, _without_annotation)
        tree: Any = ast.Module([owner], [])
        module = compiled(tree, self.file, lambda constant: constant)
        code = next(each for each in nested_code(module) if each.co_name == "<loop>")
        closure = tuple(cells[name] for name in code.co_freevars)
        function = FunctionType(code, scope.__globals__, closure=closure)
        function.tree = tree  # type: ignore[attr-defined]
        return function


def watched(source: str, file: str, watcher_for: Callable[[Loop], Any]) -> CodeType:
    """Compile a file so that each loop tells a watcher of its start, its passes and its end.

    with watcher:
        for x in watcher.items(data):
            if watcher.is_on: watcher.begin_pass(lambda: [the function's variables])
            ...
    """
    tree = ast.parse(source, file)
    remember(source, file)
    around = _surroundings(tree)
    watchers: dict[Any, Any] = {}

    def watch(old: Any, new: Any) -> Any:
        if not isinstance(old, ast.For | ast.While) or _can_pause(old):
            return new
        function, owner = around[old]
        marker = f"\0{len(watchers)}"
        watchers[marker] = watcher_for(Loop(old, file, owner))
        hook = f"if {marker!r}.is_on: {marker!r}.begin_pass(lambda: [{', '.join(function)}])"
        new.body = [statement_at(old, hook), *new.body]
        if isinstance(old, ast.For):
            items = statement_at(old, f"{marker!r}.items()").value
            items.args, new.iter = [new.iter], items
        block = statement_at(old, f"with {marker!r}: pass")
        block.body = [new]
        return block

    return compiled(rewritten(tree, watch), file, lambda each: watchers.get(each, each))


def _surroundings(tree: ast.Module) -> dict[ast.AST, tuple[list[str], str]]:
    """For each node, the names in the function that it is in, and the name of its class."""
    around: dict[ast.AST, tuple[list[str], str]] = {tree: ([], "Script")}
    for node in ast.walk(tree):
        names, owner = around[node]
        if isinstance(node, ast.FunctionDef):
            names = _names_in([node])
        elif isinstance(node, ast.ClassDef):
            owner = node.name
        around |= dict.fromkeys(ast.iter_child_nodes(node), (names, owner))
    return around


def _can_pause(loop: ast.AST) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom | ast.Await) for each in ast.walk(loop))


def _every_time(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements of a pass, with those that run only in every k-th pass made to run now.

    The loss, or the update, is often among them.
    """
    statements: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, ast.If) and _is_periodic(statement):
            statements += _every_time(statement.body)
        else:
            statements.append(statement)
    return statements


def _is_periodic(branch: ast.If) -> bool:
    has_remainder = any(isinstance(node, ast.Mod) for node in ast.walk(branch.test))
    return has_remainder and not (branch.orelse or isinstance(branch.body[-1], _JUMPS))


def _without_annotation(old: Any, new: Any) -> Any:
    if isinstance(new, ast.AnnAssign):
        new.simple = 0  # else Python refuses it for a global
    return new


def _names_in(nodes: Sequence[ast.AST]) -> list[str]:
    inner = [each for node in nodes for each in ast.walk(node)]
    names = [each.id for each in inner if isinstance(each, ast.Name)]
    return list(dict.fromkeys(names + [each.arg for each in inner if isinstance(each, ast.arg)]))
