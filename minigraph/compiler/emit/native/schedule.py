"""Order statements into loops, so that as many as can share one and need no array between them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ...passes import Step
from .indices import Entry, loop_index
from .statements import START, Statement, converted, copy, like, statements
from .support import ELEMENTWISE, extents, is_view

Loops: TypeAlias = "list[list[Statement] | Scan]"  # the statements of a list share their loops
_Place: TypeAlias = tuple[int, tuple[int, str]]  # a stage, and the size and shape of a loop in it


class Scan(NamedTuple):
    """A loop over time, around other loops."""

    header: str
    body: Loops


class Schedule:
    """The loops of one kernel. A step that only its own loop reads is not `in_memory`."""

    def __init__(self, steps: list[Step], outputs: dict[Step, Step]) -> None:
        """`outputs` gives the array to fill for each step that is read outside the kernel."""
        self.in_memory = set(outputs.values())
        numbers = [copy(x, array, (0,)) for x, array in outputs.items() if not x.shape]
        self.loops = self._of_steps(steps, numbers, "t")

    def _of_steps(self, steps: list[Step], last: list[Statement], time: str) -> Loops:
        loops: Loops = []
        pending: list[Statement] = []
        for step in steps:
            if step.op == "scan":
                results = {x.params["index"]: x for x in steps if x.inputs == (step,)}
                loops += self._fused(pending) + self._of_scan(step, results, time)
                pending = []
            elif step.inputs and step.op != "result" and not is_view(step):
                pending += statements(step)
        return loops + self._fused(pending + last)

    def _of_scan(self, scan: Step, results: dict[int, Step], time: str) -> Loops:
        """Each carry lives in its result. It is updated once the whole step has read it."""
        body, count, length = (scan.params[key] for key in ("body", "carries", "length"))
        carries = [results.get(k) or like(x) for k, x in enumerate(body.arguments[:count])]
        given = [*carries, *scan.inputs[count:]]
        for k, x in list(enumerate(given))[count : count + scan.params["sequences"]]:
            given[k] = Step("getitem", (x,), {"key": (time,)}, x.shape[1:], x.dtype)
        new = dict(zip(body.arguments, given, strict=True))
        steps = [
            new.setdefault(x, x.on(map(new.__getitem__, x.inputs)))
            for x in body.steps
            if x not in new
        ]
        outputs, following = [new[x] for x in body.outputs], [like(x) for x in carries]
        last = [copy(outputs[k], ys, (time,)) for k, ys in results.items() if k >= count]
        loops = self._of_steps(steps, [*last, *map(copy, outputs, following)], time + "t")
        span = f"{length - 1}, -1, -1" if scan.params["reverse"] else length
        loops += self._fused(map(copy, following, carries))
        first = self._fused(map(copy, scan.inputs, carries))
        return [*first, Scan(f"for {time} in range({span}):", loops)]

    def _fused(self, pending: Iterable[Statement]) -> Loops:
        """Each statement runs as early as it can. Within a stage, smaller loops come first."""
        loops = defaultdict[_Place, list[Statement]](list)
        done: dict[Step, _Place] = {}  # the last loop to write each array
        made_in: dict[Entry, _Place] = {}
        for statement in pending:
            target, shape = statement.target, (math.prod(statement.loops), repr(statement.loops))
            stage = 0
            for x in statement.operands:
                after, other = done.get(x.array, (-1, shape))
                is_at_hand = other == shape and (x in made_in or not statement.loops)
                stage = max(stage, after + (other >= shape and not is_at_hand))
            place = stage, shape
            self.in_memory.update(x.array for x in statement.operands if made_in.get(x) != place)
            if target.array.op in ELEMENTWISE:
                made_in[target] = place
            else:
                self.in_memory.add(target.array)
            if statement.reduction in START and target.array not in done:
                start = _start(target.array, statement.reduction)
                loops[-1, (0, repr(start.loops))].append(start)
            done[target.array] = max(place, done.get(target.array, place))
            loops[place].append(statement)
        return [loops[place] for place in sorted(loops)]


def _start(array: Step, reduction: str) -> Statement:
    value = converted(START[reduction], float, array.dtype)
    return Statement(Entry(array, loop_index(array.shape)), value, [], extents(array.shape))
