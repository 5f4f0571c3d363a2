"""Turn a typed formula into a graph.

The formula is never run as Python. We walk through its syntax tree, and accept only the operators
and functions that are listed here.
"""

import ast
import difflib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import composites, ops
from ..core import Node, as_node
from .spelling import MARK, FormulaError, as_typed, parse, refuse_unclear_sign

MAX_DEPTH = 200  # operations, one inside the other
MAX_AXES, MAX_ENTRIES = 2, 10_000


def _power(base: Any, exponent: Any) -> Node:
    """A power. A^-1 is refused for a square matrix, since it could also mean the inverse."""
    match np.shape(base):
        case (rows, columns) if rows == columns and np.any(as_node(exponent).value < 0):
            raise ValueError(
                "write inv(A) for the inverse of a matrix, or 1/A for that of each entry"
            )
    return ops.power(base, exponent)


def _bars(x: Any) -> Node:
    """|x|, which has a clear meaning only for a scalar."""
    if np.ndim(x):
        raise ValueError("bars around a tensor are unclear: write abs(x), norm(x) or det(x)")
    return ops.abs(x)


# fmt: off
OPERATORS: dict[type, Callable[..., Node]] = {
    ast.Add: ops.add, ast.Sub: ops.subtract, ast.Mult: ops.multiply, ast.Div: ops.divide,
    ast.Pow: _power, ast.MatMult: ops.matmul, ast.Mod: ops.remainder, ast.USub: ops.negative,
    ast.UAdd: as_node, ast.Lt: ops.less, ast.LtE: ops.less_equal, ast.Gt: ops.greater,
    ast.GtE: ops.greater_equal, ast.FloorDiv: ops.dot,  # which is how `spelling` writes a·b
}
# The functions, by their number of arguments. Each is in `LIBRARY`, by its name or its alias.
FUNCTIONS = {
    1: "exp expm1 log ln log1p log2 log10 sqrt square abs sign sin cos tan arcsin asin arccos acos "
    "arctan atan sinh cosh tanh sigmoid σ log_sigmoid softplus relu softmax log_softmax logsumexp "
    "sum mean prod max min var std norm stop_gradient inv det trace",
    2: "max maximum min minimum pow power dot mse cross_entropy binary_cross_entropy",
    3: "where clip",
}
ALIASES = {
    ("ln", 1): "log", ("asin", 1): "arcsin", ("acos", 1): "arccos", ("atan", 1): "arctan",
    ("σ", 1): "sigmoid", ("max", 2): "maximum", ("min", 2): "minimum", ("pow", 2): "power",
}
# fmt: on
LIBRARY: dict[str, Callable[..., Node]] = vars(ops.linalg) | vars(composites) | vars(ops)
FUNCTION_NAMES = sorted({name for names in FUNCTIONS.values() for name in names.split()})
CONSTANTS = {"e": math.e, "pi": math.pi, "π": math.pi, "inf": math.inf, "nan": math.nan}
MODULES = ("np", "numpy", "math", "mg", "torch", "np.linalg", "numpy.linalg")


def read(text: str, variables: Mapping[str, Node] | None = None) -> Any:
    """The last node of a formula's graph. A formula with no variable gives a plain value."""
    tree, source = parse(text)
    return _Reader(source, variables).value(tree, depth=0)


def names_in(text: str) -> list[str]:
    """The names in a formula that need a value, from left to right."""
    tree, _ = parse(text)
    names, no_values = [], []
    for part in ast.walk(tree):
        match part:
            case ast.Name(name) if name not in CONSTANTS:
                names.append(part)
            case ast.Call(function):
                no_values.append(function)
            case ast.Attribute(ast.Name(name) as module) if name in MODULES:
                no_values.append(module)
            case ast.BinOp(_, ast.Pow(), ast.Name("T") as transpose):
                no_values.append(transpose)
    names.sort(key=lambda name: name.col_offset)
    return list(dict.fromkeys(as_typed(name.id) for name in names if name not in no_values))


class _Reader:
    """Computes the value of each part of a syntax tree. `source` is the text that was parsed."""

    def __init__(self, source: str, variables: Mapping[str, Node] | None) -> None:
        self.source, self.variables = source, variables or {}
        self.numbers_only = variables is None

    def value(self, tree: ast.expr, depth: int) -> Any:
        """The node or the plain value of a part that lies `depth` operations deep."""
        if depth > MAX_DEPTH:
            raise FormulaError(f"the formula is more than {MAX_DEPTH} operations deep")
        match tree:
            case ast.Constant(int() | float() as number):
                return float(str(number))  # as an int, 9^9^9 would take minutes to compute
            case ast.Name(name):
                return self._named(as_typed(name))
            case ast.Attribute(module, name) if self._is_module(module) and name in CONSTANTS:
                return CONSTANTS[name]
        function, operands = self._operation(tree)
        values = [self.value(operand, depth + 1) for operand in operands]
        return _applied(function, values, self._quoted(tree))

    def _source_of(self, tree: ast.expr) -> str:
        return self.source.encode()[tree.col_offset : tree.end_col_offset].decode()

    def _is_tensor(self, tree: ast.expr) -> bool:
        names = (as_typed(part.id) for part in ast.walk(tree) if isinstance(part, ast.Name))
        return any(name in self.variables and self.variables[name].ndim for name in names)

    def _quoted(self, tree: ast.expr) -> str:
        """A part of the formula as it was typed, cut short for a message."""
        from ..view import one_line  # the views load only when a formula is read

        return one_line(as_typed(self._source_of(tree)).replace("**", "^"), limit=40)

    def _operation(self, tree: ast.expr) -> tuple[Callable[..., Node], list[ast.expr]]:
        """The function that a part of the formula applies, and its operands."""
        match tree:
            case ast.BinOp(ast.Name("e"), ast.Pow(), exponent) if "e" not in self.variables:
                return ops.exp, [exponent]
            case ast.BinOp(matrix, ast.Pow(), ast.Name("T")) if "T" not in self.variables:
                return ops.transpose, [matrix]
            case ast.BinOp(ast.BinOp(_, ast.Div() | ast.Pow(), b) as left, ast.FloorDiv()) if (
                left.col_offset == tree.col_offset and self._is_tensor(b)
            ):  # 1/w·x may mean (1/w)·x or 1/(w·x)
                raise FormulaError(f"{self._quoted(tree)} needs brackets, as in 1/(w·x)")
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in OPERATORS:
                return OPERATORS[type(op)], [a, b]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)], [operand]
            case ast.List(entries) | ast.Tuple(entries):
                refuse_unclear_sign(self._source_of(tree))
                return lambda *values: ops.stack(values), entries
            case ast.Attribute(matrix, "T"):
                return ops.transpose, [matrix]
            case ast.Subscript(array, index):
                key = _index(index)
                return lambda x: ops.getitem(x, key), [array]
            case ast.Call():
                return self._call(tree)
        raise FormulaError(f"{self._quoted(tree)} is not something that a formula can hold")

    def _named(self, name: str) -> Any:
        known = {**CONSTANTS, **self.variables}
        if name in known:
            return known[name]
        if self.numbers_only:
            raise FormulaError(f"{name} is not a number")
        call = f", or call it as {name}(x)" if name in FUNCTION_NAMES else ""
        raise FormulaError(f"{name} has no value: add one after the formula, as in {name}=1{call}")

    def _is_module(self, tree: ast.expr) -> bool:
        name = self._source_of(tree)
        return name in MODULES and name not in self.variables

    def _call(self, call: ast.Call) -> tuple[Callable[..., Node], list[ast.expr]]:
        """The function and the operands of a call. The only keyword that it may have is `axis`."""
        match call.func:
            case ast.Name(name) if name == f"abs{MARK}":
                return _bars, call.args
            case ast.Name(name):
                arguments = call.args
            case ast.Attribute(owner, name):  # np.sum(z), or z.sum()
                arguments = call.args if self._is_module(owner) else [owner, *call.args]
                if name.lower() in ("max", "min") and len(arguments) == 2:  # NumPy sees an axis
                    raise FormulaError(f".{name} is unclear: write max(W, axis=0) or maximum(x, 0)")
            case _:
                raise FormulaError("a * is missing before a bracket: write (a)*(b), not (a)(b)")
        function = self._function(as_typed(name), len(arguments))
        keywords = {}
        for word in call.keywords:
            if word.arg != "axis":
                raise FormulaError(f"{name} takes no keyword {word.arg} here")
            keywords["axis"] = _index(word.value)
        return lambda *values: function(*values, **keywords), arguments

    def _function(self, name: str, count: int) -> Callable[..., Node]:
        """The function with this name that takes `count` arguments."""
        key = name.lower() if name.isascii() else name  # Σ is not σ
        counts = [n for n, names in FUNCTIONS.items() if key in names.split()]
        if count in counts:
            return LIBRARY[ALIASES.get((key, count), key)]
        if counts:
            allowed = " or ".join(map(str, counts))
            raise FormulaError(f"{name} takes {allowed} argument(s), and got {count}")
        if name in self.variables:
            raise FormulaError(f"{name} is not a function: for a product write {name}*(...)")
        close = difflib.get_close_matches(key.replace("Σ", "sum"), FUNCTION_NAMES, n=1)
        hint = f"did you mean {close[0]}?" if close else "--help lists the functions"
        raise FormulaError(f"unknown function {name}: {hint}")


def _applied(function: Callable[..., Node], operands: list[Any], quoted: str) -> Any:
    """Run one op. If no operand is a node, nor is the result. So x^(1/2) is a single gate."""
    if function is not ops.where and all(as_node(x).dtype == bool for x in operands):
        operands = [x.astype(float) for x in operands]  # to NumPy, True + True is True
    try:
        result = function(*operands)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise FormulaError(f"cannot compute {quoted}: {error}") from error
    if result.ndim > MAX_AXES or result.size > MAX_ENTRIES:
        limit = f"{MAX_AXES} axes and {MAX_ENTRIES:,} entries"
        raise FormulaError(f"{quoted} has shape {result.shape}, and the limit is {limit}")
    if any(isinstance(operand, Node) for operand in operands):
        return result
    if not np.isfinite(result.value).all() and all(np.isfinite(x).all() for x in operands):
        raise FormulaError(f"{quoted} is {result.value}, not a finite number")
    return result.value


def _index(tree: ast.expr | None) -> Any:
    """An index or an axis: a whole number, a slice, or a tuple of those."""
    match tree:
        case None:  # the missing end of a slice
            return None
        case ast.Slice(start, stop, step):
            return slice(_index(start), _index(stop), _index(step))
        case ast.Tuple(parts):
            return tuple(map(_index, parts))
        case ast.Constant(int()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            return ast.literal_eval(tree)
    raise FormulaError("an index or an axis must be a whole number or a slice, as in z[0] or z[1:]")
