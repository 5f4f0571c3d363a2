"""Read and write the numbers in the user's state, whatever kind of object holds them."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from ....core import Array
from ..values import converted_like, is_numeric, library_of, on_host
from .state import Place, State

T = TypeVar("T")
DEEPEST, WIDEST = 14, 5000  # past these, a number belongs to an old graph or to a data set


class Variable:
    """A number, a list of numbers or an array, with all the places that hold it."""

    def __init__(self, places: list[Place], thing: Any) -> None:
        self.places, self.thing = sorted(places, key=lambda place: place.depth), thing
        place, self.start = self.places[0], on_host(thing).copy()
        self.name = re.sub(r"\._(?:modules|parameters)\['(\w+)'\]", r".\1", place.name)  # PyTorch's
        self.is_float = self.start.dtype.kind == "f"
        # There may be thousands like it, which differ only in their positions in lists.
        is_many = isinstance(thing, Real | list) or place.width > 50
        self.family = re.sub(r"\[\d+\]", "[i]", self.name) if is_many else self.name

    def read(self, unless: Array) -> Array:
        """Its value now. If a place holds something other than `unless`, the code put it there."""
        things = [self.thing] * self._is_mutable() + [place.get() for place in self.places]
        values = (on_host(thing) for thing in things if is_numeric(thing))
        return np.array(next((x for x in values if not np.array_equal(x, unless)), unless), float)

    def write(self, value: Array) -> None:
        """Give it a value: in place if it can be, so that views of it follow."""
        thing = self.thing
        if not self._is_mutable():
            plain = type(thing) in (int, float)
            thing = float(value) if plain else converted_like(thing, np.asarray(value))
        elif isinstance(thing, list):
            thing[:] = value.tolist()
        elif isinstance(thing, np.ndarray):
            thing[...] = value
        else:
            thing.data = thing.data.copy_(thing.new_tensor(value))
        self._assign(thing, self.places[:1] if thing is self.thing else self.places)

    def reset(self) -> None:
        """Give it the value that it had at first."""
        if self._is_mutable():
            self.write(self.start)
        self._assign(self.thing, self.places)

    def _assign(self, thing: Any, places: list[Place]) -> None:
        """Put it in some places, and under its own name if the code has replaced the holder."""
        for place in places:
            place.set(thing)
        if (first := self.places[0]).parent and is_numeric(now := first.get()) and now is not thing:
            first.set(thing, first.parent.get())

    def _is_mutable(self) -> bool:
        if isinstance(self.thing, np.ndarray):
            return self.thing.flags.writeable and self.thing.dtype.kind == "f"
        return isinstance(self.thing, list) or library_of(self.thing) == "torch"


def variables_in(found: Iterable[tuple[Place, Any]]) -> dict[Any, Variable]:
    """The variables among some places, each under a key that is the same in every walk."""
    places, things = defaultdict(list), {}
    for place, thing in found:
        if place.depth <= DEEPEST and place.width <= WIDEST and is_numeric(thing):
            key = (id(place.holder), place.key) if isinstance(thing, Real) else id(thing)
            things[key] = thing
            places[key].append(place)
    return {key: Variable(places[key], thing) for key, thing in things.items()}


def scalar(loss: Any) -> Array:
    """A loss as a 0-d array, also if it is in an object of the user's own; else None."""
    for thing in (loss, getattr(loss, "data", None), getattr(loss, "value", None)):
        if is_numeric(thing) and on_host(thing).size == 1:
            return on_host(thing).reshape(()).copy()
    return None


def in_float64(state: State, build: Callable[[bool], T]) -> T:
    """`build(True)` with each array of the state in float64, or else `build(False)` as it was."""
    torch, wide = sys.modules.get("torch"), dict[int, Any]()
    for place, thing in state.found:
        if re.search("float(16|32)", str(getattr(thing, "dtype", ""))) and is_numeric(thing):
            if library_of(thing) == "torch":
                thing.data = thing.data.double()
            else:
                place.set(wide.setdefault(id(thing), thing.astype(np.float64)))
    try:
        if torch:
            torch.set_default_dtype(torch.float64)
        return build(True)
    except Exception:  # it may insist on its own type
        state.restore()
        return build(False)
