"""Take a snapshot of the user's state, and put it back."""

import operator
import random
import sys
from collections import deque
from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

import numpy as np

from ..values import library_of
from .places import Place, assign, parts_of, reachable


class State:
    """All that can be reached from some variables, and the global random generators, as of now.

    As a context manager it restores them at the end, whatever has happened.
    """

    def __init__(self, roots: Sequence[Place]) -> None:
        self.found = list(reachable(roots))
        torch = [module, module.default_generator] if (module := sys.modules.get("torch")) else []
        things = [np.random, random, *torch, *(x for p, y in self.found for x in (p.holder, y))]
        unique = {id(thing): thing for thing in things if not isinstance(thing, Number | tuple)}
        self._saved = {key: (thing, _contents(thing)) for key, thing in unique.items()}

    def __enter__(self) -> "State":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()

    def changed(self) -> set[int]:
        """The ids of the things that are no longer as they were."""
        return {key for key, (thing, old) in self._saved.items() if not _is_same(thing, old)}

    def restore(self, ids: Iterable[int] | None = None) -> None:
        """Put back all that has changed, or only some things, which is quicker."""
        for key in self.changed() if ids is None else self._saved.keys() & ids:
            _put_back(*self._saved[key])


def _accessors(thing: Any) -> tuple[Any, Any] | None:
    """How to get and to set the state of a random generator, or PyTorch's default type."""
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
        return thing.copy() if thing.flags.writeable else {}
    if library_of(thing) == "torch":
        grad = parts_of(thing)["grad"]
        return thing.data, thing.data.clone(), grad, grad is None or _contents(grad)
    return list(thing) if isinstance(thing, list | deque | set) else parts_of(thing)


def _is_same(thing: Any, old: Any) -> bool:
    if _accessors(thing) or library_of(thing) == "torch":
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
