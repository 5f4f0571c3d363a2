"""Run a wide graph of scalars as a few array operations.

Scalar steps with the same op and the same depth cannot depend on one another, so one array
operation does them all: a batch. Batches read and write a buffer, one array with a slot for each
value. Steps for which that would not pay, such as a long recurrence, stay plain Python.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...core import Kind
from ...ops.indexing import ARRAY
from .program import Program, Step, without_dead_code

MIN_BATCH = 12  # fewer operations than this are faster one by one, in Python
Term = tuple[Step, ...]  # one step, or the two factors of a product


def vectorized(program: Program) -> Program | None:
    """The same program, with scalar steps run in batches; None if no batch would pay."""
    if sum(not (step.shape or step.native) for step in program.steps) < 4 * MIN_BATCH:
        return None
    plan = _Plan(program)
    is_wide = any(len(batch) > 2 * MIN_BATCH for batch in plan.batches)
    return without_dead_code(_Buffers(plan).program()) if is_wide else None


def _is_entry(step: Step) -> bool:
    if step.shape or step.op != "getitem":
        return False
    return bool(step.params["key"]) and all(type(part) is int for part in step.params["key"])


def _collects(step: Step) -> bool:
    """Whether a step builds an array from single numbers, which it can take from the buffer."""
    if step.op not in ("stack", "scatter_parts") or len(step.inputs) < 8:
        return False
    if any(x.shape or x.dtype != step.dtype for x in step.inputs):
        return False
    keys = step.params.get("keys", ())
    return bool(step.shape) and all(type(part) is int for key in keys for part in key)


class _Plan:
    """Which steps go in which batch."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.sums, self.absorbed = self._long_sums()
        self.depth: dict[Step, int] = {}
        candidates: dict[Hashable, list[Step]] = defaultdict(list)
        for step in program.steps:
            sources = step.inputs if step in self.absorbed else self.operands(step)
            depth = max([self.depth[x] for x in sources], default=-1) + (step.op != "result")
            self.depth[step] = depth  # a scan's results stay next to it
            if step in self.absorbed:
                continue
            if _is_entry(step):
                candidates[depth, step.inputs[0]].append(step)
            elif step in self.sums:
                candidates[depth, step.dtype].append(step)
            elif not step.shape and step.kind is Kind.ELEMENTWISE:
                candidates[depth, step.op, step.dtype, *[x.dtype for x in sources]].append(step)
        self.batches = [batch for batch in candidates.values() if self._work(batch) >= MIN_BATCH]

    def _long_sums(self) -> tuple[dict[Step, list[Term]], set[Step]]:
        """Find each chain a*b + c*d + e..., which is one step however long it is."""
        uses = Counter([x for step in self.program.steps for x in step.inputs])
        uses.update(self.program.outputs)
        chains: dict[Step, tuple[list[Step], list[Step]]] = {}  # its terms, and its additions
        for step in self.program.steps:
            if step.op != "add" or step.shape or step.dtype.kind != "f":
                continue
            x, y = step.inputs
            if x.dtype == y.dtype:
                if y in chains and uses[y] == 1 and not (x in chains and uses[x] == 1):
                    x, y = y, x
                terms, links = chains.pop(x) if x in chains and uses[x] == 1 else ([x], [])
                terms.append(y)
                links.append(step)
                chains[step] = terms, links
        sums, absorbed = {}, set[Step]()
        for step, (terms, links) in chains.items():
            if len(terms) > 2:
                products = {x for x in terms if x.op == "multiply" and uses[x] == 1}
                products = {x for x in products if x.inputs[0].dtype == x.inputs[1].dtype}
                sums[step] = [x.inputs if x in products else (x,) for x in terms]
                absorbed.update(links[:-1], products)
        return sums, absorbed

    def operands(self, step: Step) -> Sequence[Step]:
        """What a step reads when it runs in a batch."""
        return [x for term in self.sums[step] for x in term] if step in self.sums else step.inputs

    def _work(self, batch: list[Step]) -> int:
        """How many operations in Python a batch replaces."""
        return sum(len(self.operands(step)) if step in self.sums else 1 for step in batch)


class _Buffers:
    """Writes the new program. There is one buffer for each type of number."""

    def __init__(self, plan: _Plan) -> None:
        self.plan = plan
        self.steps: list[Step] = []
        self.buffers: dict[np.dtype[Any], Step] = {}
        self.slot: dict[Step, int] = {}  # where a step's value lies on its buffer
        self.plain: dict[Step, Step] = {}  # the step that has it as a Python variable
        self.ones: dict[np.dtype[Any], Step] = {}

    def program(self) -> Program:
        """Run each batch at its depth, and any other step as soon as its inputs are there."""
        old, depth = self.plan.program, self.plan.depth
        batch_of = {step: batch for batch in self.plan.batches for step in batch}
        for step in sorted(old.steps, key=depth.__getitem__):
            if step in self.plan.absorbed or step in self.slot or step in self.plain:
                continue
            if step in batch_of:
                self._run_batch(batch_of[step])
            elif _collects(step):
                self.plain[step] = self._collected(step)
            else:
                self._in_python(step)
        outputs = [self._in_python(step) for step in old.outputs]
        arguments = [self.plain.get(step, step) for step in old.arguments]
        return Program(arguments, [*self.buffers.values(), *self.steps], outputs)

    def _add(
        self, op: str, inputs: Sequence[Step], shape: Any, dtype: Any, /, **params: Any
    ) -> Step:
        self.steps.append(Step(op, tuple(inputs), params, shape, dtype))
        return self.steps[-1]

    def _constant(self, value: Any, hint: str) -> Step:
        step = self._add("constant", (), value.shape, value.dtype)
        step.known, step.hint = value, hint
        return step

    def _in_python(self, root: Step) -> Step:
        """A step's value as a plain variable, with any parts of a long sum that it needs."""
        stack = [root]
        while stack:
            step = stack[-1]
            if step in self.plain:
                stack.pop()
            elif step in self.slot:
                buffer, key = self.buffers[step.dtype], (self.slot[step],)
                self.plain[step] = self._add("getitem", [buffer], (), step.dtype, key=key)
                self.plain[step].take_name_of(step)
            elif missing := [x for x in step.inputs if x not in self.plain]:
                stack += missing
            else:
                self.plain[step] = step.on([self.plain[x] for x in step.inputs])
                self.steps.append(self.plain[step])
        return self.plain[root]

    def _store(self, steps: Sequence[Step], values: Step) -> None:
        dtype = values.dtype
        if dtype not in self.buffers:
            self.buffers[dtype] = Step("buffer", (), {}, (0,), dtype)
        buffer = self.buffers[dtype]
        start, stop = buffer.size, buffer.size + len(steps)
        buffer.shape = (stop,)
        self.slot.update(zip(steps, range(start, stop), strict=True))
        self._add("store", [buffer, values], (), dtype, key=(slice(start, stop),))

    def _load(self, steps: Sequence[Step]) -> Step:
        """The steps' values as one vector. Those not yet on the buffer are put there first."""
        dtype, shape = steps[0].dtype, (len(steps),)
        missing = [step for step in dict.fromkeys(steps) if step not in self.slot]
        if known := [step for step in missing if step.known is not None]:
            values = np.array([step.known for step in known], dtype)
            self._store(known, self._constant(values, "numbers"))
        if live := [step for step in missing if step.known is None]:
            listed = self._add("gathered", [*map(self._in_python, live)], (len(live),), dtype)
            self._store(live, listed)
        slots = np.array([self.slot[step] for step in steps])
        where = self._constant(slots, "slots")
        return self._add("gather", [self.buffers[dtype], where], shape, dtype)

    def _run_batch(self, batch: list[Step]) -> None:
        first, shape = batch[0], (len(batch),)
        if _is_entry(first):
            array = self._in_python(first.inputs[0])
            keys = [step.params["key"] for step in batch]
            where = self._constant(_flat(keys, array.shape), "entries")
            values = self._add("gather", [array, where], shape, first.dtype)
        elif first in self.plan.sums:
            values = self._sums([self.plan.sums[step] for step in batch], first.dtype)
        else:
            columns = [*map(self._column, zip(*(x.inputs for x in batch), strict=True))]
            values = self._add(first.op, columns, shape, first.dtype, **first.params)
        self._store(batch, values)

    def _column(self, steps: Sequence[Step]) -> Step:
        """One operand of each step in a batch. If they all share it, NumPy can broadcast it."""
        return self._in_python(steps[0]) if len(set(steps)) == 1 else self._load(steps)

    def _sums(self, sums: list[list[Term]], dtype: np.dtype[Any]) -> Step:
        terms = [term for terms in sums for term in terms]
        values = self._load([term[0] for term in terms])
        if any(len(term) == 2 for term in terms):
            one = self.ones.setdefault(dtype, Step("constant", (), {}, (), dtype, dtype.type(1)))
            factors = self._load([term[1] if len(term) == 2 else one for term in terms])
            values = self._add("multiply", [values, factors], values.shape, dtype)
        starts = self._constant(np.cumsum([0, *map(len, sums[:-1])]), "starts")
        return self._add("add_runs", [values, starts], (len(sums),), dtype)

    def _collected(self, step: Step) -> Step:
        values = self._load(step.inputs)
        if step.op == "stack":
            return values
        where = self._constant(_flat(step.params["keys"], step.shape), "entries")
        params = {"key": (ARRAY,), "shape": (step.size,)}
        flat = self._add("scatter_add", [values, where], (step.size,), step.dtype, **params)
        whole = self._add("reshape", [flat], step.shape, step.dtype)
        whole.take_name_of(step)
        return whole


def _flat(keys: Sequence[tuple[int, ...]], shape: tuple[int, ...]) -> Any:
    """Positions as numbers in the flattened array."""
    return np.ravel_multi_index(tuple(np.array(keys).T), shape, mode="wrap")
