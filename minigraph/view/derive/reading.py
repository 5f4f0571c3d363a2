"""Turn a node into a term.

`FORMS`, at the end, has a function for each op that has a notation of its own. The function takes
the node and the terms of its inputs. If it returns None, or if an op has no such function, the op
is written as a call, such as `sin(x)`.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...core import Kind, Node
from ...core.arrays import all_finite, to_host
from ...ops import BUILT_IN, indexing
from ...ops.indexing import ARRAY, Key, index_text
from ..algebra import terms
from ..algebra.terms import (
    HALF,
    ONE,
    OPPOSITE,
    Shape,
    Term,
    broadcast,
    function,
    number,
    reshape,
)
from ..scene.scene import op_name
from ..scene.symbols import keywords_of
from .composites import Algorithm, is_in_library, is_packed
from .constants import literal, unnamed

SATURATED = 15  # from this x on, 1 - tanh(x)² and 1 - σ(x) have lost many of their digits
HUGE = 1e6  # `where(mask, z, -1e9)` stands for a choice of -∞, and is no product

COMPARISONS = {
    "less": "<", "less_equal": "≤", "greater": ">", "greater_equal": "≥", "equal": "=",
    "not_equal": "≠",
}  # fmt: skip
# The library tests for special points, such as a tie or an inf. Each test usually gives this.
USUAL_RESULTS = {"equal": 0, "isinf": 0, "isnan": 0, "not_equal": 1, "isfinite": 1}


def term_of(node: Node, args: Sequence[Term]) -> Term:
    """The term of a node, given the terms of its inputs."""
    op = node.op
    if op is None:
        return literal(node)
    if isinstance(op, Algorithm):
        return Term("algorithm", args, node.shape, (op.name, "…", node.born))
    if op.kind is Kind.CUSTOM or is_packed(node):
        name = op.name
        if name in BUILT_IN:  # a reader must not take it for NumPy's function of that name
            name = f"packed_{name}" if is_packed(node) else f"custom_{name}"
        return Term("custom", args, node.shape, (name, keywords_of(node.params), node.born))
    name = op.name
    if node.dtype == bool:
        name = name.replace("bitwise", "logical")
        if name in ("add", "sum", "matmul"):  # True + True is True, so our algebra does not hold
            return _call(name, node, args, op.kind)
    if name in FORMS and (term := FORMS[name](node, *args)):
        return term
    return _call(name, node, args, op.kind)


def _call(name: str, node: Node, args: Sequence[Term], kind: Kind) -> Term:
    """An op as a call, such as max(x, axis=0), or as a comparison."""
    keywords = keywords_of(node.params)
    if kind is Kind.REDUCTION and not node.shape:  # max(x) needs no list of all the axes
        keywords = ""
    return Term(COMPARISONS.get(name, name), args, node.shape, keywords or None)


def read(node: Node, args: Sequence[Term]) -> Term:
    """The term of a node in the forward pass, which the user or the library may have made."""
    reader = library_term_of if is_in_library(node) else term_of
    return reader(node, args)


def library_term_of(node: Node, args: Sequence[Term]) -> Term:
    """The term of a node that the library made. A test for a special point is left out.

    For example, the rule of max counts the largest entries, since there may be a tie. If there is
    no tie at the graph's values, we write the count as 1.
    """
    name = op_name(node)
    usual = USUAL_RESULTS.get(name)
    match name, args:
        case "sum", [Term("=")]:
            usual = 1
    if usual is not None and np.all(node.raw == usual):
        return number(usual, node.shape)
    return term_of(node, args)


# Arithmetic


def _vector_of(column: Term) -> Term | None:
    """The x of a term that is x[:, None]. Any other term gives None."""
    match column.shape:
        case (n, 1):
            vector = reshape(column, (n,))
            if vector.size < column.size:
                return vector
    return None


def _multiply(node: Node, a: Term, b: Term) -> Term:
    """A column times a row is an outer product."""
    match _vector_of(a), b.shape:
        case Term() as x, (1, n) | (n,) if n > 1:
            return terms.bilinear("outer", x, reshape(b, (n,)), node.shape)
    return a * b


def _matmul(node: Node, a: Term, b: Term) -> Term:
    """A vector that was made a column for this product is written as a vector again."""
    if node.ndim == 2:
        if x := _vector_of(b):
            return reshape(terms.bilinear("@", a, x, node.shape[:1]), node.shape)
        if _vector_of(a):
            return _multiply(node, a, b)
    return terms.bilinear("@", a, b, node.shape)


def _log(node: Node, x: Term) -> Term:
    """With a one-hot Y, log Σ(Y P) = Σ(Y log P). Also, log(exp(u)) = u."""
    match terms.picked(x):
        case (labels, Term("softmax") as p) if labels.ndim > 1:
            return terms.total(labels * function("log", p), x.data, x.shape)
    return x.arg if x.op == "exp" else function("log", x)


def _sech_squared(node: Node, x: Term) -> Term:
    """The slope of tanh. The textbook's 1 - tanh(x)² would round to 0 for a large x."""
    (source,) = node.inputs
    if np.all(abs(source.raw) > SATURATED):
        return function("cosh", x) ** -2
    return ONE - function("tanh", x) ** 2


def _exp(node: Node, x: Term) -> Term | None:
    return number(1, x.shape) if _is_zero(x) else None


def _relu(node: Node, a: Term, b: Term) -> Term | None:
    match a, b:
        case (x, Term("number", shape=(), data=0)) | (Term("number", shape=(), data=0), x):
            return function("relu", x)
    return None


def _is_zero(term: Term) -> bool:
    return term == number(0, term.shape)


def _transpose(node: Node, x: Term) -> Term | None:
    axes, unchanged = tuple(node.params["axes"]), tuple(range(node.ndim))
    if axes == unchanged:
        return x
    return x.T if axes == terms.last_two_swapped(unchanged) else None


def _cofactors(node: Node, a: Term) -> Term | None:
    """The slope of det(A) is det(A) A⁻ᵀ, if A has an inverse."""
    (matrix,) = node.inputs
    if node.ndim > 2 or np.linalg.matrix_rank(to_host(matrix.raw)) < len(node.raw):
        return None
    return Term("det", (a,)) * function("inv", a).T


def _convolve(node: Node, a: Term, b: Term) -> Term:
    """Our op takes each vector as a row. If the second is reversed, this is a correlation."""
    name = "convolve"
    match b:
        case Term("index", [forward, Term(data="..., ::-1")]):
            name, b = "correlate", forward
    vectors = [reshape(x, x.shape[1:]) for x in (a, b)]
    return reshape(Term(name, vectors, node.shape[1:], keywords_of(node.params)), node.shape)


# Conditions. In a formula, a condition is 1 where it holds and 0 elsewhere.


def _opposite(condition: Term) -> Term:
    if condition.op in OPPOSITE:
        return Term(OPPOSITE[condition.op], condition.args, condition.shape)
    return ONE - condition


def _where(node: Node, condition: Term, a: Term, b: Term) -> Term | None:
    """Write a choice as a product with its condition, where that is the usual way."""
    if condition.is_number:
        return broadcast(a if condition.data else b, node.shape)
    is_array = condition.fixed is not None and condition.op in ("symbol", "array", "+")  # a label y
    if is_array and not all(all_finite(x.raw) for x in node.inputs):  # 0 × ∞ would be NaN
        return None
    is_mask = any(x.is_number and abs(x.data) >= HUGE for x in (a, b))
    if is_mask or not all_finite(node.raw):
        return None
    if _is_zero(b):
        return broadcast(a * condition, node.shape)
    if _is_zero(a):
        return broadcast(b * _opposite(condition), node.shape)
    if is_array:
        return condition * a + _opposite(condition) * b
    return None


def _and(node: Node, a: Term, b: Term) -> Term | None:
    return a * b if _takes_truths(node) else None


def _not(node: Node, x: Term) -> Term | None:
    return _opposite(x) if _takes_truths(node) else None


def _takes_truths(node: Node) -> bool:
    return all(x.dtype == bool for x in node.inputs)


def _astype(node: Node, x: Term) -> Term | None:
    """A change of type is left out if it changes no value."""
    (source,) = node.inputs
    is_safe = node.dtype.kind == "f" or np.can_cast(source.dtype, node.dtype)
    is_label = is_in_library(node) and np.all(node.raw == source.raw)
    if not (is_safe or is_label):
        return None
    match x:  # labels[:, None] == arange(K) is one-hot, if every label is one of the K classes
        case Term("=", [Term(shape=(*_, 1)) as labels, Term("arange", shape=(classes,))]):
            if x.fixed is not None and x.fixed.any(-1).all():
                return terms.one_hot(reshape(labels, x.shape[:-1]), classes)
    return x


# Indexing


def _getitem(node: Node, x: Term, *arrays: Term) -> Term:
    """x[key], where `arrays` are the arrays in the key."""
    key = node.params["key"]
    if _only_reshapes(key, x, node):
        return reshape(x, node.shape)
    if labels := _one_hot_for(node, key, arrays, x.shape):
        return terms.total(labels * x, [x.ndim - 1], node.shape)
    return Term("index", (x, _index(node, key, arrays)), node.shape)


def _scatter_add(node: Node, key: Key, x: Term, *arrays: Term) -> Term:
    """The rule of indexing: an array of zeros, with x added at the key."""
    if _only_reshapes(key, x, node):
        return reshape(x, node.shape)
    if labels := _one_hot_for(node, key, arrays, node.shape):
        column = (*node.shape[:-1], 1) if x.shape else ()
        return reshape(x, column) * labels
    return Term("scatter_add", (x, _index(node, key, arrays)), node.shape, f"{node.shape}")


def _scatter_parts(node: Node, *args: Term) -> Term:
    parts = zip(node.params["keys"], args, strict=True)
    return terms.add(*(_scatter_add(node, key, x) for key, x in parts))


def _only_reshapes(key: Key, before: Term, after: Node) -> bool:
    """Whether an index keeps every entry in its order, as x[:, None] does."""
    for part in key:
        if part is ARRAY or (getattr(part, "step", None) or 1) < 0:
            return False
    return math.prod(before.shape) == after.size


def _one_hot_for(node: Node, key: Key, arrays: Sequence[Term], shape: Shape) -> Term | None:
    """If an index takes one entry from each row, return the one-hot rows that mark those entries.

    `shape` is that of the array which is indexed.
    """
    if key[:1] == (...,):
        key = key[1:]
    match key, shape:
        case [label], [classes] if type(label) is int:  # p[2]
            return terms.one_hot(number(label % classes), classes)
        case [indexing.ARRAY], [_, _]:  # P[Y == 1]
            (mask,) = arrays
            is_mask = node.inputs[1].dtype == bool and mask.shape == shape
            if is_mask and terms.sums_to_one_along(mask) == (1,):
                return mask
        case ([indexing.ARRAY], [classes]) | ([indexing.ARRAY, indexing.ARRAY], [_, classes]):
            rows = shape[:-1]
            if _has_a_label_for_each_row(node, rows):  # p[y], or P[arange(N), y]
                return terms.one_hot(reshape(arrays[-1], rows), classes)
    return None


def _has_a_label_for_each_row(node: Node, rows: Shape) -> bool:
    """Whether the arrays in an index are the rows' numbers 0, 1, ..., and a label for each row."""
    *numbers, labels = (to_host(x.raw) for x in node.inputs[1:])
    if labels.dtype.kind not in "iu" or np.any(labels < 0):  # a mask, or a place from the end
        return False
    if not numbers:
        return not labels.shape
    each_row = np.arange(labels.size).reshape(labels.shape)
    return labels.shape in (rows, (*rows, 1)) and np.array_equal(numbers[0], each_row)


def _index(node: Node, key: Key, arrays: Sequence[Term]) -> Term:
    """What stands between the square brackets. Its `data` has a {} for each array."""
    template = index_text(key, ["{}"] * len(arrays))
    return Term("at", list(map(_index_array, node.inputs[1:], arrays)), (), template)


def _index_array(node: Node, term: Term) -> Term:
    """In an index, the shape and the type of an array matter. Other formulas may lose them."""
    if node.op and node.dtype == bool and term.op not in (*OPPOSITE, "number"):
        return Term("=", (term, ONE), node.shape)  # a mask must not be read as the places 0 and 1
    return unnamed(node) if term.op in ("number", "array") else term


FORMS: dict[str, Callable[..., Term | None]] = {
    "argument": lambda node, x: x,
    "copy": lambda node, x: x,
    "add": lambda node, a, b: a + b,
    "subtract": lambda node, a, b: a - b,
    "negative": lambda node, x: -x,
    "multiply": _multiply,
    "divide": lambda node, a, b: a / b,
    "reciprocal": lambda node, x: x**-1,
    "power": lambda node, a, b: terms.power(a, b),
    "square": lambda node, x: x**2,
    "sqrt": lambda node, x: x**HALF,
    "hypot": lambda node, a, b: (a**2 + b**2) ** HALF,
    "radial": lambda node, size, x, length: terms.multiply(size, x, length**-1),
    "exp": _exp,
    "log": _log,
    "log1p": lambda node, x: function("log", ONE + x),
    "xlogy": lambda node, a, b: a * function("log", b),
    "sech_squared": _sech_squared,
    "maximum": _relu,
    "where": _where,
    "astype": _astype,
    "logical_and": _and,
    "logical_not": _not,
    "invert": _not,
    "sum": lambda node, x: terms.total(x, node.params["axis"], node.shape),
    "matmul": _matmul,
    "solve": lambda node, a, b: _matmul(node, function("inv", a), b),
    "logabsdet": lambda node, a: function("log", function("abs", Term("det", (a,), node.shape))),
    "cofactors": _cofactors,
    "convolve": _convolve,
    "transpose": _transpose,
    "reshape": lambda node, x: reshape(x, node.shape),
    "broadcast_to": lambda node, x: broadcast(x, node.shape),
    "getitem": _getitem,
    "scatter_add": lambda node, *args: _scatter_add(node, node.params["key"], *args),
    "scatter_parts": _scatter_parts,
}
