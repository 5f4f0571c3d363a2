"""`mg.compile`: trace once for each signature and state, and then run the generated code."""

import functools
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from ..captured import Captured
from ..containers import mapped
from ..core import Array, Kind, Node, Primitive, tick
from ..core.arrays import on_device, to_device_of
from ..core.foreign import labels_of
from ..core.guards import warn_non_finite
from ..core.tracing import TRACES
from ..randomness import collector_paused, may_draw, without_draws
from ..transforms import plain
from . import alerts
from .labels import Labels, is_pandas
from .passes import generate
from .recording import Recording, record, write_back
from .runtime import NotFinite
from .signature import HasNode, describe
from .snapshot import Snapshot
from .source import Code
from .variables import AsNodes, depends_on_variable

MAX_TRACES = 32
MAX_VERSIONS = 8
MAX_MISSES = 2  # calls in a row that are traced again; after that, tracing is not worth its time
RECHECK = 8  # how often a state that keeps changing is looked at again


class _Call(NamedTuple):
    """The arguments, as they were given and as `describe` sorted them."""

    args: tuple[Any, ...]
    keywords: dict[str, Any]
    values: list[Array]
    others: list[Any]


class _Version(NamedTuple):
    """Generated code, and what is left to do with its result."""

    code: Code
    may_hide_nan: bool
    edits: list[Any]
    as_nodes: AsNodes | None


@dataclass
class _State:
    """The code for one state of all that the function reads."""

    snapshot: Snapshot
    # The first counts on finite values, and raises NotFinite at any other. Each further one was
    # traced at a harmless inf or NaN that those before it gave up on.
    versions: list[_Version] = field(default_factory=list)
    labels: Labels | None = None


@dataclass
class _Entry:
    """All that is kept for one signature."""

    kept: list[Any]  # the objects whose ids are in the signature, so that no other gets those
    mixed: bool  # whether some arguments must be moved to the others' GPU
    states: list[_State] = field(default_factory=list)  # the last two, for a flag that flips
    misses: int = 0  # calls in a row that found a new state
    used: int = 0  # when it was last called


class Compiled:
    """A function that runs as generated NumPy code. `source` is the code last used."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._name = f, str(getattr(f, "__name__", "compiled"))
        self._cache: dict[Hashable, _Entry] = {}
        self._last: Code | str = "call the function once, to fix its shapes"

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
        call = tuple.__new__(
            _Call, (args, keywords, _together(values) if entry.mixed else values, others)
        )
        for state in entry.states:
            if state.snapshot.holds():
                entry.misses = 0
                return self._run(state, call) if state.versions else self._trace(entry, call)
        entry.misses += 1
        if entry.misses <= 1 + MAX_MISSES:
            return self._trace(entry, call)
        if (
            entry.misses % RECHECK == 2 + MAX_MISSES
            and (captured := self._captured(call)).is_complete
        ):
            entry.states = [_State(Snapshot(captured))]
        return self._call_itself(call, "what the function reads changes from call to call")

    def _add_entry(self, key: Hashable, values: list[Array], others: list[Any]) -> _Entry:
        is_mixed = any(map(operator.is_not, _together(values), values))
        entry = _Entry([x for x in others if labels_of(x) is None], is_mixed)
        by_use = sorted(self._cache.items(), key=lambda item: item[1].used)
        self._cache = dict([*by_use[1 - MAX_TRACES :], (key, entry)])
        return entry

    def _captured(self, call: _Call) -> Captured:
        return Captured(self._f, *(x for x in call.others if labels_of(x) is None))

    def _trace(self, entry: _Entry, call: _Call) -> Any:
        captured = self._captured(call)
        if not captured.is_complete:
            return self._call_itself(call, "the function reads a clock, a file or an iterator")
        ops = (x for x in captured.objects.values() if isinstance(x, Primitive))
        if any(op.kind is Kind.CUSTOM and may_draw(Captured(op.forward)) for op in ops):
            return self._call_itself(call, "one of its primitives may draw random numbers")
        state, misses = _State(Snapshot(captured)), entry.misses
        entry.misses = 0  # so that a refusal is repeated
        with collector_paused():  # tracing makes many objects and no cycles
            recording = without_draws(
                lambda: self._record(call, state, checked=False),
                captured,
                "mg.compile would keep the first call's random numbers for ever",
            )
            state.versions.append(self._version(recording))
        entry.misses = misses
        if any(map(is_pandas, call.others)):
            state.labels = Labels(call.others, recording.order, captured)
        if state.snapshot.holds():
            entry.states = [state, *(old for old in entry.states[:1] if old.versions)]
            return self._run(state, call)
        # The function changed what it reads, so this trace was good for this call alone.
        reached = self._captured(call).objects.values()
        if not any(isinstance(x, Node) and x.born > recording.started for x in reached):
            try:
                return self._run_version(state.versions[0], state, call)
            except NotFinite:
                pass
        state.snapshot.restore()
        return self._call_itself(call, "the function changes what it reads")

    def _record(self, call: _Call, state: _State, checked: bool) -> Recording:
        recording = record(self._f, call.args, call.keywords, call.values, checked)
        state.snapshot.watch(recording.values_read())
        return recording

    def _version(self, recording: Recording) -> _Version:
        chooses = any(node.op and node.op.name == "where" for node in recording.order)
        may_hide_nan = chooses or bool(recording.trace.watched)
        code = generate(recording, self._name)
        return _Version(code, may_hide_nan, recording.edits, self._as_nodes(recording))

    def _as_nodes(self, recording: Recording) -> AsNodes | None:
        has_variables = any(node.is_variable for node in recording.closed_over())
        is_needed = has_variables and any(map(depends_on_variable, recording.outputs()))
        return AsNodes(recording, self._name) if is_needed else None

    def _run(self, state: _State, call: _Call) -> Any:
        if state.labels and not state.labels.fit(call.others):
            return self._call_itself(call, "pandas data had a NaN, or labels that need aligning")
        for version in state.versions:
            try:
                return self._run_version(version, state, call)
            except NotFinite:
                continue
        # After an inf or a NaN, the graph decides: it skips untaken branches, or it warns.
        recording = self._record(call, state, checked=True)
        if recording.trace.problems:
            warn_non_finite(recording.trace.problems[0][0])
        elif len(state.versions) < MAX_VERSIONS:
            state.versions.append(version := self._version(recording))
            return self._run_version(version, state, call)
        result = mapped(recording.result, lambda x, _: plain(x) if isinstance(x, Node) else x)
        return _finished(result, recording.edits, self._as_nodes(recording), call)

    def _run_version(self, version: _Version, state: _State, call: _Call) -> Any:
        code, may_hide_nan, edits, as_nodes = version
        self._last, context = code, alerts.LOGGING.copy()
        result = context.run(code.run, *call.values)
        if met := context.get(alerts.MET):
            if state.labels and any(message.startswith("invalid") for message in met):
                return self._call_itself(call, "a NaN arose in pandas data")
            overflowed = any(message.startswith("overflow") for message in met)
            if overflowed and version is state.versions[0] and alerts.not_finite(result):
                raise NotFinite  # regrouping the factors may be to blame
            alerts.report(met, result, call.values, self._name, may_hide_nan)
        return _finished(result, edits, as_nodes, call) if edits or as_nodes else result

    def _call_itself(self, call: _Call, reason: str) -> Any:
        """Where no trace holds, f is right as it stands. Its results take the usual form."""
        self._last = f"the last call ran uncompiled, since {reason}"
        return mapped(self._f(*call.args, **call.keywords), _as_result)


def _finished(result: Any, edits: list[Any], as_nodes: AsNodes | None, call: _Call) -> Any:
    result = as_nodes(result, call.values) if as_nodes else result
    return write_back(result, edits, (call.args, call.keywords)) if edits else result


def _as_result(leaf: Any, path: Any) -> Any:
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
