"""Any step in the floor of the valley passes: it gives eight digits or more."""

import math

from minigraph.exercises.grading import Case, Wrong, shaped

SHORTEST, LONGEST = 0.99e-7, 1.01e-4  # as shares of max(|x|, 1)


def grade(step):
    """Try ordinary, negative, tiny and huge points."""
    for x in (1.0, 3.0, -2.0, 0.0, 1e-9, 1e12, -1e12, 4e5):
        h = float(shaped(step(Case(x=x)), "step", ()))
        size = max(abs(x), 1)
        if h == 0:
            raise Wrong("Your step is 0, and the slope would be 0 / 0. Let a small x count as 1.")
        if h < 0:
            raise Wrong(f"Your step is negative ({h:.3g}). Go by the size of x, without its sign.")
        if h > LONGEST * size:
            raise Wrong(f"A step of {h:.3g} is too large: the bending of f spoils the slope.")
        if h < SHORTEST * size:
            digits = max(0, round(math.log10(h / size / 2.2e-16)))
            advice = " The step must grow with abs(x), whatever the sign." if size > 1000 else ""
            raise Wrong(
                f"A step of {h:.3g} is too small: rounding leaves about {digits} digits of the "
                f"slope, where a good step leaves 10.{advice}"
            )
