"""Rewrite the user's functions for one run, so that they report each operation to a recorder.

    dz = da * slope

becomes, where `at` is the statement's file, its line, and the line of the loop around it,

    dz = recorder.name(at, "dz", "copy", recorder.call(at, "da * slope", "mul", da, slope))
"""

import __future__

import ast
import contextlib
import gc
import inspect
import linecache
import sys
from collections.abc import Callable, Collection, Iterator
from copy import deepcopy
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..inputs.model.state import is_installed
from ..source import with_constants

RESULT = "the result"  # the name of what a function returns

_RECORDER = "\0recorder"  # a tree can hold only plain constants, so this one is replaced later
_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | __future__.annotations.compiler_flag
_SEE_THEIR_CALLER = {"super", "locals", "globals", "vars", "dir", "eval", "exec"}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.MatMult: "matmul", ast.USub: "neg", ast.Invert: "invert", ast.BitAnd: "and_"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}


def functions_called(run: Callable[[], Any], files: Collection[str]) -> list[FunctionType]:
    """The user's functions that a run calls. Those in `files` count even if installed."""
    called: dict[int, CodeType] = {}

    def on_call(frame: FrameType, *_: Any) -> None:
        if (file := frame.f_code.co_filename) in files or not is_installed(file):
            called[id(frame.f_code)] = frame.f_code

    before = sys.gettrace()  # that of a debugger or a coverage tool
    try:  # at a debugger's prompt, tracing is off except within call_tracing
        sys.call_tracing(lambda: sys.settrace(on_call) or run(), ())  # type: ignore[func-returns-value]
    finally:
        sys.settrace(before)
    # A frame knows its code, but not the function that the code belongs to.
    return [each for each in gc.get_referrers(*called.values()) if type(each) is FunctionType]


@contextlib.contextmanager
def instrumented(functions: list[FunctionType], recorder: Any) -> Iterator[None]:
    """For the time being, each function whose source can be found reports to the recorder."""
    originals = {function: function.__code__ for function in functions}
    try:
        for source in dict.fromkeys(map(_source, originals.values())):
            group = {f: code for f, code in originals.items() if _source(code) == source}
            with contextlib.suppress(OSError, SyntaxError):  # Python has kept no source
                new = dict(_by_place(_rewritten(list(group.values()), recorder)))
                for function, code in group.items():
                    function.__code__ = new.get(_place(code), code)
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code


def _source(code: CodeType) -> ast.Module | str:
    """The tree that `source.compiled` has kept, or else the name of the file."""
    return next((c for c in code.co_consts if isinstance(c, ast.Module)), code.co_filename)


def _place(code: CodeType) -> tuple[Any, ...]:
    """What tells a function from the others in its file. Two lambdas may share a line."""
    ends = [end or 0 for *_, end in code.co_positions() if code.co_name == "<lambda>"]
    return code.co_name, code.co_firstlineno, code.co_freevars, max(ends, default=0)


def _by_place(code: CodeType) -> Iterator[tuple[Any, CodeType]]:
    for inner in filter(inspect.iscode, code.co_consts):
        yield from [(_place(inner), inner), *_by_place(inner)]


def _rewritten(codes: list[CodeType], recorder: Any) -> CodeType:
    """An instrumented module, with the statements of one file that define some functions."""
    file, tree = codes[0].co_filename, deepcopy(_source(codes[0]))
    if isinstance(tree, str):
        tree = ast.parse("".join(linecache.getlines(file) or inspect.findsource(codes[0])[0]))
        starts = {code.co_firstlineno for code in codes}
        tree.body = [s for s in tree.body if starts & {vars(n).get("lineno") for n in ast.walk(s)}]
    tree = ast.fix_missing_locations(_Rewriter(file).visit(tree))
    code = compile(tree, file, "exec", _FLAGS, dont_inherit=True)
    return with_constants(code, lambda old: [recorder if c == _RECORDER else c for c in old])


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self.file, self.line, self.loop = file, 0, 0

    def visit(self, node: ast.AST) -> Any:
        outer = self.line, self.loop
        self.line = node.lineno if isinstance(node, ast.stmt | ast.Lambda) else self.line
        self.loop = node.lineno if isinstance(node, ast.For | ast.While) else self.loop
        new = self.statement(node) or self.expression(node) or self.generic_visit(node)
        if isinstance(node, ast.For | ast.comprehension):
            node.iter = self.hook("rows", node.iter, node.iter)
        self.line, self.loop = outer
        return new

    def statement(self, node: Any) -> Any:
        """Report each value that gets a name."""
        match node:
            case ast.FunctionDef():
                self.generic_visit(node)
                for name in (each.arg for each in node.args.args):
                    given = self.hook("name", node, name, "argument", ast.Name(name, ast.Load()))
                    node.body.insert(0, ast.Assign([ast.Name(name, ast.Store())], given))
            case ast.Lambda():
                node.body = self.named(node.body, RESULT)
            case ast.Return(ast.expr() as value):
                node.value = self.named(value, RESULT)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                node.value = self.named(value, ast.unparse(target))
                if isinstance(target, ast.Tuple):
                    node.value = self.hook("rows", value, node.value)
                self.visit(target)
            case ast.AugAssign(target, op, value) if type(op) in _OPERATORS:
                name, old = ast.unparse(target), deepcopy(target)
                old.ctx = ast.Load()
                new = self.call(node, "i" + _OPERATORS[type(op)].rstrip("_"), old, value)
                return ast.Assign([self.visit(target)], self.hook("name", node, name, "copy", new))
            case _:
                return None
        return node

    def expression(self, node: Any) -> Any:
        """Report each operation."""
        match node:
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
                return self.call(node, _OPERATORS[type(op)], a, b)
            case ast.UnaryOp(op, a) if type(op) in _OPERATORS:
                return self.call(node, _OPERATORS[type(op)], a)
            case ast.Attribute(a, "T" | "mT" | "A" | "I" | "real" | "values" as name, ast.Load()):
                return self.call(node, "getattr", a, ast.Constant(name))
            case ast.Subscript(a, index, ast.Load()):
                return self.call(node, "getitem", a, index)
            case ast.Subscript(a, index, ast.Store()):
                node.value = self.hook("target", a, ast.unparse(a), self.visit(a))
                node.slice = self.visit(index)
                return node
            case ast.Call(f, args, keywords) if vars(f).get("id") not in _SEE_THEIR_CALLER:
                call = self.call(node, f, *args)
                call.keywords = list(map(self.visit, keywords))
                return call
        return node if isinstance(node, ast.pattern) else None  # a `case` holds no expression

    def named(self, value: ast.expr, name: str, role: str = "copy") -> Any:
        """Each value in a tuple, a list or a dict goes by its own name."""
        if isinstance(value, ast.Tuple | ast.List | ast.Dict):
            parts = value.values if isinstance(value, ast.Dict) else value.elts
            parts[:] = [self.named(part, ast.unparse(part), "result") for part in parts]
            return value
        role, new = "result" if isinstance(value, ast.Call) else role, self.visit(value)
        return new if isinstance(new, ast.Starred) else self.hook("name", value, name, role, new)

    def call(self, node: ast.AST, function: Any, *args: ast.expr) -> ast.Call:
        """A call of a function, or of the operator with the given name."""
        text = ast.unparse(node)  # before its parts are rewritten
        function = function if isinstance(function, str) else self.visit(function)
        return self.hook("call", node, text, function, *map(self.visit, args))

    def hook(self, method: str, node: ast.AST, *args: Any) -> ast.Call:
        """A call of one of the recorder's methods."""
        given: list[Any] = [(self.file, self.line, self.loop), *args]
        given = [each if isinstance(each, ast.AST) else ast.Constant(each) for each in given]
        function = ast.Attribute(ast.Constant(_RECORDER), method, ast.Load())
        return ast.copy_location(ast.Call(function, given, []), node)
