"""Write a schedule as a Python function of plain loops, and hand it to Numba."""

import functools
from collections.abc import Iterator
from typing import Any

from ...passes import BlockLength, Step
from ..expressions import ATOM, Names, constant, noun, number
from ..runtime import NotFinite
from .indices import LETTERS, Entry
from .schedule import Loops, Scan, Schedule
from .statements import FINITE, START, Statement, converted

_JOIN = {"": "{0} = {1}", "all": "{0} &= {1}", "sum": "{0} += {1}"}  # by the kind of reduction
_JOIN |= {op: f"{{0}} = np.{op}imum({{0}}, {{1}})" for op in ("max", "min")}
_RESERVED = (*LETTERS, *("t" * k for k in range(1, 20)), "abs", "add", "finite", "NotFinite")


def kernel(steps: list[Step], outputs: dict[Step, Step], defined: dict[str, Any]) -> Step:
    """A step that runs these ones. `outputs` gives the array to fill for each that is wanted.

    `defined` keeps the kernels so far, since the turns of a Python loop can share one.
    """
    schedule = Schedule(steps, outputs)
    writer = _Writer(schedule.in_memory)
    body, names = [*writer.lines(schedule.loops)], writer.name
    if FINITE in schedule.in_memory:
        body = ["finite = True", *body, "if not finite:", "    raise NotFinite"]
    arguments = (*(x for x in names if x not in writer.written), *outputs.values())
    scratch = [x for x in names if writer.is_array(x) and x not in arguments and x.op != "returned"]
    body[:0] = [f"{names[x]} = np.empty({x.shape}, np.{x.dtype.name})" for x in scratch]
    length = ["length"] * any(type(n) is BlockLength for x in names for n in x.shape)
    text = "\n    ".join([f"({', '.join([names[x] for x in arguments] + length)}):", *body])
    if text not in defined:
        name, namespace = f"kernel_{len(defined) + 1}", writer.names.namespace | _from_numba()
        exec(source := f"@njit\ndef {name}{text}\n", namespace)
        defined[text] = {"run": namespace.pop(name), "name": name, "source": source, "more": length}
    return Step("kernel", arguments, defined[text], (), FINITE.dtype)


class _Writer:
    def __init__(self, in_memory: set[Step]) -> None:
        self.in_memory, self.names = in_memory, Names(*_RESERVED)
        self.name, self.written = {FINITE: "finite"}, {FINITE}

    def lines(self, loops: Loops) -> Iterator[str]:
        for loop in loops:
            if isinstance(loop, Scan):
                yield from [loop.header, *(f"    {line}" for line in self.lines(loop.body))]
            else:
                yield from self._nest(loop)

    def _nest(self, statements: list[Statement]) -> list[str]:
        """Nested loops. A reduction gathers in a variable for as long as its target is the same."""
        lengths, lines = statements[0].loops, []
        before, after = ([list[str]() for _ in lengths] for _ in range(2))
        for target, formula, operands, _, reduction in statements:
            self.written.add(target.array)
            value, place = formula.format(*map(self._text, operands)), self._text(target)
            depth = 1 + max(map(LETTERS.find, "".join(target.position)), default=-1)
            join = _JOIN[reduction]
            if reduction in START and depth < len(lengths):
                part = self.names.new(reduction)  # a float64, so that a long sum keeps its digits
                before[depth].append(f"{part} = {START[reduction]}")
                after[depth].append(join.format(place, converted(part, float, target.array.dtype)))
                place, join = part, "{0} = add({0}, {1})" if reduction == "sum" else join
            lines.append(join.format(place, value))
        for k in reversed(range(len(lengths))):
            header = f"for {LETTERS[k]} in range({self._bound(statements, k)}):"
            lines = [*before[k], header, *(f"    {line}" for line in lines), *after[k]]
        return lines

    def _bound(self, statements: list[Statement], k: int) -> str:
        """LLVM unrolls a row of fixed length, and then does not vectorise it: hide the length."""
        length = statements[0].loops[k]
        for array, position in (x for statement in statements for x in statement.operands):
            is_row = len(position) > 1 and position[-1] == LETTERS[k] and self.is_array(array)
            if is_row and array.shape[-1] == length >= 16:
                return f"{self.name[array]}.shape[-1]"
        return repr(length)

    def is_array(self, step: Step) -> bool:
        return bool(step.shape) and step in self.in_memory

    def _text(self, x: Entry) -> str:
        step = x.array
        if step.known is not None and not step.shape:
            text = number(step.known) if step.dtype == float else constant(step, None, self.names)
            return text.within(ATOM)
        if step not in self.name:
            origin = step.gradient_of
            self.name[step] = self.names.new(f"d_{noun(origin)}" if origin else noun(step))
        is_indexed = self.is_array(step) and x.position
        return f"{self.name[step]}[{', '.join(x.position)}]" if is_indexed else self.name[step]


@functools.cache
def _from_numba() -> dict[str, Any]:
    """Numba is slow to import, so that waits until here."""
    import numba

    # Only the terms of a sum may change their order, which lets it run several at a time.
    add = numba.njit(lambda total, term: total + term, fastmath={"reassoc"})
    return {"njit": numba.njit(error_model="numpy"), "add": add, "NotFinite": NotFinite}
