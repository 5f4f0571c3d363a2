"""The compiler's intermediate form: a list of steps, and the means to rewrite it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...core import Array, Kind
from ...core.arrays import read_only
from ...ops import BUILT_IN

# The compiler's own steps. A user's primitive is "custom".
_KINDS = {
    op: kind
    for kind, ops in {
        Kind.ELEMENTWISE: ("pow",),
        Kind.LOOP: ("scan", "result"),
        Kind.PRODUCT: ("dot", "vdot", "sparse_product"),
        Kind.SCATTER: ("zeros", "empty", "add_at"),
        Kind.JOIN: ("gather",),
        Kind.REDUCTION: ("add_runs",),
        Kind.CUSTOM: ("custom",),
    }.items()
    for op in ops
}
_MAY_BE_VIEWS = (None, Kind.IDENTITY, Kind.CHECK, Kind.LAYOUT, Kind.OTHER, Kind.CUSTOM)
# These steps give no value.
EFFECTS = ("require_finite", "store", "accumulate", "add_rows", "for", "end", "kernel")
LARGE = 4096  # entries from which a pass over an array costs more than a call


def kind_of(op: str) -> Kind | None:
    """The family of an op; None for a step that computes nothing, such as an input."""
    return BUILT_IN[op].kind if op in BUILT_IN else _KINDS.get(op)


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
    native: bool = False  # whether it is to run as machine code, so that NumPy's tuning is no use

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def kind(self) -> Kind | None:
        """The family of its op."""
        return kind_of(self.op)

    def on(self, inputs: Iterable[Step]) -> Step:
        """A copy with other inputs. A pass leaves the steps that it is given as they are."""
        described = self.known, self.hint, self.stands_out, self.gradient_of, self.native
        return Step(self.op, tuple(inputs), self.params, self.shape, self.dtype, *described)

    def take_name_of(self, other: Step) -> None:
        """Be called what the step that this one replaces was, unless that would say less."""
        if not self.stands_out and (other.hint or other.gradient_of):
            self.hint, self.stands_out = other.hint, other.stands_out
            self.gradient_of = other.gradient_of or self.gradient_of

    def equals(self, number: float) -> bool:
        """Whether this is a scalar constant with that value."""
        return self.known is not None and not self.shape and bool(self.known == number)


def is_fresh(step: Step) -> bool:
    """Whether a step gives a new array, which the generated code may overwrite or hand out."""
    if step.kind is Kind.INDEX:
        return any(x.shape for x in step.inputs[1:])
    is_rearranged = step.op == "round" or (step.kind is Kind.PRODUCT and len(step.inputs) == 1)
    return step.kind not in _MAY_BE_VIEWS and not is_rearranged


@dataclass
class Program:
    """Steps in the order they run."""

    arguments: list[Step]
    steps: list[Step]
    outputs: list[Step]


Rewrite: TypeAlias = Callable[["Builder", Step], Step | None]
"""Gives a step with the same value, shape and type as the one it is shown, or None."""

Rewrites: TypeAlias = Callable[[str], list[Rewrite]]


class Builder:
    """Collects steps. It rewrites each as it arrives, and never holds one computation twice."""

    def __init__(self, rewrites: Rewrites) -> None:
        self.rewrites = rewrites
        self.steps: list[Step] = []
        self.users: dict[Step, list[Step | None]] = {}  # before this pass; None is the result
        self._seen: dict[Hashable, Step] = {}

    def add(self, step: Step) -> Step:
        """Add a step whose inputs are here already, and return the one that stands for it."""
        for rewrite in () if step.native else self.rewrites(step.op):
            if (better := rewrite(self, step)) is not None:
                return better
        twin = self._seen.setdefault(_identity(step), step)
        if twin is step:
            self.steps.append(step)
        return twin

    def make(self, op: str, *inputs: Step, like: Step, **params: Any) -> Step:
        """Add a step with the type of `like`, and its shape unless the op decides that."""
        shape = params.get("shape", like.shape)
        if kind_of(op) is Kind.ELEMENTWISE:
            shapes = {source.shape for source in inputs}
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        return self.add(Step(op, inputs, params, shape, like.dtype))

    def constant(self, value: Array, hint: str = "") -> Step:
        """Add a value that is known now."""
        return self.add(Step("constant", (), {}, value.shape, value.dtype, read_only(value), hint))

    def is_used_once(self, step: Step) -> bool:
        """Whether rewriting its user does away with a step."""
        return len(self.users.get(step, ())) <= 1

    def transposed(self, x: Step) -> Step:
        """A matrix's transpose."""
        return self.add(Step("transpose", (x,), {"axes": (1, 0)}, x.shape[::-1], x.dtype))

    def reshaped(self, x: Step, shape: tuple[int, ...]) -> Step:
        """A step in a shape, if it does not have it."""
        return x if x.shape == shape else self.make("reshape", x, like=x, shape=shape)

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


def rewritten(program: Program, *tables: Rewrites) -> Program:
    """Send every step through a builder, then drop what is no longer needed."""
    builder = Builder(functools.cache(lambda op: [x for table in tables for x in table(op)]))
    users: dict[Step, list[Step | None]] = {output: [None] for output in program.outputs}
    for step in program.steps:
        for source in step.inputs:
            users.setdefault(source, []).append(step)
    new: dict[Step, Step] = {}
    for old in program.steps:
        step = old.on([new[source] for source in old.inputs])
        builder.users[step] = users.get(old, [])
        new[old] = better = builder.add(step)
        if better is not step:
            builder.users.setdefault(better, []).extend(builder.users.pop(step))
        if step.gradient_of:
            step.gradient_of = new.get(step.gradient_of, step.gradient_of)
        if better is not step and better.inputs:
            better.take_name_of(step)
    arguments = [new.get(argument, argument) for argument in program.arguments]
    return without_dead_code(Program(arguments, builder.steps, [new[x] for x in program.outputs]))


def without_dead_code(program: Program) -> Program:
    """Keep the steps that an output or an effect needs."""
    needed, kept = set(program.outputs), []
    for step in reversed(program.steps):
        if step in needed or step.op in EFFECTS:
            kept.append(step)
            needed.update(step.inputs)
    return Program(program.arguments, kept[::-1], program.outputs)


def table(*entries: tuple[Rewrite, Collection[str | Kind]]) -> Rewrites:
    """From (rewrite, the ops or kinds of op that it is for) pairs, each op's rewrites in order."""
    return functools.cache(
        lambda op: [rewrite for rewrite, ops in entries if op in ops or kind_of(op) in ops]
    )
