"""The colours of every view, each for a light background and for a dark one."""

import numpy as np

Pen = tuple[str, int]  # the colour and the width of a line
Key = tuple[str, dict[str, Pen]]  # a title, and what each pen stands for

THEMES = {
    "ink": ("#1f2328", "#e6edf3"),
    "grey": ("#59636e", "#9aa5b1"),
    "wire": ("#57606a", "#9aa5b1"),
    "faint": ("#b9c0c8", "#4a5461"),
    "paper": ("#fffffe", "#0f141b"),
    "value": ("#116b2f", "#62d47f"),
    "value-tint": ("#eaf6ed", "#14291c"),
    "gradient": ("#cf222e", "#ff8b84"),
    "gradient-tint": ("#fdeeee", "#33191b"),
    "box": ("#3b6ea8", "#7fb0e8"),
    "box-tint": ("#dfebf8", "#1d3350"),
    "frame-tint": ("#f6f9fd", "#141d2a"),
    "mark": ("#9a5b00", "#ffc94d"),
    "mark-tint": ("#ffd866", "#6b4a00"),
}

# The colours for the size of a gradient, from vanishing to exploding. Each stands out more from the
# background than the one before, so the order can also be read in greyscale.
FLOW_LEVELS = 64
LIGHT_RAMP = (245, 183, 160), (232, 104, 84), (186, 32, 72), (104, 14, 94), (28, 8, 56)
DARK_RAMP = (84, 48, 104), (156, 52, 116), (226, 84, 96), (252, 160, 122), (255, 240, 214)


def _ramp(stops: tuple[tuple[int, int, int], ...]) -> list[str]:
    """`FLOW_LEVELS` colours that pass evenly through the given ones."""
    places = np.linspace(0, len(stops) - 1, FLOW_LEVELS)
    channels = [np.interp(places, range(len(stops)), each) for each in np.transpose(stops)]
    return [f"#{bytes(map(round, rgb)).hex()}" for rgb in np.transpose(channels)]


for level, pair in enumerate(zip(_ramp(LIGHT_RAMP), _ramp(DARK_RAMP), strict=True)):
    THEMES[f"flow-{level}"] = pair
COLOURS = {name: light for name, (light, _) in THEMES.items()}
NOT_FINITE = COLOURS["mark-tint"]  # for an inf or a NaN, in a heat map or in the flow


def stylesheet() -> str:
    """CSS with a variable for each colour, and rules by which a picture follows the theme."""
    return "".join(
        f":root {{ --{name}: light-dark({light}, {dark}); }}\n"
        f'svg [fill="{light}"] {{ fill: var(--{name}); }}\n'
        f'svg [stroke="{light}"] {{ stroke: var(--{name}); }}\n'
        for name, (light, dark) in THEMES.items()
    )
