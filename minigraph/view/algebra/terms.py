"""Formulas as trees, and the little algebra that makes a gradient readable.

Build a term with the operators `+ - * / **`, or with the functions of this module. They tidy the
result at once: x + x becomes 2 x, x × x becomes x², and scalars move to the front. They also
recognise a sigmoid, a softmax, a norm and a trace. As in NumPy, sums and products work entry by
entry, and broadcast their operands.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ...ops.kernels import with_axes_kept

Shape: TypeAlias = tuple[int, ...]
Rational: TypeAlias = "Fraction | int"  # whole numbers stay ints, which are many times faster
Powers: TypeAlias = "dict[Term, Rational]"  # x² / y has the powers {x: 2, y: -1}
Identities: TypeAlias = "Iterator[tuple[Powers, Term]]"  # some factors, and what they are equal to

OPPOSITE = {"<": "≥", "≤": ">", ">": "≤", "≥": "<", "=": "≠", "≠": "="}  # has every comparison
MAX_DIGITS = 40  # 2³ is worked out as 8, but 2²⁰⁰ stays a power


@dataclass(eq=False)
class Term:
    """A formula: `op`, applied to `args`. For example, `Term("exp", [x], x.shape)` is exp(x).

    Two terms are equal if they are built in the same way. For + and *, the order of the operands
    does not matter. A term is never changed after it is made.

    Attributes:
        data: The value of a number, the name of a symbol, the axes of a Σ, or a call's keywords.
        fixed: The term's entries, if they depend on no variable.
        centred: For a symbol, each tuple of axes along which its entries are known to sum to 0.
        size: About how many symbols it takes to write the term.
    """

    op: str
    args: Sequence[Term] = ()
    shape: Shape = ()
    data: Any = None
    fixed: Any = None
    centred: Sequence[Shape] = ()

    def __post_init__(self) -> None:
        self.args, self.ndim = tuple(self.args), len(self.shape)
        self.is_number = self.op == "number"
        self.simplest: Term | None = None  # `simplified` keeps its result here
        unwritten = (1, -1) if self.op in ("*", "^") else ()  # nobody writes the -1 of -x or 1/x
        self.size: int = sum([arg.size for arg in self.args if arg.data not in unwritten])
        if self.op not in ("+", "*", "^", "@", "T"):
            self.size += 1
        args = frozenset(self.args) if self.op in ("+", "*") else self.args
        self._hash = hash((self.op, args, self.shape, self.data))
        # The hash comes first, since it is the quickest part to compare.
        self._key = self._hash, self.op, args, self.shape, self.data

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self._key == other._key

    def __add__(self, other: Term) -> Term:
        return add(self, other)

    def __sub__(self, other: Term) -> Term:
        return add(self, -other)

    def __neg__(self) -> Term:
        return product(-self.coefficient, self.powers, self.shape)

    def __mul__(self, other: Term) -> Term:
        return multiply(self, other)

    def __truediv__(self, other: Term) -> Term:
        return multiply(self, other**-1)

    def __pow__(self, exponent: Rational) -> Term:
        return power(self, number(exponent))

    @property
    def T(self) -> Term:
        """The transpose."""
        return transpose(self)

    @property
    def arg(self) -> Term:
        """The first operand, such as the x of exp(x) or of x²."""
        return self.args[0]

    @property
    def exponent(self) -> Term:
        """The exponent of a power, such as the 2 of x²."""
        return self.args[1]

    @property
    def is_tensor(self) -> bool:
        """Whether the term has an axis whose length is not 1. Otherwise it acts as a scalar."""
        return math.prod(self.shape) != 1

    @property
    def factors(self) -> Sequence[Term]:
        """The term as a list of factors. A term that is not a product has one factor, itself."""
        return self.args if self.op == "*" else (self,)

    @property
    def coefficient(self) -> Rational:
        """The number in front: 3 for 3 x²/y, and 1 for x."""
        return _coefficient_of(self.factors)

    @property
    def powers(self) -> Powers:
        """Each factor that is not a number, with its exponent: {x: 2, y: -1} for 3 x²/y."""
        return _powers_of(self.factors)

    @property
    def summands(self) -> Sequence[Term]:
        """The term as a list of summands. Those of -(x + y) are -x and -y."""
        match self.op, self.args:
            case "+", parts:
                return parts
            case "*", [Term("number", shape=(), data=-1), Term("+", parts)]:
                return [-part for part in parts]
        return (self,)

    @property
    def parts(self) -> list[Term]:
        """The term itself, and each distinct term inside it."""
        return subterms([self])

    @property
    def ops(self) -> set[str]:
        """Every op that occurs anywhere in the term."""
        return {part.op for part in self.parts}


def subterms(terms: Iterable[Term]) -> list[Term]:
    """Some terms and every term inside them. Each is listed once, and outer ones come first."""
    found = list(dict.fromkeys(terms))
    seen = set(found)
    for term in found:  # the list grows as we go
        for arg in term.args:
            if arg not in seen:
                seen.add(arg)
                found.append(arg)
    return found


# The simplest terms


@functools.lru_cache(maxsize=64)
def number(value: Rational, shape: Shape = ()) -> Term:
    """A number, or an array that is filled with that number."""
    return Term("number", (), shape, value.numerator if value.denominator == 1 else value)


def symbol(name: str, shape: Shape = ()) -> Term:
    """A name, such as w."""
    return Term("symbol", (), shape, name)


def function(name: str, x: Term) -> Term:
    """A function whose result has the shape of its operand, such as exp(x)."""
    return Term(name, (x,), x.shape)


HALF = Fraction(1, 2)
ONE = number(1)
E = function("exp", ONE)


def count(*lengths: int) -> Term:
    """The number of entries along axes of these lengths. Each length gets a letter, such as N."""
    return multiply(*(Term("count", data=n) for n in lengths if n != 1))


def arange(n: int) -> Term:
    """The vector 0, 1, ..., n - 1."""
    return Term("arange", (number(n),), (n,))


def one_hot(labels: Term, classes: int) -> Term:
    """A matrix with a row for each label. The row has 1 in the label's column, and 0 elsewhere."""
    return Term("one_hot", (labels, number(classes)), (*labels.shape, classes), (labels.ndim,))


def eye(n: int) -> Term:
    """The identity matrix. It is the one-hot matrix of the labels 0, 1, ..., n - 1."""
    return one_hot(arange(n), n)


def is_eye(term: Term) -> bool:
    """Whether a term is an identity matrix."""
    match term:
        case Term("one_hot", shape=(n, _)):
            return term == eye(n)
    return False


# Shapes

_broadcast_shapes = functools.lru_cache(np.broadcast_shapes)  # it is slow, and few shapes occur


def broadcast(term: Term, shape: Shape) -> Term:
    """A term whose entries are repeated until they fill `shape`."""
    return term * number(1, shape)


def lengths_along(term: Term, axes: Shape) -> Shape:
    """The lengths of some of a term's axes."""
    return tuple(term.shape[axis] for axis in axes)


def last_two_swapped(shape: Shape) -> Shape:
    """A shape, or a list of axes, after a transpose: (2, 3, 4) becomes (2, 4, 3)."""
    return (*shape[:-2], *shape[:-3:-1])


def _common_shape(terms: Iterable[Term]) -> Shape:
    """The shape to which some terms broadcast."""
    return _broadcast_shapes(*(term.shape for term in terms))


def _unpadded(term: Term, shape: Shape) -> Term:
    """Turn x[None] into x, where broadcasting to `shape` adds that first axis anyway."""
    match term.shape:
        case (1, *rest) if shape[0] != 1:
            short = reshape(term, tuple(rest))
            if short.size <= term.size:
                return _unpadded(short, shape)
    return term


def _is_constant_along(term: Term, axes: Shape, shape: Shape) -> bool:
    """Whether a term only repeats its entries along `axes`, when it is broadcast to `shape`."""
    padded = (1,) * (len(shape) - term.ndim) + term.shape
    return all(padded[axis] == 1 for axis in axes)


# Products


def _coefficient_of(factors: Iterable[Term]) -> Rational:
    """The product of those factors that are numbers."""
    numbers: list[Rational] = [factor.data for factor in factors if factor.is_number]
    return math.prod(numbers)


def _powers_of(factors: Iterable[Term]) -> Powers:
    """The base and the exponent of each other factor. If a base occurs twice, its exponents add."""
    powers: Powers = {}
    for factor in factors:
        if factor.is_number:
            continue
        base, n = factor, 1
        if factor.op == "^" and factor.exponent.is_number:
            base, n = factor.arg, factor.exponent.data
        powers[base] = powers.get(base, 0) + n
    return powers


def product(coefficient: Rational, powers: Powers, shape: Shape = ()) -> Term:
    """The term that has this coefficient and these powers. A power of 0 is left out.

    If the powers do not fill `shape`, the coefficient becomes an array of that shape.
    """
    if coefficient == 0:
        return number(0, shape)
    factors = [x if n == 1 else Term("^", (x, number(n)), x.shape) for x, n in powers.items() if n]
    own_shape = _common_shape(factors)
    if shape not in ((), own_shape):
        factors = [number(coefficient, shape), *factors]
    elif coefficient != 1 or not factors:
        factors = [number(coefficient), *factors]
    match factors:
        case [only]:
            return only
    return Term("*", factors, shape or own_shape)


def other_factors(term: Term, bases: Iterable[Term]) -> Term:
    """What is left of a product without its coefficient and some bases. It keeps its shape."""
    return product(1, term.powers | dict.fromkeys(bases, 0), term.shape)


def multiply(*terms: Term) -> Term:
    """The product of some terms, entry by entry."""
    shape = _common_shape(terms)
    factors = [factor for term in terms for factor in _unpadded(term, shape).factors]
    coefficient, powers = _coefficient_of(factors), _powers_of(factors)
    for used, result in _identities(powers):
        rest = {base: n - used.get(base, 0) for base, n in powers.items()}
        return product(coefficient, rest, shape) * result  # this looks for the next identity
    return product(coefficient, powers, shape)


def _identities(powers: Powers) -> Identities:
    """Find factors that make a sigmoid or a softmax together."""
    for base, n in powers.items():
        match base.op:
            case "+" if n < 0:  # 1/(1 + exp(u)) = σ(-u)
                rest = base - ONE
                if rest.op == "exp":
                    yield {base: n}, sigmoid(-rest.arg) ** -n
            case "exp" if n >= 1:  # exp(u) σ(-u) = σ(u)
                mirrored = sigmoid(-base.arg)
                if powers.get(mirrored, 0) >= 1:
                    yield {base: 1, mirrored: 1}, sigmoid(base.arg)
            case "Σ" if n <= -1 and _is_constant_along(base, base.data, base.arg.shape):
                yield from _softmax_identities(powers, base, n)


def _softmax_identities(powers: Powers, divisor: Term, exponent: Rational) -> Identities:
    """Find the factors that make a softmax together with a Σ by which the product is divided."""
    summed = divisor.arg
    match picked(divisor):
        case (labels, Term("softmax") as p) if powers.get(labels, 0) > 0:  # Y/Σ(Y P) = Y/P
            yield {divisor: exponent}, p**exponent
    if summed.op != "exp":
        return
    for x in (x for x, n in powers.items() if n >= 1):
        if x == summed:  # exp(u)/Σ exp(u) = softmax(u)
            yield {x: 1, divisor: -1}, softmax(summed.arg, divisor.data)
        elif (x.op, x.shape, x.data) == ("Σ", divisor.shape, divisor.data):  # the same kind of Σ
            is_weighted = x.arg.shape == summed.shape and x.arg.powers.get(summed) == 1
            if is_weighted:  # Σ(G exp(u))/Σ exp(u) = Σ(G softmax(u))
                yield {x: 1, divisor: -1}, total(x.arg / divisor, x.data, x.shape)


def sigmoid(x: Term) -> Term:
    """σ(x). We write σ(-x) as 1 - σ(x), so that the two can cancel."""
    if x.coefficient < 0:
        return ONE - sigmoid(-x)
    return function("sigmoid", x)


def softmax(x: Term, axes: Shape) -> Term:
    """The softmax of x. A shift does not change it, so softmax(z - max(z)) becomes softmax(z)."""
    unshifted = add(*(part for part in x.summands if not _is_constant_along(part, axes, x.shape)))
    scores = unshifted if unshifted.shape == x.shape else x
    return Term("softmax", (scores,), x.shape, axes)


def power(base: Term, exponent: Term) -> Term:
    """`base` raised to `exponent`, entry by entry."""
    shape = _common_shape([base, exponent])
    if base == E:
        return function("exp", exponent)
    if base.is_number and base.shape:  # an array that is filled with one number
        return broadcast(power(number(base.data), exponent), shape)
    if exponent.is_number:
        n: Rational = exponent.data
        if exponent.shape:
            return broadcast(base**n, shape)
        if n.denominator == 1 and _can_be_raised(base.coefficient, n.numerator):
            # (2 x y)² = 4 x² y². Only a whole exponent can go inside, since √(x²) is not x.
            powers = {factor: own * n for factor, own in base.powers.items()}
            return multiply(product(Fraction(base.coefficient) ** n.numerator, powers, shape))
        if n.denominator == 2 and (vector := _squared_vector(base)):  # √Σ(x²) = ‖x‖
            return Term("norm", (vector,)) ** n.numerator
    return Term("^", (base, exponent), shape)


def _can_be_raised(value: Rational, n: int) -> bool:
    """Whether the n-th power of a number exists, and is short enough to write."""
    if value == 0:
        return n > 0
    digits = math.log10(max(abs(value.numerator), value.denominator))
    return abs(n) * digits < MAX_DIGITS


def _squared_vector(term: Term) -> Term | None:
    """The x of a term that is Σ(x²) or xᵀx. Any other term gives None."""
    match term:
        case Term("Σ", [squares], shape=()) if set(squares.powers.values()) == {2}:
            return product(1, dict.fromkeys(squares.powers, 1), squares.shape)
        case Term("@", [x, y], shape=()) if x == y:
            return x
    return None


# Sums


def add(*terms: Term) -> Term:
    """The sum of some terms, entry by entry. We write -x - y as -(x + y)."""
    shape = _common_shape(terms)
    coefficients = _like_terms(_unpadded(x, shape) for term in terms for x in term.summands)
    sign = 1 if max(coefficients.values(), default=0) > 0 else -1
    parts = [product(sign * times, x.powers) for x, times in coefficients.items() if times]
    match parts:
        case []:
            return number(0, shape)
        case [only]:
            unsigned = only
        case _:
            unsigned = Term("+", parts, _common_shape(parts))
    return multiply(number(sign, shape), unsigned)


def _like_terms(summands: Iterable[Term]) -> dict[Term, Rational]:
    """Collect the summands that differ only by a number: 2 x + y - x/2 gives {x: 3/2, y: 1}."""
    coefficients: dict[Term, Rational] = {}
    for summand in summands:
        x = product(1, summand.powers)
        coefficients[x] = coefficients.get(x, 0) + summand.coefficient
    if ONE in coefficients:  # a count is a number too: with K = 3, 0.9 + K/30 is 1
        for x in [x for x in coefficients if x.op == "count"]:
            coefficients[ONE] += coefficients.pop(x) * x.data
    return coefficients


def total(term: Term, axes: Iterable[int], shape: Shape) -> Term:
    """Σ, the sum of a term's entries along some axes. The result has the given shape."""
    full, powers = term.shape, term.powers
    axes = tuple(axis for axis in axes if full[axis] != 1)
    if not axes:
        return reshape(term, shape)
    if rest := _without_probabilities(term, axes):
        return total(rest, axes, shape)
    constant = [base for base in powers if _is_constant_along(base, axes, full)]
    if axes in other_factors(term, constant).centred:
        return number(0, shape)
    # A constant factor moves in front of the Σ, if its axes still line up with those of the result.
    # Broadcasting lines up the last axes, so it may have only those behind the axes that are lost.
    lined_up = term.ndim if len(shape) == term.ndim else term.ndim - 1 - max(axes)
    outside = {base: powers[base] for base in constant if base.ndim <= lined_up}
    inside = other_factors(term, outside)
    return product(term.coefficient, outside, shape) * _plain_total(inside, axes, shape)


def _without_probabilities(term: Term, axes: Shape) -> Term | None:
    """Probabilities add up to 1, so Σ(c P) is c. Return that c, or None if there is no such P."""
    for base, n in term.powers.items():
        if n != 1 or base.shape != term.shape:
            continue
        classes = sums_to_one_along(base)
        if classes and set(classes).issubset(axes):
            rest = product(term.coefficient, term.powers | {base: 0})
            if _is_constant_along(rest, classes, term.shape):
                return broadcast(rest, with_axes_kept(term.shape, classes))
    return None


def _plain_total(term: Term, axes: Shape, shape: Shape) -> Term:
    """The Σ of a term that has no factor left to move in front."""
    match term, shape:
        case Term("Σ", [x]), ():  # a sum of sums is the sum of all entries
            return total(x, range(x.ndim), ())
        case Term("number"), _:  # a sum of ones counts them
            return count(*lengths_along(term, axes))
        case Term(shape=(n, m)), () if n == m and term.powers.get(eye(n)) == 1:  # Σ(I A) = tr(A)
            return Term("tr", (term / eye(n),))
    return Term("Σ", (term,), shape, axes)


def sums_to_one_along(term: Term) -> Shape:
    """The axes along which a term holds probabilities. There are none if it holds anything else."""
    entries = term.fixed
    match term.op:
        case "softmax" | "one_hot":
            return tuple(term.data)
        case "+":  # the entries of 1 - y may sum to 1, but only by chance
            return ()
    if isinstance(entries, np.ndarray) and entries.size and entries.min() >= 0:
        tolerance = 1e-6 if entries.dtype == np.float32 else 1e-14
        for axis in reversed(range(term.ndim)):
            if term.shape[axis] > 1 and np.allclose(entries.sum(axis), 1, rtol=0, atol=tolerance):
                return (axis,)
    return ()


def picked(term: Term) -> tuple[Term, ...]:
    """With a one-hot Y, Σ(Y A) picks one entry from each row of A. Return Y and A, or else ()."""
    if term.op != "Σ":
        return ()
    inside = term.arg
    for y, n in inside.powers.items():
        if n == 1 and y.shape == inside.shape and _is_one_hot(y, term.data):
            return y, other_factors(inside, [y])
    return ()


def _is_one_hot(term: Term, axes: Shape) -> bool:
    """Whether a term has a single 1 along `axes`, and 0 elsewhere."""
    if sums_to_one_along(term) != axes:
        return False
    return term.op == "one_hot" or bool(np.isin(term.fixed, (0, 1)).all())


# Linear algebra. A vector is a column.


def _scalar_and_tensor(term: Term) -> tuple[Term, Term]:
    """Split a product such as 2 s X into its scalar part 2 s and the rest, X."""
    scalars = {base: n for base, n in term.powers.items() if not base.shape}
    return product(term.coefficient, scalars), other_factors(term, scalars)


def bilinear(op: str, a: Term, b: Term, shape: Shape) -> Term:
    """A matrix product if `op` is "@", or an outer product if it is "outer"."""
    if a.ndim == 1 < b.ndim:  # x @ B is Bᵀx
        a, b = b.T, a
    if (1, 1) in (a.shape, b.shape) and a.ndim == b.ndim:
        return a * b
    s, a = _scalar_and_tensor(a)
    t, b = _scalar_and_tensor(b)
    if is_eye(a):
        tensor = b
    elif is_eye(b):
        tensor = a
    else:
        tensor = Term(op, (a, b), shape)
    return multiply(s, t, tensor)


def transpose(term: Term) -> Term:
    """The transpose of a matrix, or of each matrix in a stack."""
    shape = last_two_swapped(term.shape)
    scalar, x = _scalar_and_tensor(term)
    match x:
        case Term("number") | Term("reshape", shape=(1, _) | (_, 1)):
            return reshape(term, shape)
        case Term("T"):
            result = x.arg
        case Term("outer", [a, b]):
            result = bilinear("outer", b, a, shape)
        case Term("@", [Term(ndim=2) as a, Term(ndim=2) as b]):
            result = bilinear("@", b.T, a.T, shape)
        case Term("+", [a, b]) if ONE in x.args:  # (1 - Y)ᵀ = 1 - Yᵀ
            result = a.T + b.T
        case _:
            result = Term("T", (x,), shape)
    return scalar * result


def reshape(term: Term, shape: Shape) -> Term:
    """The same entries in another shape."""
    if term.shape == shape:
        return term
    scalar, x = _scalar_and_tensor(term)
    match x.op:
        case "number":
            result = ONE
        case "reshape":
            result = reshape(x.arg, shape)
        case "Σ" if shape in _shapes_of_total(x):  # Σ(x)[:, None] is a Σ that keeps its axis
            result = replace(x, shape=shape, fixed=None)
        case "*" | "^" if _can_reshape_each(x, shape):
            result = multiply(*(reshape(base, shape) ** n for base, n in x.powers.items()))
        case _:
            result = Term("reshape", (x,), shape)
    return multiply(scalar, result, number(1, shape))


def _shapes_of_total(term: Term) -> tuple[Shape, Shape]:
    """The shape of a Σ that keeps its axes, and the same without any axis of length 1."""
    kept = with_axes_kept(term.arg.shape, term.data)
    return kept, tuple(length for length in kept if length != 1)


def _can_reshape_each(term: Term, shape: Shape) -> bool:
    """Whether the factors of a product can be reshaped one by one, and a Σ gains by that."""
    has_total = any(base.op == "Σ" for base in term.powers)
    return has_total and all(base.shape in (term.shape, shape) for base in term.powers)
