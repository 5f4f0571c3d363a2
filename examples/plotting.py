"""The look of the examples' plots, and the folder that they go to."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"

mpl.rcParams.update(
    {
        "axes.prop_cycle": mpl.cycler(color=[BLUE, ORANGE, GREEN]),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 11,
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.h_pad": 0.1,
        "figure.constrained_layout.w_pad": 0.12,
        "legend.frameon": False,
        "lines.linewidth": 2,
    }
)


def save(figure: Figure, name: str) -> None:
    """Write the figure to output/NAME.png, and say so."""
    path = Path("output", f"{name}.png")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=150)
    print(f"\nWrote {path}")
