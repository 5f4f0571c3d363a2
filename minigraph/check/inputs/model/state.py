"""Find everything that the user's code can reach, take a snapshot of it, and put it back."""

from __future__ import annotations

import contextlib
import functools
import operator
import random
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Number
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ....core import is_library, nested_code
from ....core.foreign import is_pandas
from ...record import Program
from ...values import is_numeric, is_tensor, snapshot

CONTAINERS: Any = (dict, list, tuple, deque, set)
_DATA = (*CONTAINERS, np.ndarray, np.random.RandomState, np.random.BitGenerator, random.Random)
# The libraries whose objects hold weights. Those of any other, such as a Figure, are left alone.
_HOLDERS = (
    *("torch.nn", "torch.optim", "minigraph.optim", "minigraph.core", "types", "argparse"),
    "torch._C",  # its random generators
)
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "torch", "jax", "minigraph"}
_SPECIAL = re.compile("__.*__")  # such as __dict__
_LINKS = {  # from Python's own objects to more of the user's
    FunctionType: ("__defaults__", "__kwdefaults__"),
    MethodType: ("__self__", "__func__"),
    staticmethod: ("__func__",),
    functools.partial: ("func", "args", "keywords"),
    np.random.Generator: ("bit_generator",),
    type: ("__bases__",),
}


@dataclass(eq=False, slots=True)
class Place:
    """Where a value is kept: under a key of a container, or in an attribute of an object."""

    holder: Any
    key: Any
    label: str  # the last part of its name
    parent: Place | None = None  # where the holder is kept
    depth: int = 0  # how far it is from a variable. The nearest place gives a value its name.
    width: int = 1  # the length of the longest container on the way

    @property
    def name(self) -> str:
        """As it is written in code, such as net.layers[0].W."""
        return (self.parent.name if self.parent else "") + self.label

    def get(self) -> Any:
        """What the name stands for now, or None. The holder may have been replaced since."""
        holder = self.parent.get() if self.parent else self.holder
        try:
            return holder[self.key] if isinstance(holder, CONTAINERS) else getattr(holder, self.key)
        except (LookupError, AttributeError, TypeError, ValueError):
            return None

    def set(self, value: Any, holder: Any = None) -> None:
        """Put a value here, or at the same key of another holder. A tuple is replaced."""
        holder = self.holder if holder is None else holder
        if not isinstance(holder, tuple):
            assign(holder, self.key, value)
        elif self.parent and self.get() is not value:
            items = [value if i == self.key else x for i, x in enumerate(self.parent.get())]
            outer = self.parent.parent and self.parent.parent.get()
            self.parent.set(getattr(holder, "_make", tuple)(items), outer)


def places_in(namespace: dict[str, Any]) -> list[Place]:
    """A place for each variable of a namespace."""
    return _places_of(namespace, namespace)


def _places_of(names: Iterable[str], namespace: dict[str, Any]) -> list[Place]:
    return [Place(namespace, name, name) for name in names if not name.startswith("__")]


def variables_of(function: FunctionType) -> list[Place]:
    """The variables from outside that a function uses."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    names = dict.fromkeys(name for code in nested_code(function.__code__) for name in code.co_names)
    shared = _places_of(names, function.__globals__)
    return [*(Place(cell, "cell_contents", name) for name, cell in cells), *shared]


def reachable(roots: Sequence[Place], through_code: bool = True) -> Iterator[tuple[Place, Any]]:
    """Each place under the roots, with its value, nearest first. Library objects are left out.

    With `through_code`, all that the functions and methods among them use comes after that.
    """
    # Code that is handed over to be checked counts as the user's, even if it has been installed.
    given = [x for x in map(Place.get, roots) if isinstance(x, FunctionType | MethodType)]
    packages = {"__main__", *map(_package, given)} - _LIBRARIES
    starts, seen = list(roots), set[int]()
    for number, start in enumerate(starts):  # the list grows
        queue, entered = deque([(start, start.get())]), set[int]()
        while queue:
            place, thing = queue.popleft()
            if not (thing is None or is_numeric(thing) or _is_open(thing, packages)):
                continue
            yield place, thing
            key = id(thing)
            if isinstance(thing, Number) or key in (entered if number < len(roots) else seen):
                continue
            if through_code and key not in seen:
                starts += _links(thing)
            seen.add(key)
            entered.add(key)
            queue.extend(() if is_numeric(thing, tensors=False) else _places_under(place, thing))


def _places_under(place: Place, thing: Any) -> Iterator[tuple[Place, Any]]:
    label, parts = "[{!r}]" if isinstance(thing, CONTAINERS) else ".{}", parts_of(thing)
    sizes = place.depth + 1, max(place.width, len(parts))
    for key, part in parts.items():
        shown = key if isinstance(key, str | int) else ...
        if not _SPECIAL.fullmatch(str(shown)):
            yield Place(thing, key, label.format(shown), place, *sizes), part


def parts_of(thing: Any) -> dict[Any, Any]:
    """What a container, a cell or an object holds, as a new dict."""
    if isinstance(thing, CONTAINERS):
        return dict(thing if isinstance(thing, dict) else enumerate(thing))
    if is_tensor(thing):
        return {"grad": thing.grad if thing.is_leaf else None}
    parts = dict(getattr(thing, "__dict__", {}))
    owners = [vars(base) for base in type(thing).__mro__ if "__slots__" in vars(base)]
    slots = [k for owner in owners for k, v in owner.items() if type(v) is MemberDescriptorType]
    for name in ["cell_contents"] if isinstance(thing, CellType) else slots:
        with contextlib.suppress(AttributeError, ValueError):  # it has not been assigned yet
            parts[name] = getattr(thing, name)
    return parts


def assign(holder: Any, key: Any, value: Any) -> None:
    """Set an item or an attribute, without running a `__setattr__` of the user's."""
    if isinstance(holder, CONTAINERS):
        holder[key] = value
    else:
        (setattr if isinstance(holder, type) else object.__setattr__)(holder, key, value)


def _links(thing: Any) -> list[Place]:
    """The places that code leads to: a function's variables, a method's object, a class."""
    if isinstance(thing, _DATA):
        return []
    names = next((v for kind, v in _LINKS.items() if isinstance(thing, kind)), ("__class__",))
    links = [Place(thing, name, name.strip("_")) for name in names]
    if isinstance(thing, type):
        links += [Place(thing, name, name) for name in vars(thing) if name.startswith("__")]
    return [*links, *(variables_of(thing) if isinstance(thing, FunctionType) else ())]


def _is_open(thing: Any, packages: set[str]) -> bool:
    """Whether a thing is data, or the user's own."""
    if isinstance(thing, FunctionType):
        return not is_library(thing) or _package(thing) in packages
    owner = thing if isinstance(thing, type | ModuleType) else type(thing)
    name = owner.__name__ if isinstance(owner, ModuleType) else str(owner.__module__)
    if owner is not thing and (isinstance(thing, (*_DATA, *_LINKS)) or name.startswith(_HOLDERS)):
        return True
    if name == "builtins":  # so says a class that was defined by `exec`
        return any(isinstance(each, FunctionType) for each in vars(owner).values())
    return name.partition(".")[0] in packages or not is_library(owner)


def _package(function: Any) -> str:
    return str(function.__module__).partition(".")[0]


class State(contextlib.ContextDecorator):
    """All that can be reached from some variables, and the global random generators, as of now.

    As a context manager or a decorator, it restores them at the end, whatever has happened.
    """

    def __init__(self, roots: Sequence[Place]) -> None:
        self.roots, self.found = roots, list(reachable(roots))
        torch = [module, module.default_generator] if (module := sys.modules.get("torch")) else []
        things = [np.random, random, *torch, *(x for p, y in self.found for x in (p.holder, y))]
        unique = {id(thing): thing for thing in things if not isinstance(thing, Number | tuple)}
        self._saved = {key: (thing, _contents(thing)) for key, thing in unique.items()}

    def __enter__(self) -> State:
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()

    def shared_with(self, other: State) -> set[str]:
        """The names of the very objects that the other state could reach too."""
        ids = {id(thing) for _, thing in other.found}
        return {place.name for place, thing in self.found if id(thing) in ids}

    def program(self, *more: FunctionType) -> Program:
        """The functions that could be reached."""
        things = {id(thing): thing for _, thing in self.found}
        return Program([*more, *things.values()], lambda: State(self.roots))

    def changed(self) -> set[int]:
        """The ids of the things that are no longer as they were."""
        return {key for key, (thing, old) in self._saved.items() if not _is_same(thing, old)}

    def restore(self, ids: Iterable[int] | None = None) -> None:
        """Put back all that has changed, or only some things, which is quicker."""
        for key in self.changed() if ids is None else self._saved.keys() & ids:
            _put_back(*self._saved[key])


def _accessors(thing: Any) -> tuple[Any, Any] | None:
    """How to get and to set the state of a random generator, a pandas object, or PyTorch."""
    if is_pandas(thing):
        return thing.copy, lambda old: thing.equals(old) or thing.__init__(old.copy())
    if thing is sys.modules.get("torch", sys):
        return thing.get_default_dtype, thing.set_default_dtype
    if isinstance(thing, np.random.BitGenerator):
        return (lambda: thing.state), (lambda state: setattr(thing, "state", state))
    if thing is random or isinstance(thing, random.Random):
        return None if type(thing) is random.SystemRandom else (thing.getstate, thing.setstate)
    is_torch = type(thing).__name__ == "Generator" and hasattr(thing, "get_state")
    if thing is np.random or isinstance(thing, np.random.RandomState) or is_torch:
        return thing.get_state, thing.set_state
    return None


def _contents(thing: Any) -> Any:
    if methods := _accessors(thing):
        return methods[0]()
    if isinstance(thing, np.ndarray):
        return snapshot(thing) if thing.flags.writeable else {}
    if is_tensor(thing):
        grad = parts_of(thing)["grad"]
        return thing.data, thing.data.clone(), grad, grad is None or _contents(grad)
    return list(thing) if isinstance(thing, list | deque | set) else parts_of(thing)


def _is_same(thing: Any, old: Any) -> bool:
    if _accessors(thing) or is_tensor(thing):
        return False  # to compare would cost as much as to restore
    if isinstance(old, np.ndarray):
        return np.array_equal(thing, old)
    new = _contents(thing)
    if isinstance(old, dict):
        return new.keys() == old.keys() and all(new[key] is old[key] for key in old)
    return len(new) == len(old) and all(map(operator.is_, new, old))


def _put_back(thing: Any, old: Any) -> None:
    if methods := _accessors(thing):
        methods[1](old)
    elif isinstance(old, np.ndarray):
        thing.setflags(write=True)
        thing.shape, thing[...] = old.shape, old
    elif isinstance(old, tuple):  # a tensor
        data, copy, grad, of_grad = old
        with sys.modules["torch"].inference_mode(data.is_inference()):
            thing.data = data if data.is_sparse or data.equal(copy) else data.copy_(copy)
            if grad is not None:
                _put_back(grad, of_grad)  # first, since it must have its tensor's type
            thing.grad = grad
    elif isinstance(old, list):
        thing.clear()
        (thing.update if isinstance(thing, set) else thing.extend)(old)
    else:
        new = parts_of(thing)
        for key in new.keys() - old.keys():
            thing.pop(key) if isinstance(thing, dict) else delattr(thing, key)
        for key, part in old.items():
            if key not in new or new[key] is not part:
                assign(thing, key, part)
