"""The places in the user's code at which a run can be watched, and how each is rewritten for that.

An operation reports its function and its operands. An expression is the whole value of a
statement, and reports before it is computed. So `dz = da * slope` can become

    dz = operation.operate(da, slope)
    dz = expression.evaluate(lambda: da * slope)
"""

import ast
import copy
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

Call = partial[Any]
Watcher = Callable[["Site", Call, Callable[[], Any]], Any]
"""`watcher(site, call, compute)` gives the site's value. `compute()` gives the true one."""

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow",
    ast.MatMult: "matmul", ast.USub: "neg",
}  # fmt: skip
SUMS = (operator.add, operator.iadd, operator.sub, operator.isub)
_VIEWS = ("T", "mT")  # attributes that are operations
_SEE_THEIR_CALLER = {"super", "locals", "globals", "vars", "dir", "eval", "exec"}
_BOUND_TO_THEIR_FUNCTION = (ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr)
_VALUES = {  # the field that holds the value of each kind of statement
    ast.Assign: "value", ast.AnnAssign: "value", ast.AugAssign: "value", ast.Return: "value",
    ast.Expr: "value", ast.For: "iter", ast.If: "test", ast.While: "test", ast.Lambda: "body",
}  # fmt: skip


@dataclass(eq=False)
class Site:
    """An operation or an expression in the user's code.

    Attributes:
        path: The nodes from the top of its file down to it.
        function: The operator, if it is one.
        watchers: Those that watch it now. The first is the closest to the true computation.
        frame: For an expression, the frame that is computing it.
    """

    file: str
    path: tuple[Any, ...]
    is_operation: bool
    function: Any = None
    watchers: list[Watcher] = field(default_factory=list)
    frame: Any = None

    @property
    def node(self) -> Any:
        """Its own node."""
        return self.path[-1]

    @property
    def parent(self) -> Any:
        """The node that it is a direct part of."""
        return self.path[-2]

    @cached_property
    def statement(self) -> Any:
        """The statement or the lambda that it is a part of."""
        return next(node for node in reversed(self.path) if isinstance(node, ast.stmt | ast.Lambda))

    @cached_property
    def name(self) -> str:
        """The variable that gets its value, or else its own text."""
        match self.parent, self.node:
            case (_, ast.AugAssign(target)) | (ast.Assign([target]), _):
                return ast.unparse(target)
        return ast.unparse(self.node)

    @property
    def is_assigned(self) -> bool:
        """Whether a variable gets its value."""
        return isinstance(self.node, ast.AugAssign) or isinstance(self.parent, ast.Assign)

    def operand_names(self, call: Call) -> dict[int, str]:
        """The text of each operand that is a variable or a comparison, by the id of its value."""
        values, nodes = call.args, operands_of(self.node)
        match self.node:
            case ast.Call(function, args):
                values = getattr(call.func, "__self__", None), *values
                nodes = [getattr(function, "value", None), *args]
            case ast.Subscript(slice=ast.Tuple(indices)):
                values, nodes = values[1], indices
        kinds = ast.Name | ast.Attribute | ast.Subscript | ast.Compare
        pairs = zip(values, nodes, strict=False)
        return {id(value): ast.unparse(node) for value, node in pairs if isinstance(node, kinds)}

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Call a function through the watchers."""
        compute = call = partial(function, *args, **keywords)
        for watcher in self.watchers:
            compute = partial(watcher, self, call, compute)
        return compute()

    def operate(self, *operands: Any) -> Any:
        """Apply its operator."""
        return self.call(self.function, *operands)

    def report(self, value: Any) -> Any:
        """Show the watchers a value that an edit has computed in its place."""
        return self.call(lambda: value)

    def evaluate(self, expression: Callable[[], Any]) -> Any:
        """Compute an expression."""
        self.frame = sys._getframe(1)
        return self.call(expression)

    def instrument(self, node: Any, marker: str, is_edited: bool) -> Any:
        """Its node, made to report here. The constant `marker` stands for this site."""
        position = {name: getattr(self.node, name) for name in self.node._attributes}

        def report(method: str, args: list[Any], keywords: Any = ()) -> ast.Call:
            function = ast.Attribute(
                ast.Constant(marker, **position), method, ast.Load(), **position
            )
            return ast.Call(function, args, list(keywords), **position)

        if not self.is_operation:  # the parameter tells this lambda from the user's own
            signature = ast.arguments([], [], ast.arg("__ours__", **position), [], [], None, [])
            return report("evaluate", [ast.Lambda(signature, node, **position)])
        if isinstance(self.node, ast.AugAssign):
            target, old = self.node.target, copy.copy(self.node.target)
            old.ctx = ast.Load()
            if is_edited:
                return [node, ast.Assign([target], report("report", [old]), **position)]
            return ast.Assign([target], report("operate", [old, node.value]), **position)
        if is_edited:
            return report("report", [node])
        if isinstance(node, ast.Call):
            return report("call", [node.func, *node.args], node.keywords)
        return report("operate", operands_of(node))


def operands_of(node: Any) -> list[Any]:
    """The expressions that an operator works on."""
    match node:
        case ast.BinOp(a, _, b) | ast.AugAssign(a, _, b) | ast.Subscript(a, b):
            return [a, b]
        case ast.UnaryOp(_, a) | ast.Attribute(a):
            return [a]
    return []


def sites_in(file: str, path: tuple[Any, ...]) -> Iterator[Site]:
    """The sites in the last node of a path, in the order in which they are computed."""
    node = path[-1]
    if isinstance(node, ast.pattern | ast.arguments):
        return
    for child in ast.iter_child_nodes(node):
        yield from sites_in(file, (*path, child))
    function = _operator_of(node)
    if function or _is_plain_call(node):
        yield Site(file, path, True, function)
    if len(path) > 1 and _is_whole_value(path):
        yield Site(file, path, False)


def _operator_of(node: Any) -> Any:
    if name := _OPERATORS.get(type(getattr(node, "op", None))):
        return getattr(operator, f"i{name}" if isinstance(node, ast.AugAssign) else name)
    match node:
        case ast.Subscript(ctx=ast.Load()):
            return operator.getitem
        case ast.Attribute(attr=name, ctx=ast.Load()) if name in _VIEWS:
            return operator.attrgetter(name)
    return None


def _is_plain_call(node: Any) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") not in _SEE_THEIR_CALLER


def _is_whole_value(path: tuple[Any, ...]) -> bool:
    """Whether a node is the value of a statement, and would mean the same inside a lambda."""
    node: ast.AST
    *outer, parent, node = path
    if getattr(parent, _VALUES.get(type(parent), ""), None) is not node:
        return False
    if outer and isinstance(outer[-1], ast.ClassDef):
        return False
    return not any(map(_needs_its_function, ast.walk(node)))


def _needs_its_function(node: Any) -> bool:
    return (
        isinstance(node, _BOUND_TO_THEIR_FUNCTION) or getattr(node, "id", "") in _SEE_THEIR_CALLER
    )
