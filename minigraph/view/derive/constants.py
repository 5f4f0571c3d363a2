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
from . import terms
from .terms import HALF, ONE, Term, add, function, multiply, negative, number, power

MAX_SQUARE, MAX_TIMES = 10_000, 180  # the 3 of √3, and the 180 of π/180
PI = Term("constant", data="π")
# A number is recognised as a simple multiple of one of these, or of its reciprocal.
IRRATIONAL = {math.pi: PI, math.e: function("exp", ONE)}
for _size, _term in {2: number(2), 10: number(10), math.pi: PI, math.tau: add(PI, PI)}.items():
    IRRATIONAL |= {math.log(_size): function("log", _term), math.sqrt(_size): power(_term, HALF)}


def literal(node: Node) -> Term:
    """A constant without a name, written out if that is short."""
    if node.size == 0 or is_sparse(node.raw):
        return unnamed(node)
    entries = to_host(node.raw)
    if node.size == 1 or (entries == entries.flat[0]).all():
        return multiply(_scalar(entries.flat[0]), number(1, node.shape))
    if node.shape == node.shape[:1] * 2 and np.array_equal(entries, np.eye(len(entries))):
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
    decimal = Fraction(str(value) if value.dtype.kind == "f" else int(value))
    if value.dtype.type(simple := decimal.limit_denominator(1000)) == value:
        return number(simple)  # 1/3, and not 0.3333333333333333
    square = round(max(abs(decimal), 1 / abs(decimal)) ** 2)  # of √3 and of 1/√3
    roots = {math.sqrt(square): power(number(square), HALF)} if 1 < square <= MAX_SQUARE else {}
    most = MAX_TIMES if value.dtype == float else 1  # fewer digits would match by chance
    for (size, term), n in itertools.product((roots | IRRATIONAL).items(), (1, -1)):
        times = (decimal / Fraction(size) ** n).limit_denominator(most)
        if abs(times) <= most and abs(times * size**n - value) <= 2 * abs(np.spacing(value)):
            return multiply(number(times), power(term, n))
    return number(decimal)


def as_data(term: Term, node: Node) -> Term:
    """A term that remembers its entries, from which it may be known to be one-hot."""
    return replace(term, fixed=node.raw) if node.shape and term.op != "number" else term


def in_terms_of(node: Node, others: Iterable[Term]) -> Term | None:
    """NumPy works out 1 - y, -y and X.T before the graph sees them, so compare the entries."""
    alike = (x for x in others if x.fixed is not None and x.fixed.size == node.size)
    for other in (x for x in alike if not (is_sparse(x.fixed) or is_sparse(node.raw))):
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
    return term if terms.is_eye(term := literal(node)) else unnamed(node)
