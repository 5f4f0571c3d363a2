"""How many digits a step needs, for a reader with a calculator to get what it says.

Three are not always enough: 3.01 − 3 is not 0.0135, and 0.993 × (1 − 0.993) is 5% off the slope
of a sigmoid at 5. So each step is computed again from its numbers as they are written.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ...core import Array, Kind, Node, Sweep, graph
from ...core.arrays import read_only
from ..scene.numerals import number
from ..scene.scene import Scene

MAX_DIGITS = 12
NEWTON_STEPS = 8
MAX_OPERANDS, MAX_INSIDE = 6, 40  # of a gate that someone might work out by hand


def rounded(value: Array, digits: int) -> Array:
    """A number as it is written. A tensor or a whole number stays as it is."""
    if value.shape or value.dtype.kind != "f":
        return value
    return value.dtype.type(number(value, digits))


def agree(found: Array, expected: Array, digits: int) -> bool:
    """Whether two numbers are written the same, give or take 1 in the last digit."""
    a, b = float(f"{float(found):.{digits}g}"), float(f"{float(expected):.{digits}g}")
    if expected.dtype.kind != "f" or not (math.isfinite(a) and math.isfinite(b) and b):
        return a == b or (math.isnan(a) and math.isnan(b))
    return abs(a - b) <= 1.5 * 10.0 ** (math.floor(math.log10(abs(b))) + 1 - digits)


def fewest_digits(least: int, are_enough: Callable[[int], bool]) -> int | None:
    """The first count of digits that is enough, if any is."""
    return next(filter(are_enough, range(least, max(least, MAX_DIGITS) + 1)), None)


@np.errstate(all="ignore")
def digits_for(
    result: Array, compute: Callable[..., Array], terms: Sequence[Array], digits: int
) -> int | None:
    """The digits that some terms need, for `digits` of their result to follow from them."""

    def are_enough(count: int) -> bool:
        return agree(compute(*(rounded(term, count) for term in terms)), result, digits)

    return fewest_digits(digits, are_enough)


class GateFunction:
    """What a gate computes for one of its wires, to be tried on other values of its operands."""

    def __init__(self, scene: Scene, wire: Node, operands: Sequence[Node]) -> None:
        self.wire, self.operands = wire, operands
        self.inside = scene.behind(wire)[1] if scene.gates[wire].box else []

    @cached_property
    def is_small(self) -> bool:
        """Whether a reader could work it out from the values of its operands."""
        return len(self.operands) <= MAX_OPERANDS and len(self.inside) <= MAX_INSIDE

    @cached_property
    def is_scalar(self) -> bool:
        """Whether it works on single numbers throughout."""
        return not any(node.shape for node in (*self.operands, *self.inside, self.wire))

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether each entry of the result comes from the same entry of each operand."""
        kinds = (Kind.ELEMENTWISE, Kind.IDENTITY, Kind.CHECK)
        return all(n.op.kind in kinds if n.op else not n.shape for n in self.inside or [self.wire])

    def _run(self, values: Sequence[Array]) -> tuple[Node, list[Node]]:
        leaves = [Node(read_only(value)) for value in values]
        if not self.inside:
            return graph.like(self.wire, leaves), leaves
        replacements = dict(zip(self.operands, leaves, strict=True))
        return graph.copy(self.inside, replacements)[self.wire], leaves

    def value(self, *values: Array) -> Array:
        """The result, or NaN if the gate refuses these values."""
        try:
            return self._run(values)[0].raw
        except Exception:  # a user's op may raise anything
            return np.float64("nan")

    def slope(self, i: int, values: Sequence[Array]) -> Array:
        """The local slope for operand i, or NaN if the gate refuses these values."""
        try:
            out, leaves = self._run(values)
            sweep = Sweep(graph.in_order([out]), [leaves[i]])
            return sweep.run({out: read_only(np.ones_like(out.raw))})[leaves[i]]
        except Exception:
            return np.float64("nan")

    def slope_from_result(self, i: int, values: Sequence[Array], result: Array) -> Array:
        """What a formula in the result, as f × (1 − f), gives for the slope if f is `result`.

        That is the slope where the gate gives `result`, which Newton's method finds, or else NaN.
        """
        moved = list(values)
        gap = start = result - self.value(*moved)
        for _ in range(NEWTON_STEPS):
            slope = self.slope(i, moved)
            if not slope or abs(gap) <= max(abs(start) / 1000, 4 * abs(np.spacing(result))):
                return slope
            moved[i] = moved[i] + gap / slope
            gap = result - self.value(*moved)
        return np.float64("nan")
