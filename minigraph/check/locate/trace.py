"""Watch plain Python code run, keep every float it writes, and run it again with one changed.

It reads bytecode and not source, so a script, a notebook cell and the prompt all look alike.
"""

from __future__ import annotations

import dis
import functools
import itertools
import os
import re
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...core import Array
from ...core.foreign import is_pandas

Action = Callable[[FrameType, Any], None]
"""Something to do at one event of a run. It gets the frame, and what the frame is returning."""

RETURNED = "return"  # the name of a function's result: no variable can have it
DEPTH, WIDTH = 4, 100  # how far into containers and objects to look
# The instructions after which a new line starts a new statement.
_ENDS = re.compile(
    "STORE_|DELETE_|POP_|JUMP|NOT_TAKEN|FOR_ITER|END_|RETURN|RAISE|RERAISE|RESUME|NOP"
)
_VARIABLE = re.compile("(LOAD|STORE)_(FAST|DEREF|GLOBAL|NAME)")
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[2]) + os.sep, "<frozen")


class OutOfTime(Exception):
    """The search has taken as long as it may."""


class Budget:
    """Some seconds of this thread's own time, so that a busy machine gives the same report."""

    def __init__(self, seconds: float) -> None:
        self.end = time.thread_time() + seconds

    def check(self) -> None:
        """Raise once they are spent."""
        if time.thread_time() > self.end:
            raise OutOfTime


@dataclass(eq=False)
class Statement:
    """A statement of the user's code, which may cover several lines."""

    code: CodeType
    line: int
    variables: set[str] = field(default_factory=set)
    words: set[Any] = field(default_factory=set)  # its attributes, operators and constants
    assigns_item: bool = False  # as in a[i] = 0


@dataclass(eq=False)
class Execution:
    """One run of a statement, from the event number `start` to the event number `end`."""

    statement: Statement
    caller: Execution | None
    call: int  # the same for all the steps of one call of a function
    start: int
    end: int = 0
    reads: list[Use] = field(default_factory=list)

    @property
    def callers(self) -> list[Execution]:
        """The steps that were waiting for this one, the innermost first."""
        return [self.caller, *self.caller.callers] if self.caller else []


@dataclass(eq=False)
class TracedValue:
    """What one variable, entry of a container or attribute held at one time."""

    name: str  # as in the code: z, self.W, grads['b']
    path: tuple[Any, ...]
    data: Array
    step: Execution
    written: bool  # by its step; if not, the step found it there
    previous: TracedValue | None = None  # what it replaced
    in_place: bool = False  # whether it is `previous` after an edit
    edited: bool = False  # whether a later step edits it in place
    source: TracedValue | None = None  # the value that this is only another name for

    @property
    def time(self) -> int:
        """The event at which it was seen."""
        return self.step.end if self.written else self.step.start


class Use(NamedTuple):
    """A value that a step could read, and the path by which it could."""

    value: TracedValue
    path: tuple[Any, ...]


@functools.lru_cache(maxsize=256)
def _statements(code: CodeType, filename: str) -> dict[int, Statement]:
    """The statement of each instruction. Code objects of different files can compare equal."""
    found, statement, ended = {}, Statement(code, code.co_firstlineno), True
    for op in dis.get_instructions(code):
        if line := op.positions and op.positions.lineno:
            if ended and line != statement.line:
                statement = Statement(code, line)
            statement.line = min(statement.line, line)
        names = op.argval if op.opcode in dis.haslocal and type(op.argval) is tuple else [op.argval]
        if _VARIABLE.match(op.opname):
            statement.variables.update(names)
        elif op.opname == "BINARY_OP" or isinstance(op.argval, str | float):
            statement.words.add(op.argrepr if op.opname == "BINARY_OP" else op.argval)
        elif op.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and type(op.argval) is int:
            statement.words.add(op.argval)
        statement.assigns_item |= op.opname == "STORE_SUBSCR"
        found[op.offset], ended = statement, bool(_ENDS.match(op.opname))
    return found


def _is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "-packages" in file


def traced(run: Callable[[], Any], on_call: Callable[[FrameType, str, Any], Any]) -> Any:
    """Run with a trace function of ours, and put back that of a debugger or a coverage tool."""

    def with_ours() -> Any:
        sys.settrace(on_call)
        return run()

    before = sys.gettrace()
    sys.settrace(None)
    try:
        return sys.call_tracing(with_ours, ())  # tracing is otherwise off at a debugger's prompt
    finally:
        sys.settrace(before)


def parts_of(thing: Any) -> Any:
    """A container itself, or the attributes of an object that is no module."""
    if isinstance(thing, dict | list | tuple):
        return thing
    return None if isinstance(thing, ModuleType) else getattr(thing, "__dict__", None)


def _is_float(thing: Any) -> bool:
    if isinstance(thing, np.ndarray) or is_pandas(thing):
        return bool(np.asarray(thing).dtype.kind == "f" and thing.size)
    return isinstance(thing, float | np.floating)


def _floats(
    holder: Any, path: tuple[Any, ...], name: str, words: set[Any]
) -> Iterator[tuple[Any, tuple[Any, ...], str]]:
    """Each float or array of floats at the end of a path, or inside what is there."""
    thing = holder[path[-1]]
    if _is_float(thing):
        yield holder, path, name
    elif len(path) <= DEPTH and isinstance(parts := parts_of(thing), dict | list | tuple):
        keys = list(parts) if isinstance(parts, dict) else range(len(parts))
        named = [key for key in keys if isinstance(key, str) and key in words]
        for key in named if named or parts is not thing else keys[-WIDTH:]:
            label = f"{name}[{key!r}]" if parts is thing else f"{name}.{key}"
            yield from _floats(parts, (*path, key), label, words)


def _scope(frame: FrameType, returned: Any, name: str) -> Any:
    if name == RETURNED:
        return {RETURNED: returned}
    return names if name in (names := frame.f_locals) else frame.f_globals


def holder_of(frame: FrameType, returned: Any, path: tuple[Any, ...]) -> Any:
    """The scope or container that holds what a path leads to, under the path's last key."""
    holder = _scope(frame, returned, path[0])
    for key in path[:-1]:
        holder = parts_of(holder[key])
    return holder


def _likely(uses: list[Use], variables: list[Any]) -> list[Use]:
    """Of a long list such as `h`, a statement in `t` reads an end, or an entry next to `h[t]`."""
    counters = [value for value in variables if isinstance(value, int | np.integer)]
    if not counters or len(uses) <= 12:
        return uses
    near = {0, *(t + offset for t in counters for offset in (-1, 0, 1))}
    last = {use.path[:-1]: use for use in uses}.values()
    return [u for u in uses if type(u.path[-1]) is not int or u.path[-1] in near or u in last]


class TracedRun:
    """One recorded run of a function with no arguments, which can be run again."""

    def __init__(self, run: Callable[[], Array], budget: Budget, files: set[str]) -> None:
        self.run, self.budget = run, budget
        self.files = files  # these are the user's, even if they are installed as a library
        self.values: list[TracedValue] = []
        self.steps: list[Execution] = []
        self._lines: list[int] = []  # of each event
        self._open: dict[FrameType, Execution] = {}
        self._by_place: dict[Any, tuple[Any, Any, TracedValue]] = {}  # it keeps both ids in use
        self._by_array: dict[int, tuple[Array, TracedValue]] = {}
        self.result = self._follow(self._record)
        self._by_place, self._by_array = {}, {}

    def again(self, actions: dict[int, list[Action]]) -> Array:
        """Run again, acting at the given events. After the last it goes on at full speed."""
        clock, last = itertools.count(), max(actions)

        def visit(frame: FrameType, event: str, returned: Any) -> None:
            if (now := next(clock)) in actions:
                if frame.f_lineno != self._lines[now]:
                    raise LookupError("this run has taken another path")
                for action in actions[now]:
                    action(frame, returned)
                if now == last:
                    sys.settrace(None)

        return self._follow(visit)

    def _follow(self, visit: Callable[[FrameType, str, Any], None]) -> Array:
        def on_event(frame: FrameType, event: str, returned: Any) -> Any:
            if event != "exception":
                visit(frame, event, returned)
            return on_event

        def on_call(frame: FrameType, *_: Any) -> Any:
            file = frame.f_code.co_filename
            return on_event if file in self.files or not _is_library(file) else None

        self.budget.check()
        return traced(self.run, on_call)

    def _record(self, frame: FrameType, event: str, returned: Any) -> None:
        now, step = len(self._lines), self._open.get(frame)
        self._lines.append(frame.f_lineno)
        statement = _statements(frame.f_code, frame.f_code.co_filename).get(frame.f_lasti)
        if step and event == "line" and statement is step.statement:
            return
        self.budget.check()
        if step:
            step.end = now
            # Python 3.11 runs a comprehension as a function. Its result belongs to the caller.
            returns = event == "return" and not frame.f_code.co_name.endswith("comp>")
            names = [*sorted(step.statement.variables), *([RETURNED] * returns)]
            self._look(frame, returned, step, names, written=True)
            del self._open[frame]
        if statement and event == "line":
            caller = step.caller if step else next(reversed(self._open.values()), None)
            step = self._open[frame] = Execution(statement, caller, step.call if step else now, now)
            found = self._look(frame, None, step, sorted(statement.variables), written=False)
            step.reads = _likely(found, [frame.f_locals.get(name) for name in statement.variables])
            self.steps.append(step)

    def _look(
        self, frame: FrameType, returned: Any, step: Execution, names: list[str], written: bool
    ) -> list[Use]:
        """Record whatever is new under the given names."""
        uses = []
        for root in names:
            if root not in (scope := _scope(frame, returned, root)):
                continue
            for holder, path, name in _floats(scope, (root,), root, step.statement.words):
                is_local = holder is scope and scope is not frame.f_globals
                place = ((step.call,) if is_local else id(holder), path[-1])
                value = self._seen(place, holder, TracedValue(name, path, None, step, written))
                uses.append(Use(value.source or value, path))
        return uses

    def _seen(self, place: Any, holder: Any, new: TracedValue) -> TracedValue:
        """The value in a place: one that is known already, or else `new`, filled in."""
        thing = holder[new.path[-1]]
        _, held, before = self._by_place.get(place, (None, None, None))
        _, known = self._by_array.get(id(thing), (None, None))
        latest = known or (before if held is thing else None)
        same = latest is not None and latest.data.tobytes() == np.asarray(thing).tobytes()
        if latest and same and held is thing:
            return latest
        new.previous = before
        if known and same:
            new.data, new.source = known.data, known
        else:
            new.data, new.previous, new.in_place = np.array(thing), known or before, bool(known)
            if known:
                known.edited = True
            if isinstance(thing, np.ndarray):
                self._by_array[id(thing)] = (thing, new)
        self._by_place[place] = (holder, thing, new)
        self.values.append(new)
        return new
