"""Find which value of the forward pass a value of the backward pass is the gradient of."""

import functools
import itertools
import re
import string
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from ...core import Array
from ..numeric.differences import scales
from .nudging import STEP, Forward, effects, written_part
from .trace import RETURNED, Execution, TracedValue, Use

_BEFORE = re.compile(r"d|g|delta|grad|gradient|gradwrt|nabla|d(?:[ljecf]|loss|cost)d")
_AFTER = ("grad", "gradient", "bar")
_ANY_GRADIENT = re.compile(
    r"(?:^|_)(?:grad(?:ient)?|delta|err(?:or)?|upstream|g|d|dout|dy|dx|dinput)s?\d*(?:_|$)"
    r"|^d(?:l|j|loss|cost)_?d"
)
_LOCAL_SLOPE = re.compile(r"d_?(?!(?:l|j|e|c|loss|cost)_?d)(\w+?)_d_?(\w+)")
_PRODUCTS = {"@", "dot", "matmul", "einsum"}


def word_of(value: TracedValue) -> str:
    """The last word of a value's name: dw for grads['dW'], self.dW and dW[2]."""
    return str(next(key for key in reversed(value.path) if isinstance(key, str))).lower()


def _key(word: str) -> str:
    return re.sub(r"_|(?<=.)s$", "", word)


def _layer(value: TracedValue) -> str:
    """The class that it belongs to, or its function's name without "forward" or "backward"."""
    owner, _, function = value.step.statement.code.co_qualname.rpartition(".")
    return owner if owner[-1:].isalnum() else re.sub("_?(for|back)ward_?", "", function)


def stems(value: TracedValue) -> set[str]:
    """What a value may be the gradient of: z for dz, d_z, dL_dz, grad_z, z_grad and grads["z"]."""
    word = word_of(value).replace("_", "")
    found = {word[i:] for i in range(len(word)) if _BEFORE.fullmatch(word[:i])}
    found |= {word, *map(word.removesuffix, _AFTER)}
    holders = [key for key in value.path if isinstance(key, str)][:-1]
    in_gradients = any(re.match("g|d|nabla", holder, re.I) for holder in holders)
    return set(map(_key, found - {"", None if in_gradients else word}))


@dataclass(frozen=True)
class Match:
    """A value is `factor` times a true gradient: that of `of`, or of a product with no name."""

    factor: float
    of: TracedValue | None
    through: Execution | None = None  # if it is only the share that comes through one use of `of`


class Pairing:
    """Pairs values by their names where those tell, and otherwise by their numbers."""

    def __init__(self, forward: Forward) -> None:
        self.forward = forward
        self.names: dict[TracedValue, dict[str, str]] = defaultdict(dict)  # all that each goes by
        self.by_layer: dict[tuple[TracedValue, str], set[str]] = defaultdict(set)  # those, by layer
        self.by_content: dict[bytes, list[TracedValue]] = defaultdict(list)
        self.by_size: dict[int, list[TracedValue]] = defaultdict(list)  # the latest first
        self.uses: dict[TracedValue, dict[Execution, Use]] = defaultdict(dict)
        for value in forward.trace.values:
            for word in (word_of(value), word_of(value).rstrip(string.digits)):  # dZ in a loop: Z3
                self.names[value.source or value].setdefault(_key(word), value.name)
                self.by_layer[value.source or value, _layer(value)].add(_key(word))
        for value in reversed(self.names):
            self.by_content[value.data.tobytes()].append(value)
            self.by_size[value.data[written_part(value)].size].append(value)
        for step in reversed(forward.trace.steps):
            for use in step.reads:
                self.uses[use.value].setdefault(step, use)
        self.named_after = functools.cache(self._named_after)
        self.rates = functools.cache(self._rates)
        self.match = functools.cache(self._match)

    def is_forward(self, value: TracedValue) -> bool:
        """Whether the loss depends on it, though the backward pass may have computed it anew."""
        same = self.by_content.get(value.data.tobytes(), [])
        if self.sounds_like_a_gradient(value) or _LOCAL_SLOPE.fullmatch(word_of(value)):
            same = [each for each in same if _key(word_of(value)) in self.names[each]]
        return any(map(self.forward.slopes, same))

    def _named_after(self, gradient: TracedValue) -> dict[TracedValue, str]:
        """The forward values that its name points to and that can be measured, with that name."""
        wanted, layer = stems(gradient), _layer(gradient)
        named = {
            value: self.names[value][key]
            for value in self.by_size[gradient.data.size]
            for key in wanted & self.names[value].keys()
            if self.forward.slopes(value)
        }
        # Every layer has an x. Its own forward pass says which one its dx is for.
        own = {v: name for v, name in named.items() if wanted & self.by_layer[v, layer]}
        return own if own or gradient.name.startswith("self.") else named

    def sounds_like_a_gradient(self, value: TracedValue) -> bool:
        """Whether its name is one such as delta, or such as dh where there is an h."""
        return bool(_ANY_GRADIENT.search(word_of(value)) or self.named_after(value))

    def differs_from_forward(self, value: TracedValue) -> bool:
        """Whether it has the name of a value of the forward pass, but other numbers."""
        word, others = word_of(value), self.by_size[value.data.size]
        namesakes = [each for each in others if each.written and word_of(each) == word != RETURNED]
        return any(map(self.forward.slopes, namesakes)) and not any(
            np.allclose(each.data.ravel(), value.data.ravel(), 1e-9, 0) for each in others
        )

    def is_local_slope(self, value: TracedValue) -> bool | None:
        """If it is called da_dz: whether some a moves at that rate with some z. None if unknown."""
        if not (match := _LOCAL_SLOPE.fullmatch(word_of(value))):
            return None
        tops, bottoms = (
            [each for each in self.by_size[value.data.size] if _key(name) in self.names[each]]
            for name in match.groups()
        )
        rates = [self.rates(z)[a] for z in bottoms for a in tops if a in self.rates(z)]
        return any(_is_rate(value, rate) for rate in rates) if rates else None

    def is_any_slope(self, value: TracedValue) -> bool:
        """Whether any forward value moves at that rate with another, whatever their names."""
        used = list(filter(self.forward.slopes, self.by_size[value.data.size]))
        rates = (self.rates(z)[a] for z in used for a in used if a in self.rates(z))
        return any(_is_rate(value, rate) for rate in rates)

    def _rates(self, z: TracedValue) -> dict[TracedValue, Array]:
        """How fast each later value of z's size moves with it, entry by entry."""
        changed = effects(self.forward.trace, z, offset := 1e-7 * scales(z.data))
        alike = (a for a in changed if a.data.size == z.data.size)
        return {a: (changed[a] - a.data).ravel() / offset.ravel() for a in alike}

    def has_other_use(self, match: Match) -> bool:
        """Whether another step of the same call passes a gradient to the same value."""
        if not (match.of and (step := match.through)):
            return False
        return any(
            other.call == step.call
            and other is not step
            and self.forward.slopes(match.of, (other, use))
            for other, use in self.uses[match.of].items()
        )

    def _match(self, gradient: TracedValue) -> Match | None:
        named = self.named_after(gradient)
        found = itertools.chain(self._matches(gradient, named), self._products(gradient, named))
        return next(found, None)

    def _matches(self, gradient: TracedValue, named: dict[TracedValue, str]) -> Iterator[Match]:
        """With whole gradients first, then with the share that comes through a single use."""
        values = self.by_size[gradient.data.size]
        if named:  # people also write dh for the gradient one step further back, at h's input
            inputs = {use.value for value in named for use in value.step.reads if value.written}
            earlier = (v for v in values if v in inputs and v not in named and v.data.size > 1)
            values = [*named, *(v for v in earlier if not _follows(v, named))]
        values = [value for value in values if self.forward.slopes(value).change(0, STEP)]
        shares = (
            (value, use)
            for value in values
            for use in self.uses[value].items()
            if len(self.uses[value]) > 1 and written_part(value) == (...,)
            if not named or value in named or any(use[0] is each.step for each in named)
        )
        for value, use in itertools.chain(((value, None) for value in values), shares):
            turned = gradient.data.shape != value.data.shape == gradient.data.shape[::-1]
            slopes = self.forward.slopes(value, use) if use else self.forward.slopes(value)
            if factor := slopes.factor(gradient.data.T if turned else gradient.data):
                yield Match(factor, value, use and use[0])

    def _products(self, gradient: TracedValue, named: dict[TracedValue, str]) -> Iterator[Match]:
        """In tanh(X @ W) the product has no name. Its gradient is what X.T turns into W's."""
        own = {step for value in named for step in (value.step, *value.step.callers)}
        for step, x, w in self._operands:
            if named and step not in own:
                continue
            for claim in contractions(x.data, gradient.data, w.value.data.shape):
                if factor := self.forward.slopes(w.value, (step, w)).factor(claim):
                    yield Match(factor, None)

    @functools.cached_property
    def _operands(self) -> list[tuple[Execution, TracedValue, Use]]:
        """Each step with a product, an array that it reads, and weights, which no loop writes."""
        steps = self.forward.trace.steps
        runs = Counter(step.statement for step in steps)
        return [
            (step, x.value, w)
            for step in reversed(steps)
            if (step.statement.words | step.statement.variables) & _PRODUCTS
            for x, w in itertools.permutations(step.reads[:12], 2)
            if not (w.value.written and runs[w.value.step.statement] > 4)
        ]


def _is_rate(value: TracedValue, rate: Array) -> bool:
    return rate.size == value.data.size and np.allclose(rate, value.data.ravel(), 1e-3, 1e-5)


def _follows(value: TracedValue, others: Container[TracedValue]) -> bool:
    return value.written and any(use.value in others for use in value.step.reads)


def contractions(x: Array, gradient: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Each way to multiply x and a gradient into the given shape."""
    if not (0 < x.ndim < 3 and 0 < gradient.ndim < 3 and shape):
        return
    x, gradient = x.reshape(len(x), -1), gradient.reshape(len(gradient), -1)
    for a, b in ((x.T, gradient), (gradient, x.T), (gradient.T, x), (x, gradient.T)):
        if a.shape[1] == b.shape[0] and (len(a), b.shape[1]) == (*shape, 1)[:2]:
            yield a @ b
