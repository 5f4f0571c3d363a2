"""A function whose entries interact, on arrays of several shapes, layouts and types."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_values


def f(x):
    """Each slope depends on all the entries."""
    return np.sum(np.sin(2 * x)) + np.sum(x) ** 2


def exact(f, x):
    """The right answer."""
    return mg.grad(f)(x.astype(float))


def all_at_once(f, x):
    """The slope along (1, 1, ...)."""
    return exact(f, x).sum()


TOGETHER = "You nudge all the entries at once, which adds their slopes up. Nudge one at a time."
INTEGERS = (
    "x holds integers, and so does any array that you make with x.copy() or zeros_like(x): "
    "a nudge or a slope put into it is cut to a whole number. Use x.astype(float)."
)
MISTAKES = [
    Mistake(TOGETHER, all_at_once),
    Mistake(TOGETHER, lambda f, x: np.full(x.shape, all_at_once(f, x))),
    Mistake("Your gradient is flat. Give it the shape of x.", lambda f, x: exact(f, x).ravel()),
    Mistake(
        "Your slopes are twice too large: the two points are 2 h apart.",
        lambda f, x: 2 * exact(f, x),
    ),
    Mistake(
        "Every slope is 0, so f never saw your nudge. Did it go into a copy? "
        "flatten() always makes one, and ravel() and reshape() do for a transposed array.",
        lambda f, x: np.zeros(x.shape),
    ),
]
ROUGH = (
    "Step to both sides, by about 1e-5, and make sure that each entry is back in its place "
    "before you nudge the next."
)


def grade(numerical_gradient):
    """Ask for 7 digits, which only a central difference with a sound step gives."""
    rng = np.random.default_rng(4)
    cases = [Case(f=f, x=rng.normal(size=shape)) for shape in [(3,), (2, 3), (1,), (2, 1, 3)]]
    cases.append(Case("a transposed array", f=f, x=rng.normal(size=(3, 4)).T))
    check_values(numerical_gradient, exact, cases, MISTAKES, digits=7, advice=ROUGH)
    whole = Case(f=f, x=np.array([1, -2, 4]))
    check_values(numerical_gradient, exact, [whole], digits=7, advice=INTEGERS)
