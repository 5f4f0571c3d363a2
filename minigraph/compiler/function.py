"""`mg.compile`: trace once for each signature, and then run the generated code."""

import functools
import gc
import operator
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..containers import mapped
from ..core import Array, Node, tick
from ..core.arrays import QUIET, on_device, to_device_of
from ..core.guards import warn_non_finite
from ..core.tracing import TRACES
from ..transforms import plain
from .algebra import ALGEBRA
from .blocks import in_blocks
from .bounds import with_cheaper_tests
from .program import rewritten
from .recording import Recording, record, to_program
from .runtime import NotFinite
from .signature import HasNode, describe
from .simplify import SIMPLIFY
from .source import Code, write
from .tuning import tuned
from .vectorize import vectorized

MAX_TRACES = 32
MAX_VERSIONS = 8


@dataclass
class _Versions:
    """The code for one signature."""

    # The first counts on finite values, and raises NotFinite at any other. Each further one was
    # traced at a harmless inf or NaN that those before it gave up on.
    codes: list[Code]
    mixed: bool = False  # whether some arguments must be moved to the others' GPU
    used: int = 0  # when it was last called


class Compiled:
    """A function that runs as generated NumPy code. `source` is the code last used."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._cache: dict[Hashable, _Versions] = {}
        self._last: Code | None = None

    @property
    def source(self) -> str:
        """The Python source of the last call."""
        if self._last is None:
            raise AttributeError(
                "there is no source yet: call the function once, to fix its shapes"
            )
        return self._last.source

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Run the code for these arguments' shapes and types, tracing first if they are new."""
        signature: list[Hashable] = [len(args)]
        values: list[Array] = []
        try:
            describe((*args, keywords) if keywords else args, signature, values)
        except HasNode:
            return self._f(*args, **keywords)
        if TRACES.get():  # an outer transform needs the graph, since f may close over its nodes
            return self._f(*args, **keywords)
        key = tuple(signature)
        versions = self._cache.get(key) or self._trace(key, args, keywords, values)
        versions.used = tick()
        if versions.mixed:
            values = _together(values)
        for code in versions.codes:
            self._last = code
            try:
                return QUIET.copy().run(code.run, *values)
            except NotFinite:
                continue
        return self._run_eagerly(versions, args, keywords, values)

    def _trace(self, key: Hashable, args: Any, keywords: Any, values: list[Array]) -> _Versions:
        moved = _together(values)
        with _collector_paused():
            code = self._generate(record(self._f, args, keywords, moved, checked=False))
        by_use = sorted(self._cache.items(), key=lambda item: item[1].used)
        versions = _Versions([code], mixed=any(map(operator.is_not, moved, values)))
        self._cache = dict([*by_use[1 - MAX_TRACES :], (key, versions)])
        return versions

    def _run_eagerly(
        self, versions: _Versions, args: Any, keywords: Any, values: list[Array]
    ) -> Any:
        """After an inf or a NaN, the graph decides: it skips untaken branches, or it warns."""
        recording = record(self._f, args, keywords, values, checked=True)
        if recording.trace.problems:
            warn_non_finite(recording.trace.problems[0][0])
        elif len(versions.codes) < MAX_VERSIONS:
            versions.codes.append(self._generate(recording))
        return mapped(recording.result, lambda x, _: plain(x) if isinstance(x, Node) else x)

    def _generate(self, recording: Recording) -> Code:
        # Constants are written with str(), which NumPy's legacy print mode cuts to 12 digits.
        with np.errstate(all="ignore"), np.printoptions(legacy=False):
            program = rewritten(to_program(recording), SIMPLIFY)
            if not recording.on_device:  # what is fast in NumPy says nothing about a GPU
                assume_finite = not recording.trace.checked
                if sum(bool(step.shape) for step in program.steps) > len(program.steps) // 20:
                    if assume_finite:
                        program = rewritten(with_cheaper_tests(program), SIMPLIFY, ALGEBRA)
                    program = tuned(program, assume_finite)
                batched = vectorized(program)
                program = in_blocks(program) if batched is program else batched
            return write(program, getattr(self._f, "__name__", ""), recording)


def _together(values: list[Array]) -> list[Array]:
    """Host arrays join the other arguments on their GPU, as the operands of an op do."""
    device = next(filter(on_device, values), None)
    return [
        to_device_of(value, device) if isinstance(value, np.ndarray) else value for value in values
    ]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Tracing makes many objects and no cycles: looking for some would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def compile(f: Callable[..., Any]) -> Compiled:
    """Make a pure function fast, by running it as generated NumPy code.

    Arrays, floats and the variables that f closes over are live. Python ints, bools, strings
    and None are static: each new value is traced anew, as is each new shape or dtype.

    >>> slope = mg.compile(mg.grad(lambda x: np.sum(np.sin(x))))
    >>> slope(np.zeros(2))
    array([1., 1.])
    >>> "np.cos(x)" in slope.source
    True
    """
    if not callable(f):
        raise TypeError(f"mg.compile takes a function, and got a {type(f).__name__}")
    return Compiled(f)
