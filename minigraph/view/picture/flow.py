"""Show the size of each gradient by its line's colour and width, on a logarithmic scale."""

import math

import numpy as np

from ...core import Array, Gradients
from ...core.arrays import to_host
from ..scene.colours import COLOURS, FLOW_LEVELS, NOT_FINITE, Key, Pen
from ..scene.scene import Scene
from ..steps.steps import Steps

# The ends of the scale, as powers of ten. It always covers the usual range, so that a healthy
# network looks even and two pictures can be compared. It never goes beyond ±WIDEST.
USUAL_LOW, USUAL_HIGH = -6, 1
WIDEST = 24
MAX_WIDTH = 10  # of a line, in points
MAX_TICKS = 6  # powers of ten in the key


def size_of(gradient: Array) -> float:
    """The root mean square of the entries. Unlike a norm, it does not grow with their number."""
    entries = to_host(gradient).ravel()
    return float(np.hypot.reduce(entries / math.sqrt(entries.size or 1), initial=0, dtype=float))


class Flow:
    """The scale of a picture. `sizes` has the size of the gradient on each wire and edge, by ID."""

    @np.errstate(all="ignore")
    def __init__(self, scene: Scene, gradients: Gradients, steps: Steps) -> None:
        carried = {scene.wire_id(wire): gradient for wire, gradient in gradients.items()}
        for edge in filter(None, (step.edge for step in steps.backward)):
            # The edge into a box comes up once for each of its outputs.
            carried[edge.id] = carried.get(edge.id, 0) + edge.facts.contribution
        self.sizes = {name: size_of(gradient) for name, gradient in carried.items()}
        self.has_tensors = any(wire.shape for wire in gradients)
        powers = [math.log10(size) for size in self.sizes.values() if 0 < size < math.inf]
        self.low = max(math.floor(min([*powers, USUAL_LOW])), -WIDEST)
        self.high = min(math.ceil(max([*powers, USUAL_HIGH])), WIDEST)

    def pen(self, size: float) -> Pen:
        """The colour and the width of the line for a gradient of some size."""
        if size == 0:
            return COLOURS["faint"], 1
        if not math.isfinite(size):
            return NOT_FINITE, MAX_WIDTH
        level = min(max((math.log10(size) - self.low) / (self.high - self.low), 0), 1)
        colour = COLOURS[f"flow-{round(level * (FLOW_LEVELS - 1))}"]
        return colour, round(1 + level * (MAX_WIDTH - 1))

    def key(self) -> Key:
        """The pens for 0, for evenly spaced powers of ten, and for any size that is not finite."""
        step = math.ceil((self.high - self.low + 1) / MAX_TICKS)
        sizes = [10.0**power for power in range(self.low, self.high + 1) if power % step == 0]
        ticks = {"0": 0.0} | {f"{size:g}": size for size in sizes}
        if not all(map(math.isfinite, self.sizes.values())):
            ticks["inf or NaN"] = math.inf
        title = (
            "size of the gradient (root mean square):"
            if self.has_tensors
            else "size of the gradient:"
        )
        return title, {text: self.pen(size) for text, size in ticks.items()}
