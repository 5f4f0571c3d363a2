"""Run a chain of steps on large arrays one block of rows at a time, so that it stays in the cache.

Each step on whole arrays would go out to memory and back. The program is cut into stages: a step
that needs all of an earlier result, such as its mean, waits for the next stage. Within a stage, the
steps that go row by row through arrays of the same length share one loop.
"""

import statistics
from collections import Counter, defaultdict
from typing import NamedTuple

from ...core import Kind
from .program import EFFECTS, LARGE, Program, Step, is_fresh

CACHE = 1 << 20  # bytes; a smaller array stays in the cache as it is
BLOCK = 1 << 17  # bytes of a typical array in one block
WIDE = 32  # entries in a row
PRODUCT_ROWS = 256  # fewer would slow BLAS down


class BlockLength(int):
    """The rows of a block, in a shape. It is written as a variable, since the last has fewer."""

    def __repr__(self) -> str:
        return "length"


class _Split(NamedTuple):
    """How a step runs on a block."""

    length: int
    by_rows: tuple[Step, ...]  # the arrays of which it reads only the block's rows
    is_sum: bool = False  # whether the blocks' results add up, or else are the result's rows


def needs_blocks(program: Program) -> bool:
    """Whether NumPy works on a large array. A native loop keeps its values in registers."""
    by_numpy = (step for step in program.steps if not step.native and is_fresh(step))
    return any(x.nbytes >= CACHE for step in by_numpy for x in (step, *step.inputs))


def in_blocks(program: Program) -> Program:
    """The same program, with loops over blocks where they pay."""
    if not needs_blocks(program):
        return program
    splits, groups = _splits(program), defaultdict[tuple[int, int], list[Step]](list)
    for step, stage in _stages(program.steps, splits).items():
        groups[stage, splits[step].length if step in splits else 0].append(step)
    loops = {key for key, steps in groups.items() if key[1] and _pays(steps, splits)}
    if not loops:
        return program
    writer = _Loops(program, splits, [groups[key] for key in loops])
    for key in sorted(groups):
        (writer.add_loop if key in loops else writer.add_plain)(groups[key])
    return writer.program()


# Which steps can run on a block


def _splits(program: Program) -> dict[Step, _Split]:
    uses = Counter([x for step in program.steps for x in step.inputs] + program.outputs)
    splits, by_columns = {}, stored_by_columns(program)
    for step in program.steps:
        split = _split(step, uses)
        if split and split.length > 1 and by_columns.isdisjoint(split.by_rows):
            is_view = step.kind in (Kind.LAYOUT, Kind.INDEX) and not is_fresh(step)
            if not is_view or step.inputs[0] in splits:  # a view of a whole array costs nothing
                splits[step] = split
    return splits


def stored_by_columns(program: Program) -> set[Step]:
    """The large, wide arrays whose rows lie scattered in memory, so that a row is slow to read."""
    found = set[Step]()
    for step in program.steps:
        if step.size >= LARGE and step.size >= step.shape[0] * WIDE:
            keeps_order = step.kind is Kind.ELEMENTWISE or not is_fresh(step)
            inherits = keeps_order and not found.isdisjoint(step.inputs)
            flips = step.op == "transpose" and step.params["axes"][0] > 0
            if "order" in step.params or inherits != flips:
                found.add(step)
    return found


def _split(step: Step, uses: Counter[Step]) -> _Split | None:
    if not step.inputs:
        return None
    x, params = step.inputs[0], step.params
    if step.op in ("matmul", "dot"):
        return _split_product(step)
    if step.op == "add_at":
        is_ours = is_fresh(x) and uses[x] == 1 and len(step.inputs) == 2
        part = step.inputs[1]
        return _Split(part.shape[0], (part,)) if is_ours and part.shape else None
    if step.kind is Kind.ELEMENTWISE and step.shape:
        return _Split(step.shape[0], _full_length(step))
    if not x.shape:
        return None
    if step.op == "vdot" or (step.op == "sum" and 0 in params["axis"] and step.nbytes <= BLOCK):
        return _Split(x.shape[0], step.inputs, is_sum=True)
    is_by_rows = step.op == "require_finite" or _keeps_rows(step)
    return _Split(x.shape[0], step.inputs) if is_by_rows else None


def _full_length(step: Step) -> tuple[Step, ...]:
    """The inputs that are not broadcast along the first axis."""
    like = len(step.shape), step.shape[:1]
    return tuple(x for x in step.inputs if (len(x.shape), x.shape[:1]) == like)


def _keeps_rows(step: Step) -> bool:
    """Whether each row of the result comes from the same row of the inputs."""
    x, params = step.inputs[0], step.params
    if step.shape[:1] != x.shape[:1] or not step.size:
        return False
    if step.op in ("sum", "max", "min", "prod"):
        return 0 not in params["axis"]
    if step.kind is Kind.CHECK:  # some look at a whole row
        return len(step.inputs) == 1 and (len(x.shape) > 1 or not params.get("rows"))
    if step.op == "getitem" and len(step.inputs) == 1:
        first, *rest = params["key"] or (None,)
        named = sum(part is not None for part in rest)
        return bool(first == slice(None) or (first is ... and named < len(x.shape)))
    return step.op == "reshape" or (step.op == "transpose" and not params["axes"][0])


def _split_product(step: Step) -> _Split | None:
    """Rows times small weights, a stack of products, or Xᵀ G with a small result."""
    a, b = step.inputs
    if len(step.shape) > 2 and len(b.shape) > 2:
        return _Split(step.shape[0], _full_length(step)) if len(a.shape) > 1 else None
    if len(b.shape) > 2 or a is b:
        return None
    is_transposed = a.op == "transpose" and a.params["axes"] == (1, 0)
    if (is_transposed or len(a.shape) == 1) and step.nbytes <= BLOCK and step.size < b.size:
        return _Split(b.shape[0], (a.inputs[0] if is_transposed else a, b), is_sum=True)
    is_tall = len(a.shape) > 1 and b.nbytes <= BLOCK and not is_transposed
    return _Split(a.shape[0], (a,)) if is_tall else None


# Which steps share a loop


def _stages(steps: list[Step], splits: dict[Step, _Split]) -> dict[Step, int]:
    """Each step runs as early as it can."""
    stage: dict[Step, int] = {}
    for step in steps:
        waits = (stage[x] + _waits(step, x, splits) for x in _reads(step, splits))
        stage[step] = max(waits, default=0)
    return stage


def _reads(step: Step, splits: dict[Step, _Split]) -> tuple[Step, ...]:
    return splits[step].by_rows if step in splits and splits[step].is_sum else step.inputs


def _waits(step: Step, source: Step, splits: dict[Step, _Split]) -> bool:
    """Whether the loop that makes `source` must end before `step` can start."""
    if source not in splits:
        return False
    if step not in splits:
        return True
    length, other = splits[step].length, splits[source].length
    if source.op == "add_at":  # additions to one array come in any order, and shorter loops first
        return step.op != "add_at" or source is not step.inputs[0] or length < other
    return length != other or splits[source].is_sum or source not in splits[step].by_rows


def _pays(steps: list[Step], splits: dict[Step, _Split]) -> bool:
    """Whether large arrays are read again, or read after they are made, within the loop."""
    made = (step for step in steps if step.op != "require_finite")
    passes = [x for step in made for x in {step, *splits[step].by_rows} if x.nbytes >= CACHE]
    rows = _block_rows(steps, splits)
    enough = 1 if any(splits[step].is_sum for step in steps) else 3  # a result's rows are copied
    return len(passes) - len(set(passes)) >= enough and 2 * rows <= splits[steps[0]].length


def _block_rows(steps: list[Step], splits: dict[Step, _Split]) -> int:
    length = splits[steps[0]].length
    sizes = [max(x.nbytes for x in (step, *splits[step].by_rows)) for step in steps]
    rows = BLOCK * length // max(statistics.median_high(sizes), 1)
    has_product = any(x.op in ("matmul", "dot") and len(x.shape) == 2 for x in steps)
    return 1 << max(rows, PRODUCT_ROWS if has_product else 1).bit_length() - 1


class _Loops:
    """Writes the new program. A loop is the steps between a "for" and an "end"."""

    def __init__(self, old: Program, splits: dict[Step, _Split], loops: list[list[Step]]) -> None:
        self.old, self.splits = old, splits
        self.steps: list[Step] = []
        self.whole: dict[Step, Step] = {}
        loop_of = {step: i for i, steps in enumerate(loops) for step in steps}
        self.read_outside = set(old.outputs)
        for step in reversed(old.steps):
            if step in loop_of:
                reads = _reads(step, splits)
                self.read_outside.update(x for x in reads if loop_of.get(x) != loop_of[step])
            elif step in self.read_outside or step.op in EFFECTS:
                self.read_outside.update(step.inputs)

    def program(self) -> Program:
        """The program so far."""
        arguments = [self.whole.get(step, step) for step in self.old.arguments]
        return Program(arguments, self.steps, [self.whole[step] for step in self.old.outputs])

    def add_plain(self, steps: list[Step]) -> None:
        """Add steps that run on whole arrays."""
        for step in steps:
            if step not in self.whole and (step in self.read_outside or step.op in EFFECTS):
                self.add_plain([x for x in step.inputs if x not in self.whole])  # the Xᵀ of Xᵀ G
                self.whole[step] = step.on(self.whole[x] for x in step.inputs)
                self.steps.append(self.whole[step])

    def add_loop(self, steps: list[Step]) -> None:
        """Add a loop, after the arrays that it fills."""
        length, rows = self.splits[steps[0]].length, BlockLength(_block_rows(steps, self.splits))
        body: list[Step] = []
        part: dict[Step, Step] = {}

        def block_of(x: Step, split: _Split) -> Step:
            if x not in split.by_rows and split.is_sum:  # the X of Xᵀ G is what has the rows
                source = block_of(x.inputs[0], split)
                body.append(Step(x.op, (source,), x.params, source.shape[::-1], x.dtype))
                return body[-1]
            if x not in split.by_rows:
                return self.whole[x]
            if x not in part:
                shape = (rows, *x.shape[1:])
                part[x] = Step("rows", (self.whole[x],), {}, shape, x.dtype, hint=x.hint)
                body.append(part[x])
            return part[x]

        for step in steps:
            split = self.splits[step]
            inner = step.on([block_of(x, split) for x in step.inputs])
            if step.op == "add_at":
                self.whole[step] = inner.inputs[0]
                body.append(Step("add_rows", inner.inputs, step.params, (), step.dtype))
                continue
            if step.shape and not split.is_sum:
                inner.shape, part[step] = (rows, *step.shape[1:]), inner
            if step.op == "reshape":  # the last block is shorter
                inner.params = {"shape": (-1, *step.shape[1:])}
            body.append(inner)
            if step in self.read_outside:
                body.append(self._collected(step, inner))
        inside = set(body)
        outer = dict.fromkeys(x for step in body for x in step.inputs if x not in inside)
        params = {"length": length, "rows": int(rows), "native": any(x.native for x in body)}
        self.steps.append(Step("for", (), params, (), steps[0].dtype))
        self.steps += [*body, Step("end", tuple(outer), {}, (), steps[0].dtype)]

    def _collected(self, step: Step, inner: Step) -> Step:
        """Make the whole array before the loop, and give the step that puts a block into it."""
        is_sum = self.splits[step].is_sum
        whole = Step("zeros" if is_sum else "empty", (), {}, step.shape, step.dtype)
        self.whole[step] = whole
        whole.take_name_of(step)
        inner.hint, inner.stands_out, inner.gradient_of = "", False, None
        self.steps.append(whole)
        op, params = ("accumulate", {}) if is_sum else ("add_rows", {"key": (), "assigns": True})
        return Step(op, (whole, inner), params, (), step.dtype)
