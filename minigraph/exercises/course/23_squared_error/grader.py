"""Several shapes, and a model so confident that the gradient all but vanishes."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def loss(W, X, Y):
    """The forward pass."""
    return np.sum((mg.softmax(X @ W) - Y) ** 2) / len(X)


def mistake(message, dZ):
    """A wrong gradient at the logits, as a function of P and the right dP."""

    def dW(W, X, Y):
        P = mg.softmax(X @ W).value
        return X.T @ dZ(P, 2 * (P - Y) / len(X))

    return Mistake(message, dW)


def through_softmax(P, dP, axis=1):
    """The right dZ, if the axis is."""
    return P * (dP - np.sum(dP * P, axis=axis, keepdims=True))


MISTAKES = [
    mistake(
        "That is the gradient of cross-entropy, X.T @ (P - Y) / N. "
        "With the squared error, the slope of softmax does not cancel.",
        lambda P, dP: dP / 2,
    ),
    mistake(
        "You skipped softmax. 2 * (P - Y) / N is the gradient at P, and not yet that at Z.",
        lambda P, dP: dP,
    ),
    mistake(
        "You have only the slopes P * (1 - P), as for a sigmoid. "
        "Each score also moves the other probabilities of its row.",
        lambda P, dP: dP * P * (1 - P),
    ),
    mistake(
        "You treat softmax's divisor as a constant, but it depends on every score.",
        lambda P, dP: dP * P,
    ),
    mistake(
        "Your dW is half what it should be: (P - Y)**2 has slope 2 * (P - Y).",
        lambda P, dP: through_softmax(P, dP) / 2,
    ),
    mistake(
        "You divide by the number of classes too. The loss is a mean over samples only.",
        lambda P, dP: through_softmax(P, dP) / P.shape[1],
    ),
    *(
        mistake(
            "The sum in softmax's backward pass should run along each row: use axis=1.",
            lambda P, dP, axis=axis: through_softmax(P, dP, axis),
        )
        for axis in (None, 0)
    ),
]


def batch(rng, size, features, classes, scale=1.0):
    """A random model, and data of that scale."""
    W, X = rng.normal(size=(features, classes)), scale * rng.normal(size=(size, features))
    Y = np.eye(classes)[rng.integers(classes, size=size)]
    return Case(extreme=scale > 1, W=W, X=X, Y=Y)


def grade(gradient):
    """Compare with the gradient of the library's softmax."""
    rng = np.random.default_rng(23)
    layouts = [(8, 5, 3), (4, 4, 4), (1, 2, 3), (6, 1, 2), (5, 2, 4, 1e-3), (7, 2, 3, 10)]
    cases = [batch(rng, *layout) for layout in layouts]
    axes = {"X": ["the batch size", "the number of features"], "W": ["", "the number of classes"]}
    check_gradient(gradient, loss, cases, ["W"], MISTAKES, axes=axes, upstream=False)


def picture():
    """The model on a batch of 4."""
    X = mg.constant([[1, 2], [0, -1], [3, 1], [-2, 0]], "X")
    P = mg.softmax((X @ mg.variable(np.eye(2, 3), "W")).named("Z")).named("P")
    total = (mg.square(P - mg.constant(np.eye(3)[[0, 1, 2, 1]], "Y")).sum() / 4).named("loss")
    total.backward()
    return total
