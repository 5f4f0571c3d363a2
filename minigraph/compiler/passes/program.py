"""A program is a list of steps. This module defines both, and the way to rewrite a program."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ...core import Array, Kind, Primitive
from ...core.arrays import read_only
from ...ops import BUILT_IN

Shape: TypeAlias = tuple[int, ...]

LARGE = 4096  # from this many entries, NumPy's work on an array takes longer than its call

EFFECTS = ("require_finite", "store", "for", "end", "kernel")
"""The ops of the steps that do something, and give no value."""

UPDATES = ("add_at", "add_rows", "set_rows", "accumulate")
"""The ops of the steps that write into their first input, and give that same array."""

_OWN_KINDS = {  # of the ops that only the compiler has
    "pow": Kind.ELEMENTWISE,
    "scan": Kind.LOOP,
    "result": Kind.LOOP,
    "dot": Kind.PRODUCT,
    "sparse_product": Kind.PRODUCT,
    "sum_over_rows": Kind.PRODUCT,
    "gather": Kind.JOIN,
    "add_runs": Kind.REDUCTION,
    "custom": Kind.CUSTOM,  # a user's primitive
    **dict.fromkeys(("zeros", "empty", *UPDATES), Kind.SCATTER),
}
_MAY_BE_VIEWS = (None, Kind.IDENTITY, Kind.CHECK, Kind.LAYOUT, Kind.OTHER, Kind.CUSTOM)


def kind_of(op: str) -> Kind | None:
    """The family of an op. It is None for a step that computes nothing, such as an input."""
    return BUILT_IN[op].kind if op in BUILT_IN else _OWN_KINDS.get(op)


@dataclass(eq=False, slots=True, repr=False)
class Step:
    """One operation. `op` is the name of a built-in primitive, or of one of the compiler's ops.

    The passes find steps with `match`. For example, `Step("negative", [x])` matches -x, and
    `Step("add", [x, Step(number=1)])` matches x + 1.
    """

    op: str
    inputs: tuple[Step, ...]
    params: dict[str, Any]
    shape: Shape
    dtype: np.dtype[Any]
    known: Array = None  # the value, if it is the same in every call
    hint: str = ""  # what to call it in the source
    stands_out: bool = False  # whether a reader would look for it, so that it gets its own line
    gradient_of: Step | None = None
    native: bool = False  # whether it will run as machine code
    by_columns: bool = False  # whether its entries lie in memory column by column

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return self.size * self.dtype.itemsize

    @property
    def form(self) -> tuple[Shape, np.dtype[Any]]:
        """Its shape and its type."""
        return self.shape, self.dtype

    @property
    def kind(self) -> Kind | None:
        """The family of its op."""
        return kind_of(self.op)

    @property
    def is_float(self) -> bool:
        """Whether its entries are floats, of any width."""
        return self.dtype.kind == "f"

    @property
    def is_known(self) -> bool:
        """Whether it has the same value in every call."""
        return self.known is not None

    @property
    def number(self) -> Any:
        """Its value if it is a single known number, and None otherwise."""
        return None if self.shape else self.known

    @property
    def call(self) -> tuple[Primitive | None, dict[str, Any]]:
        """The primitive that computes this step, if there is one, and the keywords to give it."""
        match self.params:
            case {"primitive": primitive, "params": keywords}:
                return primitive, keywords
        return BUILT_IN.get(self.op), self.params

    def on(self, inputs: Iterable[Step]) -> Step:
        """A copy of this step that has other inputs."""
        marks = self.hint, self.stands_out, self.gradient_of, self.native, self.by_columns
        return Step(self.op, tuple(inputs), self.params, self.shape, self.dtype, self.known, *marks)

    def become(self, op: str, *inputs: Step, **params: Any) -> None:
        """Compute the same value in another way. The steps that read this one need no change."""
        self.op, self.inputs, self.params, self.native = op, inputs, params, False

    def take_name_of(self, other: Step) -> None:
        """Take the name of a step that this one replaces, unless its own name says more."""
        if not self.stands_out and (other.hint or other.gradient_of):
            self.hint, self.stands_out = other.hint, other.stands_out
            self.gradient_of = other.gradient_of or self.gradient_of


def finite_test(x: Step, **params: Any) -> Step:
    """A step that stops the generated code if x holds an inf or a NaN."""
    return Step("require_finite", (x,), params, (), x.dtype, native=x.native)


def is_fresh(step: Step) -> bool:
    """Whether a step gives a new array, which the generated code may overwrite or return."""
    match step:
        case Step(kind=Kind.INDEX, inputs=[_, *positions]):  # an array of positions makes a copy
            return any(x.shape for x in positions)
        case Step("round") | Step(kind=Kind.PRODUCT, inputs=[_]):  # these may return their input
            return False
    return step.kind not in _MAY_BE_VIEWS


@dataclass
class Program:
    """Steps, in the order in which they run."""

    arguments: list[Step]
    steps: list[Step]
    outputs: list[Step]

    def uses(self) -> Counter[Step]:
        """How many times each step is read, by another step or as an output."""
        return Counter([x for step in self.steps for x in step.inputs] + self.outputs)

    def with_steps(self, steps: list[Step]) -> Program:
        """A program with the same arguments and outputs, and with other steps."""
        return Program(self.arguments, steps, self.outputs)

    def replaced(self, steps: list[Step], new: dict[Step, Step]) -> Program:
        """A program of other steps. `new` tells which of them replaces each old step."""
        arguments = [new.get(x, x) for x in self.arguments]
        return without_dead_code(Program(arguments, steps, [new[x] for x in self.outputs]))


def has_arrays(program: Program) -> bool:
    """Whether arrays do much of the work. On single numbers, some passes only cost time."""
    entries = sum(step.size for step in program.steps if step.shape and step.inputs)
    return entries > len(program.steps) // 10


def without_dead_code(program: Program) -> Program:
    """Keep only the steps that an output or an effect needs."""
    needed, kept = set(program.outputs), []
    for step in reversed(program.steps):
        if step in needed or step.op in EFFECTS:
            kept.append(step)
            needed.update(step.inputs)
    return program.with_steps(kept[::-1])


Rewrite: TypeAlias = Callable[["Builder", Step], Step | None]
"""A rewrite gives a better step with the same value, shape and type, or None if it has none."""

Rewrites: TypeAlias = dict[Rewrite, Collection[str | Kind]]
"""Rewrites in the order in which to try them, each with the ops or kinds of op that it is for."""


def rewritten(program: Program, rewrites: Rewrites) -> Program:
    """Try the rewrites on every step, and then drop the steps that are no longer needed."""
    builder = Builder(rewrites)
    new: dict[Step, Step] = {}
    for old in program.steps:
        step = old.on([new[x] for x in old.inputs])
        new[old] = better = builder.add(step)
        if step.gradient_of:
            step.gradient_of = new.get(step.gradient_of, step.gradient_of)
        if better is not step and better.inputs:
            better.take_name_of(step)
    return program.replaced(builder.steps, new)


class Builder:
    """Collects the steps of a new program. It rewrites each step as it arrives.

    It never holds one computation twice: if x * y is there, adding x * y gives the first one.
    """

    def __init__(self, rewrites: Rewrites) -> None:
        @functools.cache
        def rewrites_for(op: str) -> list[Rewrite]:
            return [each for each, ops in rewrites.items() if op in ops or kind_of(op) in ops]

        self.steps: list[Step] = []
        self._rewrites_for = rewrites_for
        self._seen: dict[Hashable, Step] = {}

    def add(self, step: Step) -> Step:
        """Add a step whose inputs are here already. Return the step that now has its value."""
        if not step.native:  # what helps NumPy does not help machine code
            for rewrite in self._rewrites_for(step.op):
                if better := rewrite(self, step):
                    return better
        first = self._seen.setdefault(_identity(step), step)
        if first is step:
            self.steps.append(step)
        return first

    def make(self, op: str, *inputs: Step, like: Step, **params: Any) -> Step:
        """Add a step with the type of `like`. It has that shape too, unless the op decides it."""
        shape = like.shape
        if kind_of(op) is Kind.ELEMENTWISE:
            shape = np.broadcast_shapes(*{x.shape for x in inputs})
        return self.add(Step(op, inputs, params, shape, like.dtype))

    def constant(self, value: Array, hint: str = "") -> Step:
        """Add a value that is known now."""
        return self.add(Step("constant", (), {}, value.shape, value.dtype, read_only(value), hint))

    def stretched(self, x: Step, shape: Shape) -> Step:
        """Broadcast a step to a shape. `simplify` drops the new step if x has that shape."""
        return self.add(Step("broadcast_to", (x,), {"shape": shape}, shape, x.dtype))


def _identity(step: Step) -> Hashable:
    """What two steps have in common if they always give the same value."""
    if step.inputs:
        return step.op, step.inputs, _frozen(step.params) if step.params else None
    if isinstance(step.known, (np.generic, np.ndarray)) and step.size <= 65_536:
        return step.form, step.known.tobytes()  # the bytes of 0.0 and of -0.0 differ
    return step


def _frozen(value: Any) -> Hashable:
    """An op's keywords, in a form that can be the key of a dict."""
    match value:
        case dict():
            return _frozen([*value.items()])
        case tuple() | list():
            return type(value), *map(_frozen, value)
        case None | int() | float() | str() | slice() | np.dtype():
            return repr(value)
    return id(value)
