"""`mg.compile`: trace once for each signature and state, and then run the generated code."""

import contextlib
import functools
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, is_dataclass
from types import MethodType
from typing import Any

import numpy as np

from ..captured import Captured
from ..core import Array, GraphError, Kind, Node, Primitive, tick
from ..core.arrays import on_device, raw_of, to_device_of, to_host
from ..core.containers import leaves, mapped
from ..core.foreign import is_pandas, labels_of
from ..core.tracing import TRACES
from ..randomness import may_draw
from ..transforms import plain
from .emit.runtime import CannotRun, NotFinite
from .trace.signature import Call, HasNode, describe
from .trace.variables import depends_on_variable
from .trace.versions import Versions

MAX_TRACES = 32
MAX_MISSES = 3  # calls in a row that are each traced; after that, tracing is not worth its time
RECHECK = 8  # how often a state that keeps changing is looked at again
# Code that uses one of these may take another branch for a node, so its first result is checked.
_TELL_NODES_APART = {"isinstance", "isscalar", "issparse", "iterable", "Exception", "TypeError"}


@dataclass
class _Entry:
    """All that is kept for one signature."""

    kept: list[Any]  # the objects whose ids are in the signature, so that no other gets those
    mixed: bool  # whether some arguments must be moved to the others' GPU
    states: list[Versions] = field(default_factory=list)  # the last two, for a flag that flips
    misses: int = 0  # calls in a row that found a new state
    obstacle: str = ""  # why it will never be compiled, if so
    used: int = 0  # when it was last called


class Compiled:
    """A function that runs as generated NumPy code. `source` is the code last used."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._name = f, str(getattr(f, "__name__", "compiled"))
        self._cache: dict[Hashable, _Entry] = {}
        self._last: Versions | str = "call the function once, to fix its shapes"

    @property
    def source(self) -> str:
        """The Python source of the last call."""
        if isinstance(self._last, str):
            raise AttributeError(f"there is no source: {self._last}")
        return self._last.source

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """Run the code for these arguments' shapes and types, tracing first if they are new."""
        if TRACES.get():  # an outer transform needs the graph, since f may close over its nodes
            return self._f(*args, **keywords)
        signature: list[Hashable] = [len(args)]
        values: list[Array] = []
        others: list[Any] = []
        try:
            describe((*args, keywords) if keywords else args, signature, values, others)
        except HasNode:
            return self._f(*args, **keywords)
        key = tuple(signature)
        entry = self._cache.get(key) or self._add_entry(key, values, others)
        entry.used = tick()
        call = Call(args, keywords, _together(values) if entry.mixed else values, others)
        try:
            for state in entry.states:
                if state.snapshot.holds():
                    entry.misses, self._last = 0, state
                    return state.run(call) if state.all else self._trace(entry, call)
            return self._in_new_state(entry, call)
        except CannotRun as reason:
            self._last = f"the last call ran uncompiled, since {reason}"
        return mapped(self._f(*args, **keywords), _as_result)

    def _add_entry(self, key: Hashable, values: list[Array], others: list[Any]) -> _Entry:
        is_mixed = any(map(operator.is_not, _together(values), values))
        entry = _Entry([x for x in others if labels_of(x) is None], is_mixed)
        by_use = sorted(self._cache.items(), key=lambda item: item[1].used)
        self._cache = dict([*by_use[1 - MAX_TRACES :], (key, entry)])
        return entry

    def _captured(self, call: Call) -> Captured:
        return Captured(self._f, *(x for x in call.others if labels_of(x) is None))

    def _in_new_state(self, entry: _Entry, call: Call) -> Any:
        if entry.obstacle:
            raise CannotRun(entry.obstacle)
        entry.misses += 1
        if entry.misses <= MAX_MISSES:
            return self._trace(entry, call)
        if (entry.misses - MAX_MISSES) % RECHECK == 1:
            entry.states = [Versions(self._f, self._name, self._captured(call))]
        raise CannotRun("what the function reads changes from call to call")

    def _trace(self, entry: _Entry, call: Call) -> Any:
        captured, started = self._captured(call), tick()
        if obstacle := _obstacle(captured):
            entry.obstacle = obstacle
            raise CannotRun(obstacle)
        state = Versions(self._f, self._name, captured)
        try:
            state.trace(call, captured)
        except Exception as error:
            entry.misses = 0  # so that a refusal is repeated
            state.snapshot.restore()
            if isinstance(error, GraphError | TypeError) and any(map(self._is_model, call.others)):
                entry.obstacle = f"it could not be traced on a dataclass's fields: {error}"
                raise CannotRun(entry.obstacle) from None
            raise
        self._last = state
        if state.snapshot.holds():
            given = mapped((call.args, call.keywords), lambda leaf, _: leaf)  # before any edit
            result = state.run(call)
            if not _TELL_NODES_APART.isdisjoint(captured.names) and self._differs(result, *given):
                entry.obstacle = "the function treats a node and a plain value differently"
                raise CannotRun(entry.obstacle)
            entry.states = [state, *(old for old in entry.states[:1] if old.all)]
            return result
        # The function changed what it reads, so this trace is good for this call alone, and only
        # if it left no node there.
        reached = self._captured(call).objects.values()
        if not any(isinstance(x, Node) and x.born > started for x in reached):
            with contextlib.suppress(NotFinite, CannotRun):
                return state.run_one(state.all[0], call)
        state.snapshot.restore()
        raise CannotRun("the function changes what it reads")

    def _differs(self, result: Any, args: Any, keywords: Any) -> bool:
        """Whether the function gives something else on the plain arguments."""
        try:
            with np.errstate(all="ignore"):
                ours, theirs = (_numbers(x) for x in (result, self._f(*args, **keywords)))
        except Exception:  # it needs nodes, so it has no other meaning
            return False
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        return ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-3, 1e-5 * scale, True)

    def _is_model(self, kind: Any) -> bool:
        """Such a dataclass is not mere data: its methods may use a float in `if self.rate > 0`."""
        methods = [vars(base) for base in kind.__mro__] if isinstance(kind, type) else []
        has_ours = any("__call__" in x or any(y is self for y in x.values()) for x in methods)
        return has_ours and is_dataclass(kind)


def _numbers(result: Any) -> Array:
    arrays = [to_host(raw_of(leaf)).ravel() for leaf in leaves(result)]
    return np.concatenate([[0.0], *(x for x in arrays if x.dtype.kind in "fiub")])


def _obstacle(captured: Captured) -> str:
    if not captured.is_complete:
        return "the function reads a clock, a file or an iterator"
    ops = (x for x in captured.objects.values() if isinstance(x, Primitive))
    draws = any(op.kind is Kind.CUSTOM and may_draw(Captured(op.forward)) for op in ops)
    return "one of its primitives may draw random numbers" if draws else ""


def _as_result(leaf: Any, path: Any) -> Any:
    """What the function itself gave, in the form that compiled code would."""
    if isinstance(leaf, Node):
        return leaf if depends_on_variable(leaf) else plain(leaf)
    return np.array(leaf) if isinstance(leaf, np.ndarray | list) or is_pandas(leaf) else leaf


def _together(values: list[Array]) -> list[Array]:
    """Host arrays join the other arguments on their GPU, as the operands of an op do."""
    device = next(filter(on_device, values), None)
    return [
        to_device_of(value, device) if isinstance(value, np.ndarray) else value for value in values
    ]


def compile(f: Callable[..., Any]) -> Compiled:
    """Make a function or a method fast, by running it as generated NumPy code.

    Arrays and floats among the arguments are live. Any other argument is static: each new one is
    traced anew, as is each new shape or dtype, and any change in what f closes over.

    >>> slope = mg.compile(mg.grad(lambda x: np.sum(np.sin(x))))
    >>> slope(np.zeros(2))
    array([1., 1.])
    >>> "np.cos(x)" in slope.source
    True
    """
    if not callable(f):
        raise TypeError(f"mg.compile takes a function, and got a {type(f).__name__}")
    return Compiled(f)
