"""Batches of several shapes, and logits at which the sigmoid rounds to 0 and 1."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def loss(w, b, X, y):
    """The forward pass."""
    return mg.binary_cross_entropy(X @ w + b, y)


def mistake(message, dz):
    """A wrong gradient at the logits, as a function of p and y."""

    def dw(w, b, X, y):
        return X.T @ dz(mg.sigmoid(X @ w + b).value, y) / len(X)

    return Mistake(message, dw, of="w")


MISTAKES = [
    mistake(
        "You have an extra factor p (1 - p). p - y is already the gradient at z: "
        "the sigmoid's slope has cancelled against that of the logs.",
        lambda p, y: (p - y) * p * (1 - p),
    ),
    mistake(
        "You have y - p, which points downhill. The gradient points uphill: p - y.",
        lambda p, y: y - p,
    ),
    Mistake(
        "You left b out of the logits when you computed p.",
        lambda w, b, X, y: X.T @ (mg.sigmoid(X @ w).value - y) / len(X),
        of="w",
    ),
    Mistake(
        "Your db has an entry for each sample. b was broadcast over the batch, so sum them.",
        lambda w, b, X, y: (mg.sigmoid(X @ w + b).value - y) / len(X),
        of="b",
    ),
]


def batch(rng, size, features, scale=1.0):
    """Random data of that scale, with weights that keep the logits moderate."""
    X = scale * rng.normal(size=(size, features))
    y = rng.integers(2, size=size).astype(float)
    return Case(w=rng.normal(size=features) / scale, b=float(rng.normal()), X=X, y=y)


def grade(gradients):
    """Compare with the gradient of the library's loss."""
    rng = np.random.default_rng(20)
    cases = [batch(rng, *sizes) for sizes in [(8, 3), (4, 4), (1, 2), (5, 1), (6, 2, 1e4)]]
    X, y = np.array([[2.0], [-3.0], [1.0]]), np.array([0.0, 1.0, 1.0])
    cases.append(Case("confident logits", extreme=True, w=np.array([100.0]), b=0.5, X=X, y=y))
    axes = {"X": ["the batch size", "the number of features"]}
    check_gradient(gradients, loss, cases, ["w", "b"], MISTAKES, axes=axes, upstream=False)


def picture():
    """The model on a batch of 4."""
    X = mg.constant([[1, 2], [0, -1], [3, 1], [-2, 0]], "X")
    z = (X @ mg.variable([0.5, -0.5], "w") + mg.variable(0.1, "b")).named("z")
    total = mg.binary_cross_entropy(z, mg.constant([1.0, 0.0, 1.0, 0.0], "y")).named("loss")
    total.backward()
    return total
