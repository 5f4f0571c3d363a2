"""Refuse what a graph would get wrong if it were recorded once and run on other values.

It would keep one draw of random numbers, and it would look a scalar up by its node's identity.
"""

import gc
import pickle
import random
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..core import GraphError, Node, as_node, in_order
from ..core.containers import leaves
from ..core.in_place import READING_HISTORY
from ..core.tracing import MAKE_NODE, Trace, refuse_if_compiling

_GENERATORS = (np.random.BitGenerator, np.random.RandomState)
_NAMESPACES = (ModuleType, SimpleNamespace)  # followed only by the names that the code uses
_MAKE_GENERATORS = {"default_rng", "Generator", "RandomState", "Random", "secrets", "torch"}
_ENTROPY = {"urandom", "seed", "rand", "randn"}  # the C functions that a new generator starts from
_DRAW_OUTSIDE = "draw them outside and pass them in, as in f(x, mask)"
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "pandas", "sklearn", "torch", "jax"}


def is_library(module: str, *others: str) -> bool:
    """Whether a module is one whose code would take long to follow, and tell little."""
    return (package := module.partition(".")[0]) in _LIBRARIES or package in others


def is_librarys_call(depth: int = 1) -> bool:
    """Whether the caller of the function that asks is minigraph's own code."""
    return str(sys._getframe(depth + 1).f_globals.get("__name__")).startswith("minigraph.")


class Scalar(Node):
    """A node with no axes. The library keys nodes by identity; in `set(y)` the value is meant."""

    __slots__ = ()

    def __hash__(self) -> int:
        # This is is_librarys_call, written out, since each sweep comes here many times for a node.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("minigraph."):
            way_out = "look it up outside, or index mg.constant(table) with it"
            refuse_if_compiling("a number that varies as a key of a dict or a set", way_out, self)
        return object.__hash__(self)


def is_list(leaf: Any) -> bool:
    """Whether this is a list of numbers, or the node that stands for one in `mg.compile`."""
    return isinstance(leaf, list) or (isinstance(leaf, Scalar) and leaf.ndim > 0)


def traced(trace: Trace, run: Callable[[], Any]) -> Any:
    """Call `run` in a trace. An op's result with no axes is a `Scalar`, unless a rule made it."""
    in_rule = READING_HISTORY.get
    token = MAKE_NODE.set(lambda x, *rest: (Node if x.ndim or in_rule() else Scalar)(x, *rest))
    try:
        with trace.running():
            return run()
    finally:
        MAKE_NODE.reset(token)


def recorded_once(run: Callable[[], Any], roots: list[Any], trace: Trace) -> Any:
    """Call `run` in a trace, and raise if it draws numbers that would differ the next time.

    Args:
        run: What calls the user's function.
        roots: That function, and any arguments through which it may reach a generator.
        trace: That of the transform which repeats the graph.
    """
    generators, names = _reachable(roots)
    called, may_make_one = dict[str, Any](), bool(names & _MAKE_GENERATORS)
    if listens := may_make_one and not sys.getprofile():  # listening is slow, so it takes a hint
        sys.setprofile(lambda _, event, f: event == "c_call" and called.setdefault(f.__name__))
    try:
        before, result, after = _states(generators), traced(trace, run), _states(generators)
    finally:
        if listens:
            sys.setprofile(None)
    if after != before or (called.keys() & _ENTROPY if listens else may_make_one):
        # If it seeds what it draws from, each run is the same. So may two tosses of a coin be.
        first = _constants(result), after
        if any((_constants(traced(trace, run)), _states(generators)) != first for _ in range(20)):
            raise GraphError(f"{trace.name} would repeat the same random numbers: {_DRAW_OUTSIDE}")
    return result


def _reachable(roots: list[Any]) -> tuple[list[Any], set[str]]:
    """The generators that the user's objects and code refer to, and the names in that code."""
    found, names, new = dict[int, Any](), set[str](), roots
    while new := [x for x in filter(gc.is_tracked, new) if id(x) not in found]:
        found |= {id(x): x for x in new}
        new = [x for thing in new for x in _held_by(thing, names)]
        new += [vars(x).get(y) for x in found.values() if type(x) in _NAMESPACES for y in names]
    things = found.values()
    return [x for x in things if isinstance(x, _GENERATORS) or type(x) is random.Random], names


def _held_by(thing: Any, names: set[str]) -> list[Any]:
    """What an object refers to. The names in a user's function are added to `names`."""
    if not isinstance(thing, FunctionType):
        is_end = isinstance(thing, type) and is_library(thing.__module__, "minigraph")
        return [] if is_end or isinstance(thing, (*_NAMESPACES, Node)) else gc.get_referents(thing)
    is_users = not is_library(thing.__globals__.get("__name__", ""), "minigraph")
    names.update(used := _names(thing.__code__) if is_users else ())
    parts = thing.__closure__, thing.__defaults__, thing.__kwdefaults__
    return [*parts, *map(thing.__globals__.get, used)]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(x) for x in code.co_consts if isinstance(x, CodeType)))


def _states(generators: list[Any]) -> Any:
    return random.getstate(), pickle.dumps([np.random.get_state(legacy=False), generators])


def _constants(result: Any) -> list[bytes]:
    return [pickle.dumps(x.raw) for x in in_order(map(as_node, leaves(result))) if x.op is None]
