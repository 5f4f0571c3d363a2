"""The size of a gradient as a colour and a width, on one logarithmic scale."""

import math

import numpy as np

from ...core import Array, Gradients
from ...core.arrays import to_host
from ..scene.colours import COLOURS, FLOW_LEVELS, Key, Pen
from ..scene.scene import Scene
from ..steps.steps import Steps

# Powers of ten. The scale is never narrower than the first pair, so that a healthy network looks
# even and two pictures can be compared. Nor is it wider than the second, for one underflow's sake.
USUAL, WIDEST = (-6, 1), (-24, 24)
MAX_WIDTH, MAX_TICKS = 10, 6  # points, and entries of the key


def size_of(gradient: Array) -> float:
    """The root mean square of the entries, which is on the same scale as any one of them."""
    entries = to_host(gradient).ravel()
    return float(np.hypot.reduce(entries / math.sqrt(entries.size or 1), initial=0, dtype=float))


class Flow:
    """The `sizes` of the gradients on the wires and edges of a picture, by ID, and their scale."""

    @np.errstate(all="ignore")
    def __init__(self, scene: Scene, gradients: Gradients, steps: Steps) -> None:
        carried = {f"wire{scene.ids[wire]}": gradient for wire, gradient in gradients.items()}
        for edge in filter(None, (step.edge for step in steps.backward)):
            # The edge into a box comes up once for each of its outputs.
            carried[edge.id] = carried.get(edge.id, 0) + edge.facts.contribution
        self.sizes = {name: size_of(gradient) for name, gradient in carried.items()}
        self.has_tensors = any(wire.shape for wire in gradients)
        powers = [math.log10(size) for size in self.sizes.values() if 0 < size < math.inf]
        self.low = max(math.floor(min([*powers, USUAL[0]])), WIDEST[0])
        self.high = min(math.ceil(max([*powers, USUAL[1]])), WIDEST[1])

    def pen(self, size: float) -> Pen:
        """The colour and the width for a size."""
        if not 0 < size < math.inf:
            return (COLOURS["mark-tint"], MAX_WIDTH) if size else (COLOURS["faint"], 1)
        level = min(max((math.log10(size) - self.low) / (self.high - self.low), 0), 1)
        colour = COLOURS[f"flow-{round(level * (FLOW_LEVELS - 1))}"]
        return colour, round(1 + level * (MAX_WIDTH - 1))

    def key(self) -> Key:
        """The pens for 0, for evenly spaced powers of ten, and for any size that is not finite."""
        step = math.ceil((self.high - self.low + 1) / MAX_TICKS)
        sizes = [0, *(10.0**power for power in range(self.low, self.high + 1) if not power % step)]
        beyond = {} if all(map(math.isfinite, self.sizes.values())) else {"inf or NaN": math.inf}
        ticks = {f"{size:g}": size for size in sizes} | beyond
        title = f"size of the gradient{' (root mean square)' * self.has_tensors}:"
        return title, {text: self.pen(size) for text, size in ticks.items()}
