"""Most mistakes here are pieces of batch norm that were not turned, or were turned too far."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient

EPS = 1e-5


def mean(x, axis=-1):
    """A mean that keeps its axis."""
    return np.mean(x, axis=axis, keepdims=True)


def layer_norm(x, gamma, beta):
    """The forward pass."""
    xc = x - mean(x)
    return gamma * xc / np.sqrt(mean(xc**2) + EPS) + beta


def normalised(x, axis=-1, eps=EPS, ddof=0):
    """xhat and std."""
    std = np.sqrt(x.var(axis=axis, ddof=ddof, keepdims=True) + eps)
    return (x - mean(x, axis)) / std, std


def dx(x, dxhat, by_mean=1, by_variance=1, axis=-1):
    """The right dx, unless its paths through mu and var are scaled, or run along another axis."""
    xhat, std = normalised(x, axis)
    through_var = by_variance * xhat * mean(dxhat * xhat, axis)
    return (dxhat - by_mean * mean(dxhat, axis) - through_var) / std


def wrong_dx(message, by_mean=lambda n, d: 1, by_variance=lambda n, d: 1):
    """A dx whose paths are multiplied by functions of the numbers of samples and of features."""

    def gives(x, gamma, beta, upstream):
        sizes = len(x), len(gamma)
        return dx(x, upstream * gamma, by_mean(*sizes), by_variance(*sizes))

    return Mistake(message, gives, of="x")


def wrong_dgamma(message, xhat):
    """A dgamma from a wrong xhat."""
    return Mistake(message, lambda x, gamma, beta, g: np.sum(g * xhat(x), axis=0), of="gamma")


def wrong_sums(name, terms):
    """The gradient of gamma or beta, with its terms summed over the wrong axes."""
    return [
        Mistake(
            f"You sum d{name} over the features. Each feature has a {name} of its own, "
            "which all the samples share: sum over the samples.",
            lambda x, gamma, beta, upstream: terms(x, upstream).sum(axis=-1),
            of=name,
        ),
        Mistake(
            f"You sum d{name} over the batch only. Every token uses the same {name} too: "
            "sum over all the axes but the last.",
            lambda x, gamma, beta, upstream: terms(x, upstream).sum(axis=0),
            of=name,
        ),
    ]


def with_batch_means(x, gamma, beta, upstream):
    """The right xhat, in the line for batch norm."""
    (xhat, std), dxhat = normalised(x), upstream * gamma
    return (dxhat - mean(dxhat, 0) - xhat * mean(dxhat * xhat, 0)) / std


MISTAKES = [
    *wrong_sums("beta", lambda x, upstream: upstream),
    *wrong_sums("gamma", lambda x, upstream: upstream * normalised(x)[0]),
    wrong_dgamma("You use x in dgamma. What gamma multiplies is xhat.", lambda x: x),
    wrong_dgamma(
        "Your xhat is that of batch norm. Take the mean and variance of each row, with axis=-1.",
        lambda x: normalised(x, axis=0)[0],
    ),
    wrong_dgamma(
        "You left out EPS, or use a smaller one. The gradient needs that of the forward pass.",
        lambda x: normalised(x, eps=0)[0],
    ),
    wrong_dgamma(
        "You add EPS to std. The forward pass adds it to var, under the root.",
        lambda x: (x - mean(x)) / (x.std(axis=-1, keepdims=True) + EPS),
    ),
    wrong_dgamma(
        "Your variance divides by D - 1. That of the forward pass is a plain mean, over D.",
        lambda x: normalised(x, ddof=1)[0],
    ),
    Mistake(
        "You normalise over axis 1, which here has the tokens. The features are on axis -1.",
        lambda x, gamma, beta, upstream: np.sum(upstream * normalised(x, 1)[0], axis=(0, 1)),
        of="gamma",
    ),
    wrong_dx(
        "You treat the mean and the variance as constants, but both depend on x. "
        "Your dx has the direct path, and needs those through mu and var too.",
        by_mean=lambda n, d: 0,
        by_variance=lambda n, d: 0,
    ),
    wrong_dx("Your dx lacks the path through the variance.", by_variance=lambda n, d: 0),
    wrong_dx("Your dx lacks the path through the mean.", by_mean=lambda n, d: 0),
    wrong_dx(
        "You divide by the batch size, as in batch norm. "
        "Here mu and var are means over the features, so divide by the number of those.",
        by_mean=lambda n, d: d / n,
        by_variance=lambda n, d: d / n,
    ),
    wrong_dx(
        "The path through the variance is D times too large: a mean gives each feature 1 / D.",
        by_variance=lambda n, d: d,
    ),
    wrong_dx(
        "The path through the mean is D times too large: a mean gives each feature 1 / D.",
        by_mean=lambda n, d: d,
    ),
    Mistake(
        "The sums in your dx run over the batch, as in batch norm. "
        "mu and std were broadcast along the features: use axis=-1, with keepdims=True.",
        with_batch_means,
        of="x",
    ),
    Mistake(
        "You multiply by gamma after the sums. That works in batch norm, but here they run over "
        "the features, and each has its own gamma. Start from dxhat = upstream * gamma.",
        lambda x, gamma, beta, upstream: gamma * dx(x, upstream),
        of="x",
    ),
    Mistake(
        "You left gamma out of dx: dxhat is upstream times gamma.",
        lambda x, gamma, beta, upstream: dx(x, upstream),
        of="x",
    ),
]


def batch(rng, shape, spread, note="", extreme=False):
    """Random samples of that spread, whose means are not 0."""
    x = spread * (rng.normal(size=shape) + rng.normal(size=(*shape[:-1], 1)))
    gamma, beta = rng.normal(size=(2, shape[-1]))
    return Case(note, extreme=extreme, x=x, gamma=gamma, beta=beta)


def grade(layer_norm_backward):
    """No row has just two features: its xhat is nearly constant, and dx cancels to nothing."""
    rng = np.random.default_rng(28)
    cases = [
        batch(rng, (3, 5), 0.3),
        batch(rng, (4, 4), 1),
        batch(rng, (1, 6), 1e3),
        batch(rng, (2, 7), 1e-3),
        batch(rng, (2, 4), np.array([[1.0], [0.0]]), "a constant row", extreme=True),
        batch(rng, (2, 3, 5), 1, "x is (batch, tokens, features)"),
    ]
    axes = {"x": ["the batch size"], "gamma": ["the number of features"]}
    of = ["x", "gamma", "beta"]
    check_gradient(layer_norm_backward, layer_norm, cases, of, MISTAKES, axes=axes, order=of[::-1])


def picture():
    """From x to gamma * xhat, for 2 samples with 3 features."""
    x, gamma = mg.variable([[1, 2, 6], [0, 4, 2]], "x"), mg.variable([1, 2, 3], "gamma")
    xc = (x - mean(x).named("mu")).named("xc")
    std = mg.sqrt(mean(mg.square(xc)).named("var") + EPS).named("std")
    out = (gamma * (xc / std).named("xhat")).named("out")
    out.backward(np.ones((2, 3)))
    return out
