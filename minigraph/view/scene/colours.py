"""The colours of every view, each for a light background and for a dark one."""

THEMES = {
    "ink": ("#1f2328", "#e6edf3"),
    "grey": ("#59636e", "#9aa5b1"),
    "wire": ("#57606a", "#9aa5b1"),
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
COLOURS = {name: light for name, (light, _) in THEMES.items()}


def stylesheet() -> str:
    """CSS with a variable for each colour, and rules by which a picture follows the theme."""
    return "".join(
        f":root {{ --{name}: light-dark({light}, {dark}); }}\n"
        f'svg [fill="{light}"] {{ fill: var(--{name}); }}\n'
        f'svg [stroke="{light}"] {{ stroke: var(--{name}); }}\n'
        for name, (light, dark) in THEMES.items()
    )
