"""Tell from its name which weight a gradient belongs to: self.dW, p.grad, grads["W1"]."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from types import FrameType
from typing import Any

from ...numeric import squeezed
from ..libraries import tracing
from ..values import is_numeric, on_host
from .state import Place, is_installed, reachable
from .step import Step
from .variables import DEEPEST, Variable

_MARK = re.compile(
    r"(?i)^(d_?([lje]|loss|cost)_?d|grad(ient)?s?|nabla|delta|d|(?-i:g(?=[_A-Z])))_?"
    r"|_?grad(ient)?s?$"
)
_PLAIN = {"", "data", "value", "val", "param", "params", "parameters", "model", "self"}


def returned_gradients(step: Step, weights: Sequence[Variable]) -> dict[Variable, Place]:
    """The gradients that a step returns, by their keys or by the variables that they were in."""
    names: dict[int, str] = {}

    def on_return(frame: FrameType, event: str, _: Any) -> Any:
        frame.f_trace_lines = False
        if event == "return" and not is_installed(frame.f_code.co_filename):
            names.update({id(thing): f"grads.{name}" for name, thing in frame.f_locals.items()})
        return on_return

    with tracing(on_return):
        step.run({})
    root = Place(step, "result", "grads")
    found = {place: x for place, x in reachable([root], through_code=False) if is_numeric(x)}
    named = [(p, names.get(id(x), "")) for p, x in found.items()] + [(p, p.name) for p in found]
    taken = _matched(weights, named + [(p, names.get(id(p.holder), "") + p.label) for p in found])
    nameless = [p for p, x in found.items() if id(x) not in names and not isinstance(p.key, str)]
    free = [v for v in weights if not (taken and any(p.name[:5] == "args[" for p in v.places))]
    for place in (p for p in nameless or found.keys() & {root} if p not in taken.values()):
        fitting = (each for each in free if each not in taken and _fits(each, place))
        taken |= dict.fromkeys(list(fitting)[:1], place)
    return taken


def kept_gradients(step: Step, weights: Sequence[Variable]) -> dict[Variable, Place]:
    """The gradients that a step leaves beside the weights."""
    step.run({})
    places = (p for p, x in reachable(step.roots) if p.depth <= DEEPEST and is_numeric(x))
    return _matched(weights, [(place, place.name) for place in places])


def _matched(weights: Sequence[Variable], named: list[tuple[Place, str]]) -> dict[Variable, Place]:
    """The best place for each weight. Their names must have the same numbers in them."""
    by_numbers = defaultdict(list)
    for place, name in named:
        by_numbers[_numbers(name)].append((place, _words(name)))
    pairs = ((w, *each) for w in weights for each in by_numbers[_numbers(w.name)])
    matches = [(_score(weight, place, words), weight, place) for weight, place, words in pairs]
    taken: dict[Variable, Place] = {}
    used = {(id(place.holder), place.key) for weight in weights for place in weight.places}
    for score, weight, place in sorted(matches, key=lambda match: match[0], reverse=True):
        if score and weight not in taken and (id(place.holder), place.key) not in used:
            taken[weight] = place
            used.add((id(place.holder), place.key))
    return taken


def _score(weight: Variable, place: Place, words: list[str]) -> tuple[int, ...]:
    """How surely some words name the gradient of a weight. It is empty if they do not."""
    own = _words(weight.name)
    while own and words and own[0] == words[0]:  # they may have the same owner
        own, words = own[1:], words[1:]
    stems = [_MARK.sub("", word, count=1) for word in words]
    ours, theirs = _last(own), _last(stems)
    is_short = min(len(ours), len(theirs)) < 2 and (ours[:1] == theirs[:1] or not theirs)
    has_mark = [stem != word for stem, word in zip(stems, words, strict=True)]
    is_marked = any(has_mark[-1:]) or _PLAIN & set(itertools.compress(stems, has_mark))
    if not is_marked or not (ours == theirs or (is_short and _fits(weight, place))):
        return ()  # dW may be short for the gradient of `weights`, but only if it has its shape
    return ours == theirs, -len({*own} - {*words}), _fits(weight, place), -len(words)


def _fits(weight: Variable, place: Place) -> bool:
    return squeezed(on_host(place.get()).shape) == squeezed(weight.start.shape)


def _numbers(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+", name))


def _words(name: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"_?\d+", "", name))


def _last(words: list[str]) -> str:
    return next((w for w in (w.lower().strip("_") for w in words[::-1]) if w not in _PLAIN), "")
