"""Entries of very different sizes, zeros, and NaN."""

import numpy as np

from minigraph.exercises.grading import Case, Mistake, Wrong, check_values


def errors(a, b):
    """The relative error of each entry."""
    return np.nan_to_num(abs(a - b) / np.maximum(abs(a), abs(b)))


MISTAKES = [
    Mistake(
        "That is the absolute error. Divide each gap by the size of its two numbers.",
        lambda a, b: abs(a - b).max(),
    ),
    Mistake("You return every entry's error. Return one number: the worst.", errors),
    Mistake(
        "You average the errors, so one bad entry could hide. Take the worst.",
        lambda a, b: errors(a, b).mean(),
    ),
    Mistake(
        "You divide by the largest entry of all, so a wrong small entry could hide. "
        "Divide entry by entry, and take the worst afterwards.",
        lambda a, b: abs(a - b).max() / np.maximum(abs(a), abs(b)).max(),
    ),
    Mistake(
        "Where a and b are both 0 you compute 0 / 0, which is NaN. They agree there.",
        lambda a, b: np.max(abs(a - b) / np.maximum(abs(a), abs(b))),
    ),
    Mistake(
        "You divide by |a| + |b|. That is in use too, but here divide by the larger of the two.",
        lambda a, b: np.max(abs(a - b) / (abs(a) + abs(b))),
    ),
]
FLOOR = (
    "Tiny numbers that differ by half seem to agree better than that. "
    "Do you add a constant to the divisor, or give it a floor? "
    "Change only the divisors that are exactly 0."
)


def grade(relative_error):
    """Compare with the formula, then see that a NaN is not lost."""
    pairs = [
        ([100.0, 2.0, -0.5], [101.0, 2.5, -0.5]),
        ([-4.0, 10.0], [-1.0, 11.0]),
        ([[1.0, -2.0, 3.0], [4.0, 5.0, 6.0]], [[1.0, -2.0, 3.0], [4.0, -7.0, 6.0]]),
        ([1.0, 2.0], [1.0, 2.0]),
        ([0.0, 4.0], [0.0, 5.0]),
        ([0.0, 4.0], [1e-3, 4.0]),
    ]
    cases = [Case(a=np.array(a), b=np.array(b)) for a, b in pairs]
    check_values(relative_error, lambda a, b: errors(a, b).max(), cases, MISTAKES, digits=5)

    for size in (1e-14, 1e-17, 1e-40):
        tiny = Case(a=np.array([size]), b=np.array([2 * size]))
        if not np.allclose(relative_error.numbers(tiny), 0.5, rtol=1e-3):
            raise Wrong(FLOOR)
    sound, spoiled = np.array([1.0, 2.0, 3.0]), np.array([1.0, np.nan, 3.0])
    for case in (Case(a=sound, b=spoiled), Case(a=spoiled, b=sound)):
        if np.isfinite(error := relative_error.numbers(case)).any():
            raise Wrong(
                f"There is a NaN, and you return {error}, so a NaN gradient could pass your check. "
                "Comparisons with NaN are False: Python's max, and `size > 0`, can both lose it."
            )
