"""Large steps, at which each kind of difference gives a number of its own."""

import numpy as np

from minigraph.exercises.grading import Case, Mistake, check_values


def cube(x):
    """A function that bends."""
    return x**3


def central(f, x, h):
    """The right answer."""
    return (f(x + h) - f(x - h)) / (2 * h)


ONE_SIDE = "You step to one side only. Compare f(x + h) with f(x - h), not with f(x)."
MISTAKES = [
    Mistake(ONE_SIDE, lambda f, x, h: (f(x + h) - f(x)) / h),
    Mistake(ONE_SIDE, lambda f, x, h: (f(x) - f(x - h)) / h),
    Mistake(
        "Your slope is twice too large: x - h and x + h are 2 h apart, not h.",
        lambda f, x, h: 2 * central(f, x, h),
    ),
    Mistake(
        "Your slope has the wrong sign: the rise is f(x + h) - f(x - h).",
        lambda f, x, h: -central(f, x, h),
    ),
    Mistake(
        "You multiply by h: `/ 2 * h` means `(... / 2) * h`. Write `/ (2 * h)`.",
        lambda f, x, h: central(f, x, h) * h**2,
    ),
    Mistake(
        "You step h / 2 to each side. Here h is the whole step, from x to either point.",
        lambda f, x, h: central(f, x, h / 2),
    ),
    Mistake(
        "You use a tiny step of your own. Use the h that you are given, however large.",
        lambda f, x, h: central(f, x, 1e-5),
    ),
]


def grade(slope):
    """Compare with the formula."""
    cases = [
        Case(f=cube, x=2.0, h=0.1),
        Case(f=np.sin, x=-0.7, h=0.25),
        Case(f=np.exp, x=0.0, h=1e-3),
        Case(f=np.log, x=3e6, h=1e4),
    ]
    check_values(slope, central, cases, MISTAKES)
