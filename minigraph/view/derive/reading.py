"""A node as a term."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core import Kind, Node
from ...core.arrays import to_host
from ...ops import BUILT_IN
from ...ops.indexing import ARRAY, Key, index_text
from ..scene.symbols import INFIX
from . import terms
from .composites import Algorithm, is_in_library, is_packed
from .constants import literal, unnamed
from .terms import HALF, ONE, OPPOSITE, Term, add, function, multiply, negative, number, power

SATURATED = 15  # from here on, 1 - tanh² has lost most of its digits

RELATIONS = {name: INFIX[name][0] for name in INFIX if INFIX[name][0] in OPPOSITE}
# What a guard finds at all but special points, such as a tie or an inf.
USUALLY = {"equal": 0, "isinf": 0, "isnan": 0, "not_equal": 1, "isfinite": 1}


def term_of(node: Node, args: Sequence[Term], in_library: bool = False) -> Term:
    """A node, given the terms of its inputs. The library's own guards go, unless they act here."""
    if (op := node.op) is None:
        return literal(node)
    if isinstance(op, Algorithm):
        return Term("custom", tuple(args), node.shape, (op.name, "…", node.born))
    if op.kind is Kind.CUSTOM or is_packed(node):  # not the NumPy function of that name
        name = ("packed_" if is_packed(node) else "custom_") * (op.name in BUILT_IN) + op.name
        return Term("custom", tuple(args), node.shape, (name, keywords_of(node.params), node.born))
    usual = 1 if op.name == "sum" and args[0].op == "=" else USUALLY.get(op.name)  # one is largest
    if in_library and usual is not None and (node.raw == usual).all():
        return number(usual, node.shape)
    if op.name in RELATIONS:
        return Term(RELATIONS[op.name], tuple(args), node.shape)
    is_arithmetic = node.dtype != bool or op.name not in ("add", "sum", "matmul")
    if op.name in _FORMS and is_arithmetic and (known := _FORMS[op.name](node, *args)):
        return known
    name = op.name.replace("bitwise", "logical") if node.dtype == bool else op.name
    keywords = "" if op.kind is Kind.REDUCTION and not node.shape else keywords_of(node.params)
    return Term(name, tuple(args), node.shape, keywords or None)


def keywords_of(params: Mapping[str, Any]) -> str:
    """An op's keywords, as a call has them."""
    words = []
    for key, value in params.items():
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        value = value[0] if key == "axis" and np.shape(value) == (1,) else value
        if key != "edges" and (key != "keepdims" or value):
            words.append(f"{key}={value if isinstance(value, np.dtype) else repr(value)}")
    return ", ".join(words)


def _opposite(condition: Term) -> Term:
    if condition.op in OPPOSITE:
        return Term(OPPOSITE[condition.op], condition.args, condition.shape)
    return add(ONE, negative(condition))


def _column(term: Term) -> Term | None:
    """The vector that a term is, if that was made a column."""
    vector = terms.reshape(term, term.shape[:1]) if term.shape[1:] == (1,) else term
    return vector if vector.size < term.size else None


def _times(node: Node, a: Term, b: Term) -> Term:
    if (x := _column(a)) and b.shape in ((1, n := node.shape[-1]), (n,)) and n > 1:
        return terms.bilinear("outer", x, terms.reshape(b, (n,)), node.shape)
    return multiply(a, b)


def _matmul(node: Node, a: Term, b: Term) -> Term:
    if node.ndim == 2 and (x := _column(b)):
        return terms.reshape(terms.bilinear("@", a, x, node.shape[:1]), node.shape)
    is_outer = node.ndim == 2 and _column(a)
    return _times(node, a, b) if is_outer else terms.bilinear("@", a, b, node.shape)


def _where(node: Node, condition: Term, a: Term, b: Term) -> Term | None:
    if condition.op == "number":
        return multiply(a if condition.data else b, number(1, node.shape))
    if terms.is_number(a, 0) or terms.is_number(b, 0):
        mask, x = (condition, a) if terms.is_number(b, 0) else (_opposite(condition), b)
        return multiply(x, mask, number(1, node.shape))
    if condition.fixed is not None and condition.op in ("symbol", "array", "+"):  # such as a label
        return add(multiply(condition, a), multiply(_opposite(condition), b))
    return None


def _log(node: Node, x: Term) -> Term:
    if (pick := terms.picked(x)) and pick[1].op == "softmax" and len(pick[0].shape) > 1:
        # log Σ(Y P) = Σ(Y log P)
        return terms.total(multiply(pick[0], function("log", pick[1])), x.data, x.shape)
    return x.args[0] if x.op == "exp" else function("log", x)


def _sech_squared(node: Node, x: Term) -> Term:
    if (abs(node.inputs[0].raw) > SATURATED).all():
        return power(function("cosh", x), -2)
    return add(ONE, negative(power(function("tanh", x), 2)))


def _transpose(node: Node, x: Term) -> Term | None:
    axes, same = tuple(node.params["axes"]), tuple(range(node.ndim))
    is_last_two = axes == (*same[:-2], *same[:-3:-1])
    return x if axes == same else terms.transpose(x) if is_last_two else None


def _equal_to_each_class(x: Term) -> Term | None:
    """`labels[:, None] == arange(K)` is one-hot, if every label is a class."""
    is_test = x.op == "=" and x.args[1].op == "arange" and x.args[0].shape[-1:] == (1,)
    if is_test and x.fixed is not None and x.fixed.any(-1).all():
        return terms.one_hot(terms.reshape(x.args[0], x.shape[:-1]), x.shape[-1])
    return None


def _labels(node: Node, key: Key, arrays: Sequence[Term], shape: terms.Shape) -> Term | None:
    """The one-hot rows for an index that takes one entry from each row: P[arange(N), y], p[y]."""
    key = key[1:] if key[:1] == (...,) else key
    if len(shape) == 1 and len(key) == 1 and type(key[0]) is int:
        return terms.one_hot(number(key[0] % shape[0]), shape[0])
    if key == (ARRAY,) and len(shape) == 2 and arrays[0].shape == shape:  # P[Y == 1]
        is_one_hot = node.inputs[1].dtype == bool and terms.sums_to_one_along(arrays[0]) == (1,)
        return arrays[0] if is_one_hot else None
    if len(shape) not in (1, 2) or key != (ARRAY,) * len(shape):
        return None
    *rows, labels = (to_host(x.raw) for x in node.inputs[1:])
    is_each = [x.shape == labels.shape and (x.ravel() == np.arange(x.size)).all() for x in rows]
    is_class = labels.dtype.kind in "iu" and (labels >= 0).all()  # no mask, and none from the end
    if all(is_each) and is_class and labels.shape in (shape[:-1], (*shape[:-1], 1) * len(rows)):
        return terms.one_hot(terms.reshape(arrays[-1], shape[:-1]), shape[-1])
    return None


def _at(node: Node, key: Key, arrays: Sequence[Term]) -> Term:
    """An index. Its arrays keep their shape and type, which a number in a formula need not."""

    def kept(x: Node, term: Term) -> Term:
        if x.op and x.dtype == bool and term.op not in (*OPPOSITE, "number"):
            return Term("=", (term, ONE), x.shape)
        return unnamed(x) if term.op in ("number", "array") else term

    template = index_text(key, ["{}"] * len(arrays))
    return Term("at", tuple(map(kept, node.inputs[1:], arrays)), (), template)


def _keeps_entries(key: Key, before: terms.Shape, after: terms.Shape) -> bool:
    """Whether an index only adds or drops axes of length 1."""
    is_forward = all(x is not ARRAY and (getattr(x, "step", 1) or 1) > 0 for x in key)
    return is_forward and math.prod(before) == math.prod(after)


def _getitem(node: Node, x: Term, *arrays: Term) -> Term:
    key = node.params["key"]
    if _keeps_entries(key, x.shape, node.shape):
        return terms.reshape(x, node.shape)
    if hot := _labels(node, key, arrays, x.shape):
        return terms.total(multiply(hot, x), [len(x.shape) - 1], node.shape)
    return Term("index", (x, _at(node, key, arrays)), node.shape)


def _scatter_add(node: Node, key: Key, x: Term, *arrays: Term) -> Term:
    if _keeps_entries(key, x.shape, node.shape):
        return terms.reshape(x, node.shape)
    if hot := _labels(node, key, arrays, node.shape):
        return multiply(terms.reshape(x, (*node.shape[:-1], 1) if x.shape else ()), hot)
    return Term("scatter_add", (x, _at(node, key, arrays)), node.shape, f"{node.shape}")


def _astype(node: Node, x: Term) -> Term | None:
    loses_nothing = node.dtype.kind == "f" or np.can_cast(node.inputs[0].dtype, node.dtype)
    is_label = is_in_library(node) and (node.raw == node.inputs[0].raw).all()
    return (_equal_to_each_class(x) or x) if loses_nothing or is_label else None


def _of_truths(form: Callable[..., Term]) -> Callable[..., Term | None]:
    return lambda node, *args: form(*args) if all(x.dtype == bool for x in node.inputs) else None


def _cofactors(node: Node, a: Term) -> Term | None:
    """det(A) A⁻ᵀ, where there is an inverse."""
    if node.ndim > 2 or np.linalg.matrix_rank(to_host(node.inputs[0].raw)) < len(node.raw):
        return None
    return multiply(Term("det", (a,)), terms.transpose(function("inv", a)))


def _convolve(node: Node, a: Term, b: Term) -> Term:
    """The op takes each vector as a row. With one of them reversed, it is a correlation."""
    is_reversed = b.op == "index" and b.args[1].data == "..., ::-1"
    vectors = (terms.reshape(x, x.shape[1:]) for x in (a, b.args[0] if is_reversed else b))
    name, mode = "correlate" if is_reversed else "convolve", keywords_of(node.params)
    return terms.reshape(Term(name, tuple(vectors), node.shape[1:], mode), node.shape)


def _relu(node: Node, a: Term, b: Term) -> Term | None:
    return function("relu", b if a == number(0) else a) if number(0) in (a, b) else None


# The ops that have a notation of their own. Any other is written as a call.
_FORMS: dict[str, Callable[..., Term | None]] = {
    **dict.fromkeys(["argument", "copy"], lambda node, x: x),
    "add": lambda node, a, b: add(a, b),
    "subtract": lambda node, a, b: add(a, negative(b)),
    "negative": lambda node, x: negative(x),
    "multiply": _times,
    "divide": lambda node, a, b: multiply(a, power(b, -1)),
    "reciprocal": lambda node, x: power(x, -1),
    "power": lambda node, a, b: power(a, b),
    "square": lambda node, x: power(x, 2),
    "sqrt": lambda node, x: power(x, HALF),
    "hypot": lambda node, a, b: power(add(power(a, 2), power(b, 2)), HALF),
    "radial": lambda node, size, x, length: multiply(size, x, power(length, -1)),
    "exp": lambda node, x: number(1, x.shape) if terms.is_number(x, 0) else None,
    "log": _log,
    "log1p": lambda node, x: function("log", add(ONE, x)),
    "xlogy": lambda node, a, b: multiply(a, function("log", b)),
    "sech_squared": _sech_squared,
    "maximum": _relu,
    "where": _where,
    "astype": _astype,
    **dict.fromkeys(["bitwise_and", "logical_and"], _of_truths(multiply)),
    **dict.fromkeys(["invert", "logical_not"], _of_truths(_opposite)),
    "sum": lambda node, x: terms.total(x, node.params["axis"], node.shape),
    "matmul": _matmul,
    "solve": lambda node, a, b: _matmul(node, function("inv", a), b),
    "logabsdet": lambda node, a: function("log", function("abs", Term("det", (a,), node.shape))),
    "cofactors": _cofactors,
    "convolve": _convolve,
    "transpose": _transpose,
    "reshape": lambda node, x: terms.reshape(x, node.shape),
    "broadcast_to": lambda node, x: multiply(x, number(1, node.shape)),
    "getitem": _getitem,
    "scatter_add": lambda node, *args: _scatter_add(node, node.params["key"], *args),
    "scatter_parts": lambda node, *args: add(
        *(_scatter_add(node, *part) for part in zip(node.params["keys"], args, strict=True))
    ),
}
