"""Read and write the numbers in the user's state, whatever kind of object holds them."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from ....core import Array, Node, is_library
from ....core.arrays import read_only
from ...values import converted_like, is_numeric, is_tensor, on_host, snapshot
from .state import Place, State, parts_of

T = TypeVar("T")
DEEPEST, WIDEST = 14, 5000  # past these, a number belongs to an old graph or to a data set


class Variable:
    """A number, a list of numbers or an array, with all the places that hold it."""

    def __init__(self, places: list[Place], thing: Any) -> None:
        self.places, self.thing = sorted(places, key=lambda place: place.depth), thing
        self.place = place = self.places[0]  # the nearest, which gives it its name
        self.start = snapshot(on_host(thing))
        self.name = re.sub(r"\._(?:modules|parameters)\['(\w+)'\]", r".\1", place.name)  # PyTorch's
        self.node = place.holder if isinstance(place.holder, Node) and place.key == "raw" else None
        self.needs_gradient = getattr(thing, "requires_grad", False)
        if self.node is not None:
            self.name, self.needs_gradient = self.name.removesuffix(".raw"), self.node.is_variable
        self.is_float = self.start.dtype.kind == "f"
        # A row of data such as [0.3, 1.2, 0] has a label in it, which must stay a whole number.
        items = enumerate(thing if isinstance(thing, list) and self.is_float else ())
        self._whole = {(i, item): item for i, item in items if isinstance(item, int)}
        # There may be thousands like it, which differ only in their positions in lists.
        is_many = isinstance(thing, Real | list) or place.width > 50
        self.family = re.sub(r"\[\d+\]", "[i]", self.name) if is_many else self.name

    def read(self, unless: Array) -> Array:
        """Its value now. If a place holds something other than `unless`, the code put it there."""
        things = [place.get() for place in self.places]
        # An array that was edited in place comes first, since a loop's variable may have moved on.
        things.sort(key=lambda thing: thing is not self.thing)
        for thing in {id(each): each for each in things if is_numeric(each)}.values():
            value = on_host(thing)
            if not np.array_equal(value, unless):
                return np.array(value, float)
        return unless

    def write(self, value: Array) -> None:
        """Give it a value: in place if it can be, so that views of it follow."""
        thing = self.thing
        if self.node is not None:  # its graph must learn of the change
            gradient = self.node.raw_grad  # an update that is under way still needs it
            self.node.assign(thing := read_only(np.array(value)))
            self.node.raw_grad = gradient
        elif not self._is_mutable():
            plain = type(thing) in (int, float)
            thing = float(value) if plain else converted_like(thing, np.asarray(value))
        elif isinstance(thing, list):
            thing[:] = [self._whole.get(item, item[1]) for item in enumerate(value.tolist())]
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
        first = self.place
        if first.parent and is_numeric(now := first.get()) and now is not thing:
            first.set(thing, first.parent.get())

    def _is_mutable(self) -> bool:
        if isinstance(self.thing, np.ndarray):
            return self.thing.flags.writeable and self.thing.dtype.kind == "f"
        return isinstance(self.thing, list) or is_tensor(self.thing)


def variables_in(found: Iterable[tuple[Place, Any]]) -> dict[Any, Variable]:
    """The variables among some places, each under a key that is the same in every walk."""
    places, things = defaultdict(list), {}
    for place, thing in found:
        if isinstance(place.holder, Node) and place.holder.op:
            continue  # a computed node follows from its leaves
        if place.depth <= DEEPEST and place.width <= WIDEST and is_numeric(thing):
            key = (id(place.holder), place.key) if isinstance(thing, Real) else id(thing)
            things[key] = thing
            places[key].append(place)
    return {key: Variable(places[key], thing) for key, thing in things.items()}


def scalar(loss: Any) -> Array:
    """A single number as a 0-d array, also if it is in an object of the user's own; else None."""
    if key := value_key(loss):
        loss = getattr(loss, key)
    if not (is_numeric(loss) or isinstance(loss, Node)):
        return None
    array = on_host(loss)
    return array.reshape(()).copy() if array.size == 1 else None


def value_key(thing: Any) -> str | None:
    """The attribute that holds the value of a node of the user's own engine, if it is one.

    Such a node's gradient is 0 when it is made, and that of the loss is 1 in the end.
    """
    if is_library(type(thing)):
        return None
    numbers = {key: on_host(x) for key, x in parts_of(thing).items() if is_numeric(x)}
    floats = [key for key, number in numbers.items() if number.dtype.kind == "f"]
    return min(floats, key=lambda key: np.isin(numbers[key], (0, 1)).all(), default=None)


def in_float64(state: State, build: Callable[[bool], T]) -> T:
    """`build(True)` with each array of the state in float64, or else `build(False)` as it was."""
    torch, wide = sys.modules.get("torch"), dict[int, Any]()
    for place, thing in state.found:
        if re.search("float(16|32)", str(getattr(thing, "dtype", ""))) and is_numeric(thing):
            if is_tensor(thing):
                thing.data = thing.data.double()
            else:
                place.set(wide.setdefault(id(thing), snapshot(thing, np.float64)))
    try:
        if torch:
            torch.set_default_dtype(torch.float64)
        return build(True)
    except Exception:  # it may insist on its own type
        state.restore()
        return build(False)
