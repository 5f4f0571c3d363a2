"""The forward pass as a few equations, such as z = w x + b and p = σ(z).

Each node that has a name or a letter gets a line. Later formulas refer to it by its symbol.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...core import Node, graph
from ..algebra import terms
from ..algebra.simplify import simplified, substituted
from ..algebra.terms import ONE, Shape, Term, subterms, symbol
from ..scene.scene import op_name
from .composites import is_in_library
from .constants import as_data, in_terms_of, new_array
from .names import Names, users_name
from .reading import SATURATED, read

ACTIVATIONS = ("sigmoid", "softmax", "tanh", "relu")
MAX_SHARED = 48  # a term with more symbols gets a line if it is used twice
MAX_FACTORS = 3  # the same for a product of scalars, whose factors would mix with those of each use
TINY = 1e-5  # a guard such as p + 1e-12 adds at most this, and changes p by at most this share

Substitution = dict[Term, Term]


class Equations:
    """The term of each node in `order`, and a line for each that has a name or is in `letters`.

    Attributes:
        on_path: The nodes that depend on a variable.
        terms: For each node, the term by which later formulas refer to it.
        symbols: The symbol of each node that has a name or a letter.
        lines: The right side of each line. Its left side is in `symbols`.
        names: Terms that are written as a name, but keep their form. If p = σ(z), the algebra
            must still see that p is a sigmoid.
        guards: For each guard that the formulas leave out, the node that it guards.
        is_exact: Whether leaving them out changes no value.
    """

    def __init__(self, order: list[Node], on_path: Collection[Node], letters: dict[Node, str]):
        self.order, self.on_path, self.letters = order, on_path, letters
        self.output = order[-1]
        self.in_use = Names(order)
        self.symbols: dict[Node, Term] = {}
        self.lines: dict[Node, Term] = {}
        self.names: dict[Term, str] = {}
        self.guards: dict[Node, Node] = {}
        self.is_exact = True
        self._seen: dict[Term, Term] = {}  # for each term so far, the way to refer to it
        self._with_data = set(graph.downstream(order, filter(_is_data, order)))
        # How often each letter is needed. z and Z are counted separately.
        self._alike = Counter((letters[x], x.ndim > 1) for x in letters if not users_name(x))
        self._uses = Counter(x for node in order for x in node.inputs)
        self._counts: dict[Node, Term] = {}  # the numbers that turned out to be a count N
        self.terms = graph.rewrite(order, self._term, self._leaves()) | self._counts

    def fresh(self, letter: str, shape: Shape = (), numbered: bool = False) -> Term:
        """A symbol whose name is not yet in use."""
        return symbol(self.in_use.fresh(letter, shape, numbered), shape)

    def is_step(self, node: Node) -> bool:
        """Whether the gradient of a line's node is also the gradient of its name in the equations.

        That needs the name to appear in just those formulas that are computed from the node.
        With E = exp(Z), for example, E / ΣE is written softmax(Z), so E is no step.
        """
        name = self.terms[node]
        named = {self.terms[x] for x in self.lines}
        sources = {x for x, term in self.terms.items() if term == name}
        computed_from_it, written_with_it = set(), set()
        for x in self.order:
            written = self.lines.get(x, self.terms[x])
            is_repeat = x not in self.lines and written in named
            if is_repeat or x in sources or x not in self.on_path:
                continue
            if self._shows(written, name):
                written_with_it.add(x)
            if not sources.isdisjoint(x.inputs):
                computed_from_it.add(x)
                if x not in self.lines:  # a line hides the name from later formulas
                    sources.add(x)
        return computed_from_it == written_with_it

    def _shows(self, term: Term, name: Term) -> bool:
        """Whether a reader sees `name` in a term. It may be hidden inside another name."""
        if name in (term, *term.args):
            return True
        return any(self._shows(arg, name) for arg in term.args if arg not in self.names)

    def in_users_names(self, term: Term) -> Term:
        """A term without the helper letters u and s. Each is replaced by what it stands for."""
        for node, meaning in reversed(self.lines.items()):
            if self.letters.get(node) in ("u", "s") and not node.name and term.size <= MAX_SHARED:
                kept = {x: x for x in term.parts if x.op in ACTIVATIONS or x in self.names}
                term = substituted(term, {self.symbols[node]: meaning, **kept})
        return term

    def shortest(self, term: Term) -> Term:
        """Use each line on a term, from left to right or back, where that makes it shorter."""
        for node, meaning in reversed(self.lines.items()):
            is_short_loss = node is self.output and node.size == 1 and "Σ" not in meaning.ops
            if is_short_loss or meaning in self.names:  # for L = ‖x‖, x/‖x‖ is clearer than x/L
                continue
            for change in filter(None, self._substitutions(self.symbols[node], meaning, term)):
                other = simplified(substituted(term, change))
                if other.size < term.size:
                    term = other
        return term

    def _substitutions(self, name: Term, meaning: Term, term: Term) -> Iterator[Substitution]:
        """The replacements in a term that the line `name = meaning` allows."""
        parts = term.parts
        for base, n in meaning.powers.items():
            if base.shape != name.shape:
                continue
            rest = meaning.powers
            del rest[base]
            if meaning.coefficient == 1 and not rest:
                yield _as_powers_of(name, base, n, parts)
            elif n == 1 and base in parts and self._only_scales(rest):  # if y = u/s, u is y s
                solved = name / terms.product(meaning.coefficient, rest)
                yield {x: x for x in rest} | {base: solved}
        if name in parts:
            yield {name: meaning}

    def _only_scales(self, powers: terms.Powers) -> bool:
        """Whether each of some factors is a divisor or a root s, as in y = u/s or y = u s."""
        roots = {self.symbols[x] for x, letter in self.letters.items() if letter == "s"}
        return all(n < 0 or x in roots for x, n in powers.items())

    def _symbol(self, node: Node) -> Term:
        """The user's name for a node, or else its letter: Z, or Z1 and Z2 if there are several."""
        name = users_name(node)
        if not name:
            letter = self.letters[node]
            is_one_of_several = self._alike[letter, node.ndim > 1] > 1
            name = self.in_use.fresh(letter, node.shape, numbered=is_one_of_several)
        return symbol(self.in_use.claim(name), node.shape)

    def _with_entries(self, term: Term, node: Node) -> Term:
        """A term that depends on no variable remembers its entries."""
        return term if node in self.on_path else as_data(term, node)

    def _leaves(self) -> dict[Node, Term]:
        """The terms of the named leaves, and of the user's plain arrays."""
        for node in [*filter(users_name, self.order), *self.letters]:
            if node.op is None:
                self.symbols[node] = self._symbol(node)
        known = {node: self._with_entries(name, node) for node, name in self.symbols.items()}
        # We must meet y before 1 - y. Go by depth, since log(p) is less deep than log(1 - p).
        depths = graph.rewrite(self.order, lambda _, inputs: 1 + max(inputs, default=0))
        for user in sorted(depths, key=depths.__getitem__):
            for node in filter(_is_data, user.inputs):
                if node not in known:
                    related = in_terms_of(node, subterms(known.values()))
                    known[node] = related or new_array(node, user)
        return known

    def _term(self, node: Node, args: list[Term]) -> Term:
        """Read a node, and give it a line if it needs one. Return the way to refer to it."""
        term = self._unguarded(node, args) or read(node, self._with_count(node, args))
        match term:
            case Term("=" | "≠", [_, Term("number")]):  # if y holds zeros and ones, y == 1 is y
                term = in_terms_of(node, term.args) or term
        term = self._with_entries(term, node)
        is_named = bool(users_name(node))
        most = MAX_FACTORS if (term.op, term.shape) == ("*", ()) else MAX_SHARED
        if term.size > most and self._uses[node] > 1 and not is_named:
            self.letters.setdefault(node, "u")  # else terms would double with each turn of a loop
        if node.op and (is_named or node in self.letters):
            return self._add_line(node, term)
        return self._seen.setdefault(term, term)

    def _add_line(self, node: Node, term: Term) -> Term:
        """Give a node the line `name = term`. Return the way for later formulas to refer to it."""
        name = self._symbol(node)
        self.symbols[node], self.lines[node] = name, term
        if term.op in (*ACTIVATIONS, "exp", "one_hot") and term not in self._seen:
            self.names[term], self._seen[term] = name.data, term
            return term
        self.symbols[node] = name = replace(name, centred=_centred_along(term))
        name = self._with_entries(name, node)
        if not term.is_number:  # if a line comes to 1, every other 1 must not take its name
            self._seen.setdefault(term, name)
        return name

    def _unguarded(self, node: Node, args: list[Term]) -> Term | None:
        """If a node only guards against inf, as p + 1e-12 or a clip does, return its operand."""
        name = op_name(node)
        if name not in ("add", "maximum", "minimum"):
            return None
        match args:
            case [operand, Term("number", data=limit)] | [Term("number", data=limit), operand] if (
                operand.shape == node.shape
            ):
                source = node.inputs[args.index(operand)]
            case _:
                return None
        is_clip = name != "add"
        is_near_0_or_1 = 0 < limit <= TINY or 1 - TINY <= limit <= 1
        guards_probability = is_near_0_or_1 and is_probability(operand)
        guards_score = is_clip and is_in_library(node) and abs(limit) > SATURATED
        if not (guards_probability or guards_score):
            return None
        tolerance = 0 if is_clip else TINY  # a guard that really acts must stay in the formula
        if not np.all(abs(node.raw - source.raw) <= tolerance * abs(source.raw)):
            return None
        self.guards[node] = source
        self.is_exact &= is_clip
        return operand

    def _with_count(self, node: Node, args: list[Term]) -> list[Term]:
        """Write N for a number that turns a sum into a mean. The sum may have N = 8 entries.

        Then sum / 8 becomes sum / N, and 0.0625 * sum becomes sum / (2 N).
        """
        match op_name(node), args:
            case "divide", [sums, Term("number") as factor]:
                exponent = 1
            case "multiply", [sums, Term("number") as factor] | [Term("number") as factor, sums]:
                exponent = -1
            case _:
                return args
        # A product that has no data in it may be a penalty, whose weight is 1/N only by chance.
        may_be_mean = exponent == 1 or node in self._with_data
        for lengths in _summed_lengths(sums):
            n = math.prod(lengths)
            if n == 0:
                continue
            rest = factor.data / Fraction(n) ** exponent
            is_mean = is_in_library(node) or (n > 2 and may_be_mean)
            if is_mean and abs(rest) in (1, 2**exponent):
                i = args.index(factor)
                args[i] = terms.number(rest) * terms.count(*lengths) ** exponent
                self._counts[node.inputs[i]] = args[i]
                break
        return args


def _as_powers_of(name: Term, base: Term, n: terms.Rational, parts: list[Term]) -> Substitution:
    """If `name` is `base` to the n-th, write other powers with it: if s = √v, then v^1.5 is s³."""
    exponents = {x: Fraction(x.powers.get(base, 0), n) for x in parts if x.op != "*"}
    return {x: name**k for x, k in exponents.items() if k and k.denominator == 1}


def _centred_along(term: Term) -> list[Shape]:
    """Each tuple of axes along which a term sums to 0, as x - mean(x) does."""
    shape, every = term.shape, tuple(range(term.ndim))
    sums = {every[-1:]: (*shape[:-1], 1), every[:1]: shape[1:], every: ()}  # axes: the sum's shape
    return [axes for axes in sums if simplified(terms.total(term, axes, sums[axes])).data == 0]


def is_probability(term: Term) -> bool:
    """Whether a term is p, 1 - p or p[y], where p is a sigmoid or a softmax."""
    forms = term, ONE - term, *terms.picked(term)
    return any(form.op in ("sigmoid", "softmax") for form in forms)


def _is_data(node: Node) -> bool:
    """Whether a node is a constant array that came from the user."""
    if node.op or node.is_variable or not node.shape:
        return False
    return bool(node.name) or not is_in_library(node)


def _summed_lengths(term: Term) -> Iterator[Shape]:
    """For each Σ or dot product in front of a term: the lengths of all its axes, then of each."""
    for base in (base for part in term.summands for base in part.powers):
        if base.op == "Σ":
            lengths = terms.lengths_along(base.arg, base.data)
            yield lengths
            yield from ((n,) for n in lengths)
        elif base.op == "@" and not base.is_tensor:
            yield base.arg.shape[-1:]
