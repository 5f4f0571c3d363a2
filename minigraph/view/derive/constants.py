"""Constants as terms: numbers as people write them, and arrays that have no name."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ...core import Node
from ...core.arrays import is_sparse, to_host
from ..algebra import terms
from ..algebra.terms import HALF, E, Term, function, number
from ..scene.scene import op_name

MAX_SQUARE = 10_000  # the largest n for which we recognise √n
MAX_TIMES = 180  # the largest multiple or divisor that we recognise, as in π/180
PI, INFINITY, NAN = (Term("constant", data=name) for name in ("π", "∞", "NaN"))

# A number is recognised if it is a simple multiple of one of these, or of its reciprocal.
IRRATIONAL = {math.pi: PI, math.e: E}
for _value, _term in [(2, number(2)), (10, number(10)), (math.pi, PI), (math.tau, PI + PI)]:
    IRRATIONAL |= {math.log(_value): function("log", _term), math.sqrt(_value): _term**HALF}


def literal(node: Node) -> Term:
    """The term of a constant that has no name. It is written out if there is a short way."""
    if _is_empty_or_sparse(node):
        return unnamed(node)
    entries = to_host(node.raw).ravel()
    first = entries[0]
    if node.size == 1 or np.all(entries == first):
        return terms.broadcast(_scalar(first), node.shape)
    if np.array_equal(entries, np.arange(node.size)):
        return terms.reshape(terms.arange(node.size), node.shape)
    match node.shape:
        case (n, m) if n == m and np.array_equal(entries, np.eye(n).flat):
            return terms.eye(n)
    return unnamed(node)


def _is_empty_or_sparse(node: Node) -> bool:
    return node.size == 0 or is_sparse(node.raw)


def unnamed(node: Node) -> Term:
    """An array that will get a letter later. The time of its birth tells it from other arrays."""
    return Term("array", (), node.shape, node.born, node.raw)


def _scalar(value: Any) -> Term:
    """A NumPy number as people write it: 1/3 and √2, not 0.3333333333333333 and 1.41421356."""
    if math.isnan(value):
        return NAN
    if math.isinf(value):
        return INFINITY if value > 0 else -INFINITY
    if value.dtype.kind != "f":
        return number(int(value))
    decimal = Fraction(str(value))
    simple = decimal.limit_denominator(1000)
    if value.dtype.type(simple) == value:
        return number(simple)
    return _irrational(value, decimal) or number(decimal)


def _irrational(value: Any, decimal: Fraction) -> Term | None:
    """A number as a simple multiple of a root, of π or of a logarithm, if it is one."""
    known = IRRATIONAL
    square = round(max(decimal**2, decimal**-2))  # this is 3 for both √3 and 1/√3
    if 1 < square <= MAX_SQUARE:
        known = {math.sqrt(square): number(square) ** HALF} | IRRATIONAL
    most = MAX_TIMES if value.dtype == float else 1  # a float32 would match a multiple by chance
    tolerance = 2 * np.spacing(abs(value))
    for (size, term), n in itertools.product(known.items(), (1, -1)):
        times = (decimal / Fraction(size) ** n).limit_denominator(most)
        if abs(times) <= most and abs(times * size**n - value) <= tolerance:
            return number(times) * term**n
    return None


def as_data(term: Term, node: Node) -> Term:
    """The same term, with the entries of its node. They may show later that it is one-hot."""
    if node.shape and not term.is_number:
        return replace(term, fixed=node.raw)
    return term


def in_terms_of(node: Node, others: Iterable[Term]) -> Term | None:
    """Write an array as Xᵀ, y, 1 - y, -y or y - 1, where X or y is one of the `others`.

    NumPy works out such arrays before the graph sees them, so we can only compare the entries.
    """
    if _is_empty_or_sparse(node):
        return None
    for other in others:
        if other.fixed is None or is_sparse(other.fixed) or other.fixed.size != node.size:
            continue
        own, x = to_host(node.raw), to_host(other.fixed)
        if x.shape != own.shape and x.ndim == 2 and np.array_equal(x.T, own):
            return other.T
        x = x.reshape(own.shape).astype(own.dtype if own.dtype.kind == "f" else float, copy=False)
        for sign, shift in ((1, 0), (-1, 1), (-1, 0), (1, -1)):
            if np.array_equal(sign * x + shift, own):
                term = number(shift) + number(sign) * terms.reshape(other, own.shape)
                return as_data(term, node)
    return None


def new_array(node: Node, user: Node) -> Term:
    """The term of an array that is related to no other. `user` is a node that takes it as input.

    In -y * log(p), the graph only gets the array -y. We write that as minus an array, so that the
    target y is the one that gets a letter.
    """
    meets_log = "log" in map(op_name, user.inputs)
    if meets_log and not is_sparse(node.raw) and np.all(node.raw <= 0):
        return -replace(unnamed(node), fixed=0 - node.raw)  # a plain minus would turn 0 into -0
    term = literal(node)
    return term if terms.is_eye(term) else unnamed(node)
