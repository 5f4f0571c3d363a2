"""Each path on its own is a known wrong answer."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient

ONE_PATH = (
    "Your dx has only the path through {}. Either the second path overwrote the first, or one "
    "is missing. Where paths meet, their gradients add: use += and not =."
)
MISTAKES = [
    Mistake(ONE_PATH.format("x * y"), lambda x, y, upstream: y * upstream, of="x"),
    Mistake(ONE_PATH.format("sin(x)"), lambda x, y, upstream: np.cos(x) * upstream, of="x"),
    Mistake(
        "You multiplied the two paths. Slopes multiply along a path, and separate paths add.",
        lambda x, y, upstream: y * np.cos(x) * upstream,
        of="x",
    ),
    Mistake(
        "Only the path through sin(x) has the upstream gradient. Are brackets missing?",
        lambda x, y, upstream: y + np.cos(x) * upstream,
        of="x",
    ),
    Mistake(
        "Only the path through x * y has the upstream gradient. Are brackets missing?",
        lambda x, y, upstream: y * upstream + np.cos(x),
        of="x",
    ),
]


def fork(x, y):
    """The forward pass."""
    return x * y + np.sin(x)


def grade(fork_backward):
    """Let now one path and now the other be the larger."""
    points = [(2.0, 3.0), (-0.8, 0.3), (1.1, 0.0), (0.4, -5.9e5), (730.0, 2.1e-4)]
    check_gradient(fork_backward, fork, [Case(x=x, y=y) for x, y in points], ["x", "y"], MISTAKES)


def picture():
    """The fork at x."""
    x, y = mg.variable(2.0, "x"), mg.variable(3.0, "y")
    f = ((x * y).named("product") + mg.sin(x).named("wave")).named("f")
    f.backward()
    return f
