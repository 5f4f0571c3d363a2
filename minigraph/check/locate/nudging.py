"""Change one value in the middle of a traced run, and see what follows from it."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from ...core import Array
from ..inputs.claim import EPS
from ..numeric.differences import scales
from .trace import RETURNED, Action, Execution, TracedRun, TracedValue, Use, holder_of

STEP = 1e-6  # relative to each entry
TOLERANCE = 1e-5  # of a slope, besides its own error
LARGEST_FACTOR = 1e5


class Slopes:
    """The slopes of the loss along two random directions of one value, measured when needed.

    It is false if the loss does not depend on the value, or not smoothly.
    """

    def __init__(self, change: Callable[[Array], float], at: Array, noise: float) -> None:
        random = np.random.default_rng(6)
        self.directions = random.normal(size=(min(at.size, 2), at.size)) * scales(at.ravel())
        self.change = functools.cache(lambda k, step: change(step * self.directions[k]))
        self.noise = noise

    @functools.cached_property
    def measured(self) -> tuple[Array, Array]:
        """Each direction's central difference, and its error."""
        ways = range(len(self.directions))
        right, left = (np.array([self.change(k, step) for k in ways]) for step in (STEP, -STEP))
        return (right - left) / (2 * STEP), (abs(right + left) + 16 * self.noise) / (2 * STEP)

    def __bool__(self) -> bool:
        if not self.change(0, STEP):
            return False
        slopes, errors = self.measured
        return bool(errors.max() < 1e-3 * np.abs(slopes).max())

    def factor(self, gradient: Array) -> float | None:
        """The round number c for which `gradient` is c times the true one, if there is one."""
        terms, rough = self.directions * gradient.ravel(), self.change(0, STEP) / STEP
        claimed, sizes = terms.sum(axis=1), np.linalg.norm(terms, axis=1)
        ratio = claimed[0] / rough if rough else 0
        if not 1 / LARGEST_FACTOR < abs(ratio) < LARGEST_FACTOR:
            return None
        if abs(claimed[0] - _rounded(ratio) * rough) > 1e-3 * sizes[0] or not self:
            return None  # one run is enough to turn most values away
        slopes, errors = self.measured
        clearest = np.argmax(np.abs(slopes))
        factor = _rounded(claimed[clearest] / slopes[clearest] or ratio)
        allowed = errors + TOLERANCE * sizes / abs(factor)
        return factor if np.all(np.abs(claimed / factor - slopes) <= allowed) else None

    def is_off_along(self, gradient: Array, part: Array) -> bool:
        """Whether the error of `gradient` is a multiple of `part`."""
        slopes, errors = self.measured
        miss, along = self.directions @ gradient.ravel() - slopes, self.directions @ part.ravel()
        if not along.any() or along.size < 2:
            return False
        left = miss - along * (miss @ along) / (along @ along)
        return bool(np.linalg.norm(left) <= errors.sum() + TOLERANCE * np.linalg.norm(miss))


def _rounded(ratio: float) -> float:
    """Any one number is a multiple of any other, so only N, N / 2 and their inverses count."""
    return round(2 * ratio) / 2 if abs(ratio) > 1 else 2 / round(2 / ratio)


class Forward:
    """The run of f. The gradient of any value in it is measured by nudging it and running on."""

    def __init__(self, trace: TracedRun, upstream: Array) -> None:
        self.trace, self.upstream = trace, upstream
        self.noise = EPS * float(np.linalg.norm(upstream * trace.result))
        self.slopes = functools.cache(self._slopes)

    def change(self, result: Array) -> float:
        """How far the loss is from the recorded one."""
        return float(self.upstream @ (result - self.trace.result))

    def _slopes(self, value: TracedValue, use: tuple[Execution, Use] | None = None) -> Slopes:
        """Through all later uses of a value, or through one step alone."""
        part = (...,) if use else written_part(value)

        def change(offset: Array) -> float:
            whole = np.zeros(value.data.shape)
            whole[part] = offset.reshape(whole[part].shape)
            with _Nudge(use[1].path if use else value.path, whole, value.in_place) as nudge:
                actions: dict[int, list[Action]]
                if use:
                    actions = {use[0].start: [nudge.apply], use[0].end: [nudge.take_back]}
                else:
                    actions = {value.time: [nudge.apply]}
                return self.change(_again(self.trace, actions))

        return Slopes(change, value.data[part], self.noise)


def written_part(value: TracedValue) -> tuple[Any, ...]:
    """Where a step such as `h[t] = ...` wrote. For other steps, that is the whole array."""
    if value.in_place and value.previous and value.previous.data.shape == value.data.shape:
        changed = np.nonzero(np.atleast_1d(value.data != value.previous.data))
        if value.data.ndim > 1 and changed[0].size:
            part = tuple(i[0] if (i == i[0]).all() else slice(None) for i in changed)
            if value.edited or slice(None) in part:  # the last single entry completes the array
                return part
    return (...,)


def effects(trace: TracedRun, value: TracedValue, offset: Array) -> dict[TracedValue, Array]:
    """The later values that an offset to one value changes, each with what it becomes."""
    changed: dict[TracedValue, Array] = {}

    def compare(later: TracedValue, frame: FrameType, returned: Any) -> None:
        now = np.asarray(holder_of(frame, returned, later.path)[later.path[-1]])
        if now.tobytes() != later.data.tobytes():
            changed[later] = now.copy()

    with _Nudge(value.path, offset, value.in_place, alone=value.source is not None) as nudge:
        actions: dict[int, list[Action]] = defaultdict(list, {value.time: [nudge.apply]})
        for later in trace.values:
            if later.written and later.time > value.time:
                actions[later.time].append(functools.partial(compare, later))
        _again(trace, actions)
    return changed


def _again(trace: TracedRun, actions: dict[int, list[Action]]) -> Array:
    try:
        return trace.again(actions)
    except Exception:  # the nudge left the domain, or led down another branch
        trace.budget.check()
        return np.full_like(trace.result, np.nan)


class _Nudge(contextlib.ExitStack):
    """An offset to what a path leads to. On exit, whatever it edited is as it was."""

    def __init__(
        self, path: tuple[Any, ...], offset: Array, in_place: bool, alone: bool = False
    ) -> None:
        super().__init__()
        self.path, self.offset, self.in_place, self.alone = path, offset, in_place, alone
        self.undo: Action = lambda frame, returned: None

    def apply(self, frame: FrameType, returned: Any) -> None:
        """Add the offset: in place if other names for the same array are to see it."""
        holder, key = holder_of(frame, returned, self.path), self.path[-1]
        old = holder[key]
        fixed = isinstance(holder, tuple) or self.path == (RETURNED,)
        editable = isinstance(old, np.ndarray) and old.flags.writeable
        if editable and (fixed or self.in_place or not (self.alone or old.base is not None)):
            self.callback(np.copyto, old, old.copy())
            self.undo = lambda frame, returned: np.copyto(old, old - self.offset)
            old += self.offset
        elif not fixed:
            new = holder[key] = old + self.offset[()]

            def put_back(holder: Any) -> None:
                with contextlib.suppress(LookupError):
                    holder[key] = old if holder[key] is new else holder[key]

            self.callback(put_back, holder)
            self.undo = lambda frame, returned: put_back(holder_of(frame, returned, self.path))

    def take_back(self, frame: FrameType, returned: Any) -> None:
        """Remove the offset, in the middle of the run."""
        self.undo(frame, returned)
