"""Constants as terms: numbers as people write them, and arrays that have no name."""

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ...core import Node
from ...core.arrays import is_sparse, to_host
from . import terms
from .terms import HALF, ONE, Term, add, function, multiply, negative, number, power

PI = Term("constant", data="π")
TAU = multiply(number(2), PI)
# fmt: off
IRRATIONAL = {
    math.pi: PI, math.sqrt(math.pi): power(PI, HALF), math.sqrt(math.tau): power(TAU, HALF),
    math.e: function("exp", ONE), math.sqrt(2): power(number(2), HALF),
    math.log(2): function("log", number(2)), math.log(10): function("log", number(10)),
    math.log(math.tau): function("log", TAU),
}
# fmt: on
MULTIPLES = {
    f"{times * x**n:.13e}": multiply(number(times), power(term, n))
    for x, term in IRRATIONAL.items()
    for n in (1, -1)
    for times in (2, HALF, 180, Fraction(1, 180), 1)
}


def literal(node: Node) -> Term:
    """A constant without a name, written out if that is short."""
    if not node.shape:
        return _scalar(to_host(node.raw)[()])
    if node.size == 0 or is_sparse(node.raw):
        return unnamed(node)
    entries = to_host(node.raw)
    if (entries == entries.flat[0]).all():
        return multiply(_scalar(entries.flat[0]), number(1, node.shape))
    if node.ndim == 2 and np.array_equal(entries, np.eye(len(entries))):
        return terms.eye(len(entries))
    if np.array_equal(entries.ravel(), np.arange(node.size)):
        return terms.reshape(Term("arange", (number(node.size),), (node.size,)), node.shape)
    return unnamed(node)


def unnamed(node: Node) -> Term:
    """An array that is still to be given a name."""
    return Term("array", (), node.shape, node.born, node.raw)


def _scalar(value: Any) -> Term:
    if not math.isfinite(value):
        word = Term("constant", data="NaN" if math.isnan(value) else "∞")
        return negative(word) if value < 0 else word
    if known := MULTIPLES.get(f"{abs(value):.13e}"):
        return known if value > 0 else negative(known)
    decimal = Fraction(str(value) if value.dtype.kind == "f" else int(value))
    simple = decimal.limit_denominator(1000)  # 1/3, and not 0.3333333333333333
    return number(simple if value.dtype.type(simple) == value else decimal)


def as_data(term: Term, node: Node) -> Term:
    """A term that remembers its entries, from which it may be known to be one-hot."""
    return replace(term, fixed=node.raw) if node.shape and term.op != "number" else term


def in_terms_of(node: Node, others: Iterable[Term]) -> Term | None:
    """NumPy works out 1 - y, -y and X.T before the graph sees them, so compare the entries."""
    for other in () if is_sparse(node.raw) else others:
        if other.fixed is None or is_sparse(other.fixed) or other.fixed.size != node.size:
            continue
        own, x = to_host(node.raw), to_host(other.fixed)
        if x.shape != own.shape and x.ndim == 2 and np.array_equal(x.T, own):
            return terms.transpose(other)
        x = x.reshape(own.shape).astype(own.dtype if own.dtype.kind == "f" else float)
        for sign, shift in ((1, 0), (-1, 1), (-1, 0), (1, -1)):
            if np.array_equal(sign * x + shift, own):
                same = multiply(number(sign), terms.reshape(other, own.shape))
                return as_data(add(number(shift), same), node)
    return None


def unsigned(node: Node, user: Node) -> Term:
    """An unnamed array. In -y * log(p), the one that the graph gets is minus the target."""
    weighs_log = any(x.op and x.op.name == "log" for x in user.inputs)
    if weighs_log and not is_sparse(node.raw) and (node.raw <= 0).all():
        return negative(replace(unnamed(node), fixed=0 - node.raw))
    return unnamed(node)
