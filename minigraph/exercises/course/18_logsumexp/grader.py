"""Rows that overflow, rows that underflow, and both in one batch."""

import numpy as np

from minigraph.exercises.grading import Case, Mistake, check_values


def exact(z):
    """The right answer."""
    return np.logaddexp.reduce(z, axis=1)


def shifted_by(z, m):
    """The lesson's formula, with one m for all the rows."""
    return m + np.log(np.exp(z - m).sum(axis=1))


MISTAKES = [
    Mistake(
        "exp overflows to inf, or rounds to 0. Subtract an m from the scores before you take it.",
        lambda z: shifted_by(z, 0),
    ),
    Mistake(
        "You subtract the maximum of the whole batch, so a row far below it rounds to 0 "
        "and its log is -inf. Each row needs its own maximum.",
        lambda z: shifted_by(z, z.max()),
    ),
    Mistake(
        "You subtracted the maximum, and did not add it back after the log.",
        lambda z: exact(z) - z.max(axis=1),
    ),
    Mistake(
        "You return a table, because shapes (batch, 1) and (batch,) broadcast against each other. "
        "Give m and the log the same shape before you add them.",
        lambda z: z.max(axis=1)[:, None] + (exact(z) - z.max(axis=1)),
    ),
]
ADVICE = "Shift each row by its largest score. A clip, or a small constant, changes the answer."


def grade(logsumexp):
    """Ordinary scores first, so that a plain mistake is not blamed on overflow."""
    logsumexp.forbidden = ["logsumexp", "log_softmax", "cross_entropy"]
    rng = np.random.default_rng(18)
    cases = [Case(z=rng.normal(size=shape)) for shape in [(5, 3), (4, 4), (1, 6), (3, 1)]]
    check_values(logsumexp, exact, cases, MISTAKES)
    extremes = [
        [[1000.0, 1001.0, 999.0]],
        [[-1000.0, -1002.0]],
        [[1000.0, 998.0], [-1000.0, -999.0], [0.5, 0.0]],
        [[-3000.0, 2000.0, 1.0]],
        [[30000.0, 30001.0], [-30001.0, -30000.0]],
    ]
    check_values(logsumexp, exact, [Case(z=np.array(z)) for z in extremes], MISTAKES, advice=ADVICE)
