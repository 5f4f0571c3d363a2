"""Notice a function that draws random numbers. A trace would keep one draw for ever."""

import gc
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from .captured import Captured
from .core import GraphError

T = TypeVar("T")

_HINTS = {"random", "secrets", "urandom", "rvs", "sample", "shuffle", "resample", "torch"}
_SEEDS = {"seed", "manual_seed", "set_state", "setstate"}


def without_draws(run: Callable[[], T], captured: Captured, complaint: str) -> T:
    """Call `run`, and raise if it draws numbers that would differ the next time.

    `captured` holds what `run` can reach. A generator that it seeds itself is no such draw.
    """
    is_hinted = not _HINTS.isdisjoint(captured.names)
    # Another thread may move the global generators, so then it takes a hint to suspect `run`.
    watches_global = is_hinted or threading.active_count() == 1
    before = _states(captured, watches_global)
    result, is_unseeded = _noting_entropy(run) if is_hinted else (run(), False)  # noting is slow
    after = _states(captured, watches_global)
    if after != before and not _SEEDS.isdisjoint(captured.names):
        run()  # if it seeds what it draws from, it ends in the same state again
        before = _states(captured, watches_global)
    if is_unseeded or after != before:
        raise GraphError(
            f"{complaint}: draw them outside, as in mask = rng.random(x.shape) < 0.9, and pass "
            "them in as an argument, as in f(x, mask)"
        )
    return result


def may_draw(captured: Captured) -> bool:
    """Whether a generator is within reach."""
    return not _HINTS.isdisjoint(captured.names) or any(_states(captured, with_global=False))


def _states(captured: Captured, with_global: bool) -> list[Any]:
    states = [_state(thing) for thing in captured.objects.values()]
    if with_global:
        states += [_frozen(np.random.get_state(legacy=False)), random.getstate()]
    if "torch" in captured.names and "torch" in sys.modules:
        states.append(_state(sys.modules["torch"].default_generator))
    return states


def _state(thing: Any) -> Any:
    """Where a generator stands; None for anything else."""
    if isinstance(thing, np.random.Generator):
        thing = thing.bit_generator
    if isinstance(thing, np.random.BitGenerator):
        return _frozen(thing.state), _state(thing.seed_seq)
    if isinstance(thing, np.random.SeedSequence):
        return thing.n_children_spawned
    if isinstance(thing, np.random.RandomState):
        return _frozen(thing.get_state(legacy=False))
    if type(thing).__name__ == "Generator" and type(thing).__module__.startswith("torch"):
        return _frozen(thing.get_state().numpy())
    is_seeded = isinstance(thing, random.Random) and not isinstance(thing, random.SystemRandom)
    return thing.getstate() if is_seeded else None


def _frozen(state: Any) -> Any:
    if isinstance(state, dict):
        return [_frozen(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state


@contextmanager
def collector_paused() -> Iterator[None]:
    """Keep Python's garbage collector from running for a while."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _noting_entropy(run: Callable[[], T]) -> tuple[T, bool]:
    """What `run` gives, and whether it took a seed from the system, as default_rng() does."""
    takers: list[Any] = []

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event == "call" and frame.f_code is random.Random.seed.__code__:
            is_taken = frame.f_locals["a"] is None
        else:
            is_taken = event == "c_call" and function is os.urandom
        if is_taken and not _is_importing(frame):
            newest = (x for x in gc.get_objects(0)[::-1] if isinstance(x, np.random.BitGenerator))
            takers.append(next(newest, None) if event == "c_call" else None)

    previous: Any = sys.getprofile()
    sys.setprofile(watch)
    try:
        with collector_paused():  # so that the generator being made is among the youngest objects
            result = run()
    finally:
        sys.setprofile(previous if callable(previous) else None)
        if hasattr(previous, "enable"):  # cProfile's
            previous.enable()
    # RandomState(0) takes a seed too, and then drops it for the given one.
    return result, any(taker is None or taker.seed_seq is not None for taker in takers)


def _is_importing(frame: FrameType | None) -> bool:
    """Whether the seed is asked for by a module that is being imported."""
    while frame and frame.f_code is not without_draws.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
