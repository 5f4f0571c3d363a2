"""Features of several spreads: at a small one EPS matters, and a constant one has only EPS."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient

EPS = 1e-5


def batch_norm(x, gamma, beta):
    """The forward pass."""
    xc = x - x.mean(axis=0)
    return gamma * xc / np.sqrt(np.mean(xc**2, axis=0) + EPS) + beta


def normalised(x, eps=EPS, ddof=0):
    """xhat and std."""
    std = np.sqrt(x.var(axis=0, ddof=ddof) + eps)
    return (x - x.mean(axis=0)) / std, std


def wrong_dx(message, mean=lambda n: 1, variance=lambda n: 1, with_gamma=True):
    """A dx whose paths through mu and var are multiplied by functions of the batch size."""

    def dx(x, gamma, beta, upstream):
        xhat, std = normalised(x)
        dxhat = upstream * gamma if with_gamma else upstream
        through_var = variance(len(x)) * xhat * np.mean(dxhat * xhat, axis=0)
        return (dxhat - mean(len(x)) * dxhat.mean(axis=0) - through_var) / std

    return Mistake(message, dx, of="x")


def wrong_dgamma(message, xhat):
    """A dgamma from a wrong xhat."""
    return Mistake(message, lambda x, gamma, beta, g: np.sum(g * xhat(x), axis=0), of="gamma")


MISTAKES = [
    wrong_dgamma("You use x in dgamma. What gamma multiplies is xhat.", lambda x: x),
    wrong_dgamma(
        "You left out EPS. It is part of the forward pass, so it is part of the gradient.",
        lambda x: normalised(x, eps=0)[0],
    ),
    wrong_dgamma(
        "Your variance divides by N - 1. That of the forward pass is a plain mean, over N.",
        lambda x: normalised(x, ddof=1)[0],
    ),
    wrong_dx(
        "You treat the mean and the variance as constants, but both depend on x. "
        "Your dx has the direct path, and needs those through mu and var too.",
        mean=lambda n: 0,
        variance=lambda n: 0,
    ),
    wrong_dx("Your dx lacks the path through the variance.", variance=lambda n: 0),
    wrong_dx("Your dx lacks the path through the mean.", mean=lambda n: 0),
    wrong_dx(
        "The path through the variance is N times too large: a mean gives each sample 1 / N.",
        variance=lambda n: n,
    ),
    wrong_dx(
        "The path through the mean is N times too large: a mean gives each sample 1 / N.",
        mean=lambda n: n,
    ),
    wrong_dx("You left gamma out of dx: dxhat is upstream times gamma.", with_gamma=False),
]


def batch(rng, size, features, spread, note=""):
    """Random features of that spread, whose means are not 0."""
    x = spread * (rng.normal(size=(size, features)) + rng.normal(size=features))
    gamma, beta = rng.normal(size=(2, features))
    return Case(note, extreme=bool(note), x=x, gamma=gamma, beta=beta)


def grade(batch_norm_backward):
    """Compare with the gradient of the same forward pass."""
    rng = np.random.default_rng(25)
    layouts = [(8, 3, 0.3), (4, 4, 1), (5, 1, 1e3), (6, 2, 1e-3), (2, 3, 1, "a batch of two")]
    cases = [batch(rng, *layout) for layout in layouts]
    cases.append(batch(rng, 3, 2, np.array([1.0, 0.0]), "a constant feature"))
    axes = {"x": ["the batch size", "the number of features"]}
    of = ["x", "gamma", "beta"]
    check_gradient(batch_norm_backward, batch_norm, cases, of, MISTAKES, axes=axes, order=of[::-1])


def picture():
    """From x to xhat, for one feature."""
    x = mg.variable([1.0, 2.0, 6.0], "x")
    xc = (x - x.mean().named("mu")).named("xc")
    std = mg.sqrt(mg.square(xc).mean().named("var") + EPS).named("std")
    xhat = (xc / std).named("xhat")
    xhat.backward(np.array([1.0, 0.0, 0.0]))
    return xhat
