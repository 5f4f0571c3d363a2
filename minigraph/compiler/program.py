"""A graph without its values, and the passes that every rewrite relies on."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..core import Array
from ..core.arrays import sealed
from ..ops import BUILT_IN

UFUNCS = {name for name, op in BUILT_IN.items() if isinstance(op.forward, np.ufunc)}
UFUNCS |= {"add", "subtract", "multiply", "divide", "negative", "fmax"}  # each is also np.<name>
ELEMENTWISE = UFUNCS | {"power", "reciprocal", "where", "astype", "sech_squared"}
LARGE = 4096  # entries from which a pass over an array costs more than a call
EFFECTS = ("require_finite", "store")  # steps that are run for what they do, not for a value


@dataclass(eq=False, slots=True, repr=False)
class Step:
    """One operation. `op` is a built-in primitive's name, or one of the compiler's own."""

    op: str
    inputs: tuple[Step, ...]
    params: dict[str, Any]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    known: Array = None  # the value, if it is the same on every call
    hint: str = ""  # what to call it in the source
    stands_out: bool = False  # whether a reader would look for it, so that it gets its own line
    gradient_of: Step | None = None

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    def take_name_of(self, other: Step) -> None:
        """Be called what the step that this one replaces was, unless that would say less."""
        if not self.stands_out and (other.hint or other.gradient_of):
            self.hint, self.stands_out = other.hint, other.stands_out
            self.gradient_of = other.gradient_of or self.gradient_of

    def equals(self, number: float) -> bool:
        """Whether this is a scalar constant with that value."""
        return self.known is not None and not self.shape and bool(self.known == number)


@dataclass
class Program:
    """Steps in the order they run."""

    arguments: list[Step]
    steps: list[Step]
    outputs: list[Step]


Rewrite: TypeAlias = Callable[["Builder", Step], Step | None]
"""Gives a step with the same value, shape and type as the one it is shown, or None."""

Rewrites: TypeAlias = Mapping[str, Sequence[Rewrite]]


class Builder:
    """Collects steps. It rewrites each as it arrives, and never holds one computation twice."""

    def __init__(self, rewrites: Rewrites) -> None:
        self.rewrites = rewrites
        self.steps: list[Step] = []
        self._seen: dict[Hashable, Step] = {}

    def add(self, step: Step) -> Step:
        """Add a step whose inputs are here already, and return the one that stands for it."""
        for rewrite in self.rewrites.get(step.op, ()):
            if (better := rewrite(self, step)) is not None:
                return better
        twin = self._seen.setdefault(_identity(step), step)
        if twin is step:
            self.steps.append(step)
        return twin

    def make(self, op: str, *inputs: Step, like: Step, **params: Any) -> Step:
        """Add a step with the type of `like`, and its shape unless the op decides that."""
        shape = params.get("shape", like.shape)
        if op in ELEMENTWISE:
            shapes = {source.shape for source in inputs}
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        return self.add(Step(op, inputs, params, shape, like.dtype))

    def constant(self, value: Array, hint: str = "") -> Step:
        """Add a value that is known now."""
        return self.add(Step("constant", (), {}, value.shape, value.dtype, sealed(value), hint))

    def stretched(self, step: Step, shape: tuple[int, ...]) -> Step:
        """A step broadcast to a shape, if it does not have it."""
        if step.shape == shape:
            return step
        known = None if step.known is None else np.broadcast_to(step.known, shape)
        return self.add(Step("broadcast_to", (step,), {"shape": shape}, shape, step.dtype, known))


def _identity(step: Step) -> Hashable:
    """Two steps with the same identity are a common subexpression."""
    if step.inputs:
        return step.op, step.inputs, _frozen(step.params) if step.params else None
    if isinstance(step.known, np.generic | np.ndarray) and step.known.size <= 1 << 16:
        return step.dtype, step.shape, step.known.tobytes()  # bytes tell 0.0 from -0.0
    return step


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return tuple((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, tuple | list):
        return type(value), *map(_frozen, value)
    if value is None or isinstance(value, int | float | str | slice | np.dtype):
        return repr(value)
    return id(value)


def rewritten(program: Program, rewrites: Rewrites) -> Program:
    """Send every step through a builder, then drop what is no longer needed."""
    builder = Builder(rewrites)
    new: dict[Step, Step] = {}
    for step in program.steps:
        step.inputs = tuple([new[source] for source in step.inputs])
        new[step] = better = builder.add(step)
        if step.gradient_of:
            step.gradient_of = new.get(step.gradient_of, step.gradient_of)
        if better is not step and better.inputs:
            better.take_name_of(step)
    outputs = [new[output] for output in program.outputs]
    return without_dead_code(Program(program.arguments, builder.steps, outputs))


def without_dead_code(program: Program) -> Program:
    """Keep the steps that an output or an effect needs."""
    needed, kept = set(program.outputs), []
    for step in reversed(program.steps):
        if step in needed or step.op in EFFECTS:
            kept.append(step)
            needed.update(step.inputs)
    return Program(program.arguments, kept[::-1], program.outputs)


def table(*entries: tuple[Rewrite, Any]) -> Rewrites:
    """Arrange (rewrite, the ops it applies to) pairs by op, keeping their order."""
    by_op: dict[str, list[Rewrite]] = {}
    for rewrite, names in entries:
        for name in names:
            by_op.setdefault(name, []).append(rewrite)
    return by_op
