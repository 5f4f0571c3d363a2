"""Error against step size: the picture behind a verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...core import Array
from ..numeric import Probe

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Curve:
    """How far the central difference is from the claimed slope, at each step size."""

    label: str
    steps: Array
    errors: Array
    chosen: float  # the step that the verdict rests on
    allowance: float


def curve_of(probe: Probe, sizes: Array, label: str) -> Curve | None:
    """Measure every step size now, so that a report need not keep f."""
    line = probe.line
    steps = line.steps(sizes)[-30:]
    errors = np.abs([line.central(step) - probe.claimed for step in steps])
    if not np.isfinite(errors).any():
        return None
    return Curve(label, np.array(steps), errors, probe.measured.step, probe.allowance)


def plot(curve: Curve, verdict: str, ax: Axes | None) -> Axes:
    """A right gradient makes a V: rounding falls and curvature rises. A wrong one has a floor."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plot() needs the `plot` extra: pip install matplotlib") from error
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
    heights = np.append(curve.errors, curve.allowance)
    floor = heights.min(where=heights > 0, initial=1) / 10  # a log axis has no 0
    ax.set(xscale="log", yscale="log", xlabel="step size")
    ax.set_ylabel("|central difference − claimed slope|")
    ax.plot(curve.steps, np.maximum(curve.errors, floor), "o-", markersize=4, label="error")
    if np.isfinite(curve.allowance):
        ax.axhline(max(curve.allowance, floor), color="C2", linestyle="--", label="allowance")
        ax.axvline(curve.chosen, color="0.4", linestyle=":", label="step used")
    ax.set_title(f"{verdict}: {curve.label}", parse_math=False)
    ax.grid(alpha=0.25)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=4, frameon=False)
    return ax
