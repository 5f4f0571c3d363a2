"""A sentence on why a step comes out as it does, where its numbers alone would puzzle."""

import numpy as np

from ...core import Node
from ...core.arrays import all_finite
from ..scene.numerals import one_line
from ..scene.scene import Gate
from .quiz import EdgeFacts

ROUND_OFF = "The result lies in digits that are not shown, as it does when only round-off is left."


def for_a_gate(gate: Gate) -> str:
    """The opened composite that a gate is part of, and what a guard does there."""
    place = f"in {one_line(gate.frame.name)}" if gate.frame else ""
    return f"a guard {place}: {gate.purpose}" if gate.purpose else place


def for_a_value(wire: Node, operands: list[Node], numbers: str) -> str:
    """Where a NaN begins."""
    if not numbers or any(x.shape or np.isnan(x.raw) != (x is wire) for x in [wire, *operands]):
        return ""
    return f"{numbers} has no value, and the NaN spreads to all that is computed from it."


@np.errstate(all="ignore")
def for_an_edge(edge: EdgeFacts) -> str:
    """Why a gradient passes unchanged, stops, or meets 0 × inf."""
    source, out, upstream = edge.operands[edge.i].name, edge.result.name, edge.upstream
    slope = edge.slope
    if slope is None and edge.is_elementwise:
        slope = edge.slope_at([operand.value for operand in edge.operands])
    if slope is None or not slope.size:
        return ""
    unused_above = (upstream == 0) & ~np.isfinite(slope)
    unused_here = (slope == 0) & ~np.isfinite(upstream)
    if (clashes := unused_above | unused_here).any():
        where = f"In {clashes.sum():,} of {clashes.size:,} entries, " if clashes.shape else ""
        other = "inf" if (clashes & (np.isinf(slope) | np.isinf(upstream))).any() else "NaN"
        if (clashes & np.isnan(edge.contribution)).any():
            return f"{where}0 × {other} has no value, and the NaN spreads back from here."
        return f"{where}0 × {other} adds 0: this value is unused, as in a branch that is not taken."
    if (slope == 1).all():
        return f"{out} moves as much as {source} does, so the gradient passes through unchanged."
    if (slope == 0).all():
        return f"A small change in {source} does not move {out}, so no gradient passes."
    if all_finite(upstream) and np.isinf(slope).any():
        return f"{out} is infinitely steep in {source} here, so the gradient is infinite."
    return ""
