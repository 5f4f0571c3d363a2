"""Formulas as trees, and the little algebra that makes a gradient readable.

Building a term collects like summands and factors, moves scalars to the front, and recognises
sigmoid, softmax, norm and trace. `simplified` also multiplies out, and keeps the result if it is
shorter. Sums and products work entry by entry, and broadcast as in NumPy.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Rational = Fraction | int  # whole numbers stay ints, which are many times faster
Powers = dict["Term", Rational]  # the factors of a product, each with its exponent

OPPOSITE = dict(zip("<≤>≥=≠", "≥>≤<≠=", strict=True))  # the comparisons
MAX_EXPANDED, MAX_BRACKETS = 48, 3  # the size, and the sums, of a product that is multiplied out


@dataclass(frozen=True, eq=False)
class Term:
    """`op` applied to `args`. Terms that are built alike are equal, in any order for + and *.

    `data` is a number's value, a symbol's name, the axes of a sum, or a function's keywords.
    """

    op: str
    args: tuple["Term", ...] = ()
    shape: Shape = ()
    data: Any = None
    fixed: Any = None  # the entries, if no variable has a say in them
    centred: tuple[Shape, ...] = ()  # of a symbol: the axes along which it is known to sum to 0
    size: int = field(init=False)  # roughly, how many symbols it takes to write
    key: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        args = frozenset(self.args) if self.op in ("+", "*") else self.args
        key = (self.op, args, self.shape, self.data)
        unwritten = (1, -1) if self.op in ("*", "^") else ()  # the 1 of -x and of 1/x
        size = sum(arg.size for arg in self.args if arg.data not in unwritten)
        object.__setattr__(self, "size", size + (self.op not in ("+", "*", "^", "@", "T")))
        object.__setattr__(self, "key", (hash(key), *key))

    def __hash__(self) -> int:
        return int(self.key[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key


@functools.lru_cache(maxsize=64)
def number(value: Rational, shape: Shape = ()) -> Term:
    """A number, or an array that is filled with it."""
    return Term("number", (), shape, int(value) if value.denominator == 1 else value)


ONE, HALF = number(1), Fraction(1, 2)


def symbol(name: str, shape: Shape = ()) -> Term:
    """A name."""
    return Term("symbol", (), shape, name)


def count(*lengths: int) -> Term:
    """The number of entries along some axes. Each length is written as a letter, such as N."""
    return multiply(*(Term("count", data=n) for n in lengths if n != 1))


def one_hot(labels: Term, classes: int) -> Term:
    """A row for each label, with a 1 in the label's column."""
    shape = (*labels.shape, classes)
    return Term("one_hot", (labels, number(classes)), shape, (len(labels.shape),))


def eye(n: int) -> Term:
    """The identity matrix."""
    return one_hot(Term("arange", (number(n),), (n,)), n)


def is_eye(term: Term) -> bool:
    """Whether this is an identity matrix."""
    return term.op == "one_hot" and term == eye(term.shape[-1])


def function(name: str, x: Term) -> Term:
    """A function of each entry."""
    return Term(name, (x,), x.shape)


def is_number(term: Term, value: int) -> bool:
    """Whether every entry is this number."""
    return term.op == "number" and term.data == value


def subterms(terms: Iterable[Term]) -> list[Term]:
    """Each distinct part of some terms."""
    found = list(dict.fromkeys(terms))
    seen = set(found)
    for term in found:  # the list grows as we go
        found += (new := [arg for arg in dict.fromkeys(term.args) if arg not in seen])
        seen.update(new)
    return found


def _broadcast(terms: Iterable[Term]) -> Shape:
    shapes = {term.shape for term in terms} - {()}
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


def _unpadded(term: Term, shape: Shape) -> Term:
    """A term without first axes of length 1, which broadcasting to `shape` adds by itself."""
    if term.shape[:1] != (1,) or shape[0] == 1:
        return term
    short = reshape(term, term.shape[1:])
    return _unpadded(short, shape) if short.size <= term.size else term


# Products


def factors(term: Term) -> tuple[Rational, Powers]:
    """Any term as a coefficient times powers. A base that occurs twice gets both exponents."""
    coefficient: Rational = 1
    powers: Powers = {}
    for factor in term.args if term.op == "*" else (term,):
        if factor.op == "number":
            coefficient *= factor.data
        else:
            is_power = factor.op == "^" and factor.args[1].op == "number"
            base, n = (factor.args[0], factor.args[1].data) if is_power else (factor, 1)
            powers[base] = powers.get(base, 0) + n
    return coefficient, powers


def product(coefficient: Rational, powers: Powers, shape: Shape = ()) -> Term:
    """The reverse of `factors`. The coefficient carries `shape`, if no factor does."""
    raised = {base: n for base, n in powers.items() if n and coefficient}
    parts = [x if n == 1 else Term("^", (x, number(n)), x.shape) for x, n in raised.items()]
    own = _broadcast(parts)
    if (shape and shape != own) or coefficient != 1 or not parts:
        parts.insert(0, number(coefficient, () if shape == own else shape))
    return parts[0] if len(parts) == 1 else Term("*", tuple(parts), shape or own)


def multiply(*terms: Term) -> Term:
    """The product, entry by entry."""
    coefficient: Rational = 1
    powers: Powers = {}
    shape = _broadcast(terms)
    for own, more in (factors(_unpadded(term, shape)) for term in terms):
        coefficient *= own
        for base, exponent in more.items():
            powers[base] = powers.get(base, 0) + exponent
    for used, result in _identities(powers):
        rest = {base: exponent - used.get(base, 0) for base, exponent in powers.items()}
        return multiply(product(coefficient, rest, shape), result)
    return product(coefficient, powers, shape)


def negative(term: Term) -> Term:
    """Minus a term."""
    coefficient, powers = factors(term)
    return product(-coefficient, powers, term.shape)


def power(base: Term, exponent: Term | Rational) -> Term:
    """A power. Only a whole exponent goes inside, as the root of x² is not x."""
    exponent = exponent if isinstance(exponent, Term) else number(exponent)
    coefficient, powers = factors(base)
    if base == function("exp", ONE):
        return function("exp", exponent)
    if any(x.op == "number" and x.shape for x in (base, exponent)):  # a filled array
        plain = (number(x.data) if x.op == "number" else x for x in (base, exponent))
        return multiply(power(*plain), number(1, _broadcast([base, exponent])))
    if exponent.op == "number" and exponent.data.denominator == 2 and (x := _squared(base)):
        return power(Term("norm", (x,)), 2 * exponent.data)
    if exponent.op == "number" and (coefficient or exponent.data > 0):
        n = exponent.data
        digits = math.log10(max(abs(coefficient.numerator), coefficient.denominator))
        if n.denominator == 1 and abs(n) * digits < 40:
            raised = {factor: own * n for factor, own in powers.items()}
            return multiply(product(Fraction(coefficient) ** n, raised, base.shape))
    return Term("^", (base, exponent), _broadcast([base, exponent]))


def _squared(term: Term) -> Term | None:
    """If this is Σ(x²) or xᵀx, then x."""
    if term.op == "Σ" and not term.shape and set((x := factors(term.args[0])[1]).values()) == {2}:
        return product(1, dict.fromkeys(x, 1), term.args[0].shape)
    return term.args[0] if term.op == "@" and not term.shape and len({*term.args}) == 1 else None


def _identities(powers: Powers) -> Iterator[tuple[Mapping[Term, Rational], Term]]:
    """Some factors of a product, and what they come to."""
    for base, n in powers.items():
        if n < 0 and base.op == "+" and (e := add(base, number(-1))).op == "exp":
            yield {base: n}, power(sigmoid(negative(e.args[0])), -n)  # 1/(1 + exp(u)) = σ(-u)
        if n >= 1 and base.op == "exp" and powers.get(s := sigmoid(negative(base.args[0])), 0) >= 1:
            yield {base: 1, s: 1}, sigmoid(base.args[0])  # exp(u) σ(-u) = σ(u)
        if n <= -1 and base.op == "Σ" and _is_constant_along(base, base.data, base.args[0].shape):
            e = base.args[0]
            for x in (x for x, m in powers.items() if m >= 1 and e.op == "exp"):
                is_alike = (x.op, x.shape, x.data) == ("Σ", base.shape, base.data)
                if x == e:  # exp(u)/Σ exp(u) = softmax(u), inside another Σ too
                    yield {x: 1, base: -1}, softmax(e.args[0], base.data)
                elif is_alike and x.args[0].shape == e.shape and factors(x.args[0])[1].get(e) == 1:
                    yield {x: 1, base: -1}, _with_args(x, [multiply(*x.args, power(base, -1))])
            if (pick := picked(base)) and pick[1].op == "softmax" and powers.get(pick[0], 0) > 0:
                yield {base: n}, power(pick[1], n)  # Y/Σ(Y P) = Y/P


def sigmoid(x: Term) -> Term:
    """σ(x), with σ(-x) as 1 - σ(x)."""
    return add(ONE, negative(sigmoid(negative(x)))) if factors(x)[0] < 0 else function("sigmoid", x)


def softmax(x: Term, axes: Shape) -> Term:
    """Softmax, which ignores a shift."""
    unshifted = add(*(s for s in summands(x) if not _is_constant_along(s, axes, x.shape)))
    return Term("softmax", (unshifted if unshifted.shape == x.shape else x,), x.shape, axes)


# Sums


def summands(term: Term) -> list[Term]:
    """Any term as a sum."""
    if term.op == "*" and term.args[0] == number(-1) and [a.op for a in term.args[1:]] == ["+"]:
        return [negative(part) for part in term.args[1].args]
    return list(term.args) if term.op == "+" else [term]


def add(*terms: Term) -> Term:
    """The sum, entry by entry. If every summand is negative, the sign goes in front."""
    like: Powers = {}
    shape = _broadcast(terms)
    for coefficient, powers in (factors(_unpadded(x, shape)) for y in terms for x in summands(y)):
        unit = product(1, powers)
        like[unit] = like.get(unit, 0) + coefficient
    for unit in [x for x in like if x.op == "count" and ONE in like]:  # 0.9 + K/30 = 1
        like[ONE] += like.pop(unit) * unit.data
    sign = 1 if any(coefficient > 0 for coefficient in like.values()) else -1
    parts = [product(sign * c, factors(unit)[1]) for unit, c in like.items() if c]
    whole = Term("+", tuple(parts), _broadcast(parts)) if len(parts) > 1 else None
    return multiply(number(sign, shape), whole or (*parts, number(0))[0])


def total(term: Term, axes: Sequence[int], shape: Shape) -> Term:
    """The sum over some axes. `shape` tells whether they are kept."""
    full = term.shape
    axes = tuple(axis for axis in axes if full[axis] != 1)
    if not axes:
        return reshape(term, shape)
    coefficient, powers = factors(term)
    lined_up = len(full) if len(shape) == len(full) else len(full) - 1 - max(axes)  # last axes
    constant = [base for base in powers if _is_constant_along(base, axes, full)]
    outside = {base: powers[base] for base in constant if len(base.shape) <= lined_up}
    inner = product(1, powers | dict.fromkeys(outside, 0), full)
    for base, n in factors(inner)[1].items():  # probabilities add up to 1
        ones = sums_to_one_along(base) if n == 1 and base.shape == full else None
        rest = product(coefficient, powers | {base: 0})
        if ones and set(ones) <= set(axes) and _is_constant_along(rest, ones, full):
            shorter = tuple(1 if axis in ones else length for axis, length in enumerate(full))
            return total(multiply(rest, number(1, shorter)), axes, shape)
    if axes in product(1, powers | dict.fromkeys(constant, 0), full).centred:
        result = number(0)
    elif inner.op == "Σ" and not shape:
        result = total(inner.args[0], range(len(inner.args[0].shape)), ())
    elif inner.op == "number":
        result = count(*(full[axis] for axis in axes))
    elif not shape and full == (identity := eye(full[0])).shape and powers.get(identity) == 1:
        result = Term("tr", (multiply(inner, power(identity, -1)),))
    else:
        result = Term("Σ", (inner,), shape, axes)
    return multiply(product(coefficient, outside, shape), result)


def _is_constant_along(term: Term, axes: Shape, shape: Shape) -> bool:
    padded = (1,) * (len(shape) - len(term.shape)) + term.shape
    return all(padded[axis] == 1 for axis in axes)


def sums_to_one_along(term: Term) -> Shape | None:
    """The axes along which a term holds probabilities, if it does."""
    if term.op in ("softmax", "one_hot"):
        return tuple(term.data)
    is_data = isinstance(term.fixed, np.ndarray) and term.op != "+"  # 1 - y does so by chance
    if is_data and term.fixed.size and term.fixed.min() >= 0:
        slack = 1e-6 if term.fixed.dtype == np.float32 else 1e-14
        for axis in reversed(range(term.fixed.ndim)):
            if term.shape[axis] > 1 and (abs(term.fixed.sum(axis) - 1.0) < slack).all():
                return (axis,)
    return None


def picked(term: Term) -> tuple[Term, Term] | None:
    """If this is Σ(Y A) with a one-hot Y, which picks entries of A: Y and A."""
    powers = factors(term.args[0])[1] if term.op == "Σ" else {}
    for y, n in powers.items():
        is_binary = y.op == "one_hot" or (y.fixed is not None and np.isin(y.fixed, (0, 1)).all())
        is_one_hot = is_binary and sums_to_one_along(y) == term.data
        if n == 1 and y.shape == term.args[0].shape and is_one_hot:
            return y, product(1, powers | {y: 0}, y.shape)
    return None


# Linear algebra. A vector is a column.


def _scaled(term: Term) -> tuple[Term, Term]:
    """A term as a scalar times the rest."""
    coefficient, powers = factors(term)
    scalar = product(coefficient, {base: n for base, n in powers.items() if not base.shape})
    return scalar, product(1, {base: n for base, n in powers.items() if base.shape}, term.shape)


def bilinear(op: str, a: Term, b: Term, shape: Shape) -> Term:
    """A matrix product ("@") or an outer product, with the scalars in front."""
    if op == "@" and len(a.shape) == 1 < len(b.shape):
        a, b = transpose(b), a
    if (1, 1) in (a.shape, b.shape) and len(a.shape) == len(b.shape):
        return multiply(a, b)
    (s, a), (t, b) = _scaled(a), _scaled(b)
    return multiply(s, t, b if is_eye(a) else a if is_eye(b) else Term(op, (a, b), shape))


def transpose(term: Term) -> Term:
    """Each matrix, transposed."""
    (scalar, x), shape = _scaled(term), (*term.shape[:-2], *term.shape[:-3:-1])
    if x.op == "outer" or (x.op == "@" and all(len(arg.shape) == 2 for arg in x.args)):
        a, b = x.args if x.op == "outer" else map(transpose, x.args)
        return multiply(scalar, bilinear(x.op, b, a, shape))
    if x.op == "number" or (x.op == "reshape" and len(shape) == 2 and 1 in shape):
        return reshape(term, shape)
    if x.op == "+" and len(x.args) == 2 and ONE in x.args:  # (1 - Y)ᵀ
        return multiply(scalar, add(*(transpose(arg) if arg.shape else arg for arg in x.args)))
    return multiply(scalar, x.args[0] if x.op == "T" else Term("T", (x,), shape))


def reshape(term: Term, shape: Shape) -> Term:
    """The same entries in another shape. A sum that gets its axes back has simply kept them."""
    if term.shape == shape:
        return term
    scalar, x = _scaled(term)
    powers, result = factors(x)[1], Term("reshape", (x,), shape)
    has_sum = any(base.op == "Σ" for base in powers)
    if x.op == "reshape":
        result = reshape(x.args[0], shape)
    elif x.op == "Σ":
        kept = tuple(1 if axis in x.data else n for axis, n in enumerate(x.args[0].shape))
        if shape in (kept, tuple(n for n in kept if n != 1)):
            result = replace(x, shape=shape, fixed=None)
    elif not powers or (all(b.shape in (x.shape, shape) for b in powers) and has_sum):
        result = multiply(*(power(reshape(base, shape), n) for base, n in powers.items()))
    return multiply(scalar, result, number(1, shape))


# Rewriting

# How each op that has any algebra is built again, from the old term and its new operands.
REWRITTEN: dict[str, Callable[[Term, Sequence[Term]], Term]] = {
    "+": lambda term, args: add(*args),
    "*": lambda term, args: multiply(*args),
    "^": lambda term, args: power(*args),
    "Σ": lambda term, args: total(args[0], term.data, term.shape),
    **dict.fromkeys(["@", "outer"], lambda x, args: bilinear(x.op, args[0], args[1], x.shape)),
    "T": lambda term, args: transpose(*args),
    "reshape": lambda term, args: reshape(args[0], term.shape),
}


def _with_args(term: Term, new: Iterable[Term]) -> Term:
    if (args := tuple(new)) == term.args:
        return term
    return REWRITTEN[term.op](term, args) if term.op in REWRITTEN else replace(term, args=args)


def substituted(term: Term, new: Mapping[Term, Term]) -> Term:
    """A term with some of its parts replaced."""
    return new.get(term) or _with_args(term, (substituted(arg, new) for arg in term.args))


def simplified(term: Term) -> Term:
    """The shorter of a term as it stands and multiplied out, with common factors in front."""
    if term.op not in REWRITTEN or not 2 < term.size <= 4 * MAX_EXPANDED:
        return term
    term = _with_args(term, map(simplified, term.args))
    return min(map(_factored, dict.fromkeys([term, _expanded(term)])), key=lambda form: form.size)


def _expanded(term: Term) -> Term:
    if term.op in ("+", "*") and term.size <= MAX_EXPANDED:
        term = _with_args(term, (_expanded(x) if x.op in ("Σ", "*") else x for x in term.args))
    coefficient, powers = factors(term)
    sums = [base for base, n in powers.items() if n == 1 and base.op == "+"]
    if term.size > MAX_EXPANDED or not (term.op == "Σ" or 0 < len(sums) <= MAX_BRACKETS):
        return term
    if term.op == "Σ":
        whole = number(1, term.args[0].shape)
        parts = (multiply(whole, part) for part in summands(_expanded(term.args[0])))
        return add(*(total(part, term.data, term.shape) for part in parts))
    # A sum of fractions goes first, while the other sums can still cancel its denominators.
    first = min(sums, key=lambda s: min(n for a in s.args for n in (1, *factors(a)[1].values())))
    rest = product(coefficient, powers | {first: 0}, term.shape)
    return add(*(_expanded(multiply(rest, part)) for part in first.args))


def _factored(term: Term) -> Term:
    parts = [factors(part) for part in summands(term)]
    if len(parts) == 1:
        return term
    counts = Counter(item for _, powers in parts for item in powers.items())
    common = {base: n for (base, n), count in counts.items() if count == len(parts)}
    sizes: set[Rational] = {max(coefficient, -coefficient) for coefficient, _ in parts}
    scale = sizes.pop() if len(sizes) == 1 else 1
    rest = (product(Fraction(c, scale), powers | dict.fromkeys(common, 0)) for c, powers in parts)
    return multiply(product(scale, common, term.shape), add(*rest))
