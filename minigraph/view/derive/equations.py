"""A graph as a few equations: a line for each value that has a name or a letter."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

from ...core import Node, graph
from ..scene.scene import given_name
from . import terms
from .composites import is_in_library
from .constants import as_data, in_terms_of, unsigned
from .latex import GREEK
from .reading import SATURATED, term_of
from .terms import ONE, Term, add, factors, multiply, negative, power, subterms, summands, symbol

LETTERS = {word: letter for letter, word in GREEK.items() if letter != "π"}  # π is the number
ACTIVATIONS = ("sigmoid", "softmax", "tanh", "relu")
# Symbols, of a term that is used twice and has no name. A product would dissolve in its uses.
MAX_SHARED, MAX_FACTORS = 48, 3
TINY = 1e-5  # as a constant that keeps a probability from 0, and as the change that it may make


class Equations:
    """The term of each node in `order`. Those in `letters`, and those with a name, get a line."""

    def __init__(self, order: list[Node], on_path: Collection[Node], letters: dict[Node, str]):
        self.order, self.on_path, self.letters = order, on_path, letters
        self.taken = {users_name(node) for node in order}
        self.lines: dict[Node, tuple[Term, Term]] = {}  # a symbol, and what it stands for
        self.symbols: dict[Node, Term] = {}  # of the named leaves, and of the lines
        self.names: dict[Term, str] = {}  # of the terms that keep their form, such as σ(z)
        self.left_out: dict[Node, bool] = {}  # guards, and whether they change any value
        self._seen: dict[Term, Term] = {}
        self._with_data = set(graph.downstream(order, filter(_is_data, order)))
        self._uses = Counter(x for node in order for x in node.inputs)
        self._counted: dict[Node, Term] = {}
        self.terms = graph.rewrite(order, self._term, self._leaves()) | self._counted

    def fresh(self, letter: str, shape: terms.Shape = (), numbered: bool = False) -> Term:
        """A symbol that is not yet in use. A matrix gets a capital."""
        stem = letter.upper() if len(shape) > 1 and letter.isascii() else letter
        names = (f"{stem}{n}" if n > 1 or numbered else stem for n in range(1, len(self.taken) + 2))
        name = next(name for name in names if name not in self.taken)
        self.taken.add(name)
        return symbol(name, shape)

    def is_step(self, node: Node) -> bool:
        """Whether the gradient of a line's node is that of its name in the equations.

        It is not if p = σ(z) while σ(-z), computed apart, is written 1 - p. Nor is it if
        E = exp(Z) while E / ΣE is written softmax(Z).
        """
        term, named = self.terms[node], {self.terms[x] for x in self.lines}
        reached = {x for x in self.order if self.terms[x] == term}
        for x in self.order:
            if x in self.on_path and x not in reached:
                is_fed = not reached.isdisjoint(x.inputs)
                written = self.lines[x][1] if x in self.lines else self.terms[x]
                if x in self.lines or self.terms[x] not in named:
                    if is_fed != self._shows(written, term):
                        return False
                    reached.update([x] if is_fed and x not in self.lines else [])
        return node in self.on_path

    def _shows(self, written: Term, name: Term) -> bool:
        inner = (arg for arg in written.args if arg == name or arg not in self.names)
        return written == name or any(self._shows(arg, name) for arg in inner)

    def in_users_names(self, term: Term) -> Term:
        """A term with each u that we brought in written out again."""
        for node, (name, meaning) in reversed(self.lines.items()):
            if self.letters.get(node) in ("u", "s") and not node.name and term.size <= MAX_SHARED:
                kept = [x for x in subterms([term]) if x.op in ACTIVATIONS or x in self.names]
                term = terms.substituted(term, {name: meaning} | {x: x for x in kept})
        return term

    def shortest(self, term: Term) -> Term:
        """A term, with each forward equation used in whichever direction makes it shorter."""
        for node, (name, meaning) in reversed(self.lines.items()):
            is_brief = node.size == 1 and all(x.op != "Σ" for x in subterms([meaning]))
            if meaning not in self.names and not (node is self.order[-1] and is_brief):  # not x/L
                for change in filter(None, self._substitutions(name, meaning, term)):
                    other = terms.simplified(terms.substituted(term, change))
                    term = other if other.size < term.size else term
        return term

    def _substitutions(self, name: Term, meaning: Term, term: Term) -> Iterator[dict[Term, Term]]:
        """What `name = meaning` allows in a term."""
        (coefficient, powers), parts = factors(meaning), subterms([term])
        roots = {self.symbols[x] for x, letter in self.letters.items() if letter == "s"}
        for base, n in (item for item in powers.items() if item[0].shape == name.shape):
            rest = {x: m for x, m in powers.items() if x != base}
            if coefficient == 1 and not rest:  # with s = √v, v^1.5 is s³
                times = {x: factors(x)[1].get(base, 0) / Fraction(n) for x in parts if x.op != "*"}
                yield {x: power(name, k) for x, k in times.items() if k and k.denominator == 1}
            elif n == 1 and base in parts and all(m < 0 or x in roots for x, m in rest.items()):
                solved = multiply(name, power(terms.product(coefficient, rest), -1))
                yield {x: x for x in rest} | {base: solved}  # with y = u/s, u is y s
        if name in parts:
            yield {name: meaning}

    def _symbol(self, node: Node) -> Term:
        """The user's name for a node, or else its letter: Z, or Z1 and Z2 if there are several."""
        if name := users_name(node):
            is_repeat = any(other.data == name for other in self.symbols.values())
            return symbol(self.fresh(f"{name}_").data if is_repeat else name, node.shape)
        kinds = [(letter, x.ndim > 1) for x, letter in self.letters.items() if not users_name(x)]
        is_one_of_many = kinds.count((self.letters[node], node.ndim > 1)) > 1
        return self.fresh(self.letters[node], node.shape, is_one_of_many)

    def _leaves(self) -> dict[Node, Term]:
        for node in [*filter(users_name, self.order), *self.letters]:
            if node.op is None:
                self.symbols[node] = self._symbol(node)
        known = {x: y if x in self.on_path else as_data(y, x) for x, y in self.symbols.items()}
        # y comes before 1 - y, since log(p) is fewer steps from the inputs than log(1 - p).
        depth = graph.rewrite(self.order, lambda _, inputs: 1 + max(inputs, default=0))
        for node, user in [(x, y) for y in sorted(depth, key=depth.__getitem__) for x in y.inputs]:
            if node not in known and _is_data(node):
                known[node] = in_terms_of(node, subterms(known.values())) or unsigned(node, user)
        return known

    def _term(self, node: Node, args: list[Term]) -> Term:
        term = self._unguarded(node, args)
        term = term or term_of(node, self._with_count(node, args), is_in_library(node))
        if term.op in ("=", "≠") and args[1].op == "number":
            term = in_terms_of(node, args) or term  # y == 1 is y, if that holds zeros and ones
        term = term if node in self.on_path else as_data(term, node)
        most = MAX_FACTORS if term.op == "*" and not term.shape else MAX_SHARED
        if term.size > most and self._uses[node] > 1 and not users_name(node):
            self.letters.setdefault(node, "u")  # or terms would double with each turn of a loop
        is_new = term not in self._seen
        if node.op and (users_name(node) or node in self.letters):
            name = self.symbols[node] = replace(self._symbol(node), centred=_centred_along(term))
            self.lines[node] = name, term
            if term.op not in (*ACTIVATIONS, "exp", "one_hot") or not is_new:
                name = name if node in self.on_path else as_data(name, node)
                if term.op != "number":  # a line may come to 1, and yet not be every other 1
                    self._seen.setdefault(term, name)
                return name
            self.names[term] = name.data
        return self._seen.setdefault(term, term)

    def _unguarded(self, node: Node, args: list[Term]) -> Term | None:
        """The operand, where this node only guards it: p + 1e-12, or a clip of p or of a score."""
        if node.op is None or node.op.name not in ("add", "maximum", "minimum"):
            return None
        for x, p, edge in zip(node.inputs, args, reversed(args), strict=True):
            if edge.op != "number" or x.shape != node.shape:
                continue
            is_tiny = 0 < edge.data <= TINY or 1 - TINY <= edge.data <= 1
            is_far = is_in_library(node) and node.op.name != "add" and abs(edge.data) > SATURATED
            if is_far or (is_tiny and is_probability(p)):
                slack = TINY if node.op.name == "add" else 0
                if (abs(node.raw - x.raw) <= slack * abs(x.raw)).all():
                    self.left_out[node] = bool(slack)
                    return p
        return None

    def _with_count(self, node: Node, args: list[Term]) -> list[Term]:
        """Write N for the number that makes a mean of a sum, as in sum / 8 or 0.0625 * sum."""
        if node.op is None or node.op.name not in ("multiply", "divide"):
            return args
        sign = 1 if node.op.name == "divide" else -1
        for i in (1,) if sign == 1 else (0, 1):
            for lengths in _summed_lengths(args[1 - i]) if args[i].op == "number" else ():
                n = math.prod(lengths)
                rest = args[i].data / Fraction(n or 1) ** sign
                # Elsewhere the number may be a penalty's, which only happens to be 1/n.
                is_mean = is_in_library(node) or (n > 2 and (sign == 1 or node in self._with_data))
                if is_mean and abs(rest) in (1, Fraction(2) ** sign):
                    count = power(terms.count(*lengths), sign)
                    args[i] = self._counted[node.inputs[i]] = multiply(terms.number(rest), count)
                    return args
        return args


def _centred_along(term: Term) -> tuple[terms.Shape, ...]:
    """The axes along which a term sums to 0, as x - mean(x) does."""
    shape, every = term.shape, tuple(range(len(term.shape)))
    left = {every[-1:]: (*shape[:-1], 1), every[:1]: shape[1:], every: ()}  # by the axes of a sum
    return tuple(x for x in left if terms.simplified(terms.total(term, x, left[x])).data == 0)


def is_probability(term: Term) -> bool:
    """Whether this is p, 1 - p or p[y], for the p of a sigmoid or a softmax."""
    forms = term, add(ONE, negative(term)), *(terms.picked(term) or ())
    return any(form.op in ("sigmoid", "softmax") for form in forms)


def users_name(node: Node) -> str:
    """The name that the user gave, with sigma as σ. A loss's "target" is not the user's."""
    name = "" if node.op is None and is_in_library(node) else given_name(node)
    return re.sub(r"[^\W\d_]+", lambda word: LETTERS.get(word[0], word[0]), name)


def _is_data(node: Node) -> bool:
    is_ours = is_in_library(node) and not node.name
    return node.op is None and not node.is_variable and bool(node.shape) and not is_ours


def _summed_lengths(term: Term) -> Iterable[terms.Shape]:
    """For each sum in front of a term: the lengths of all its axes, and then of each."""
    for base in (base for part in summands(term) for base in factors(part)[1]):
        if base.op == "Σ" or (base.op == "@" and math.prod(base.shape) == 1):
            lengths = tuple(base.args[0].shape[axis] for axis in base.data or (-1,))
            yield from (lengths, *((n,) for n in lengths))
