"""Random upstreams matter most here: against all ones the right gradient is 0."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def mistake(message, dz):
    """A wrong rule, as a function of p and the upstream g."""
    return Mistake(message, lambda z, upstream: dz(mg.softmax(z).value, upstream))


MISTAKES = [
    mistake(
        "You have only the slopes with i == j, as for a sigmoid. "
        "Each score also moves the other probabilities of its row.",
        lambda p, g: p * (1 - p) * g,
    ),
    mistake(
        "You treat the divisor sum(exp(z)) as a constant, but it depends on every score.",
        lambda p, g: p * g,
    ),
    mistake(
        "Your sum runs over the whole batch. Each row is a softmax of its own: use axis=1.",
        lambda p, g: p * (g - np.sum(g * p)),
    ),
    mistake(
        "Your sum runs down the batch. It should run along each row: use axis=1.",
        lambda p, g: p * (g - np.sum(g * p, axis=0)),
    ),
    mistake(
        "You subtract the plain sum of the upstream. Each term needs its weight p[i].",
        lambda p, g: p * (g - np.sum(g, axis=1, keepdims=True)),
    ),
    mistake(
        "Your dz is 0, which is right only for an upstream of all ones. "
        "Multiply each slope by its own upstream[i] before you add them.",
        lambda p, g: 0 * p,
    ),
]


def grade(softmax_backward):
    """Compare with the gradient of mg.softmax."""
    rng = np.random.default_rng(17)
    cases = [Case(z=rng.normal(size=shape)) for shape in [(5, 3), (4, 4), (1, 6), (3, 2)]]
    cases.append(Case("nearly equal scores", z=1e-4 * rng.normal(size=(2, 3))))
    cases.append(Case("confident scores", extreme=True, z=20 * rng.normal(size=(6, 3))))
    axes = {"z": ["the batch size", "the number of classes"]}
    check_gradient(softmax_backward, mg.softmax, cases, ["z"], MISTAKES, axes=axes)
