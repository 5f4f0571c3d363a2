"""First without the penalty, so that a mistake in either path is seen on its own."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def loss(W, b, X, labels, l2):
    """The forward pass."""
    return mg.cross_entropy(X @ W + b, labels) + l2 / 2 * np.sum(W**2)


def dz(W, b, X, labels):
    """The gradient at the logits."""
    return (mg.softmax(X @ W + b).value - np.eye(len(b))[labels]) / len(X)


def mistake(message, share):
    """A dW with the penalty's part multiplied by share(batch size)."""

    def dW(W, b, X, labels, l2):
        return X.T @ dz(W, b, X, labels) + share(len(X)) * l2 * W

    return Mistake(message, dW, of="W")


def wrong_entries(message, index):
    """A dW from probabilities that lost their 1 at P[index(labels)]."""

    def dW(W, b, X, labels, l2):
        P = mg.softmax(X @ W + b).value.copy()
        P[index(labels)] -= 1
        return X.T @ P / len(X) + l2 * W

    return Mistake(
        f"{message} For one entry in each row, use P[np.arange(len(X)), labels].", dW, "W"
    )


MISTAKES = [
    wrong_entries(
        "You subtract 1 from whole columns, as P[:, labels] -= 1 does: "
        "it takes every sample's label from every row.",
        lambda labels: (slice(None), labels),
    ),
    wrong_entries("You subtract 1 from whole rows, as P[labels] -= 1 does.", lambda labels: labels),
    mistake("Your dW lacks the penalty's path: W also reaches the loss through W**2.", lambda n: 0),
    mistake(
        "The penalty's part of dW is twice too large: the 2 cancels against l2 / 2.", lambda n: 2
    ),
    mistake(
        "The penalty's part of dW is half what it should be: W**2 has slope 2 W.", lambda n: 0.5
    ),
    mistake("You subtract the penalty's part of dW. The loss adds the penalty.", lambda n: -1),
    mistake(
        "You divide the penalty's part of dW by the batch size, but it is outside the mean.",
        lambda n: 1 / n,
    ),
    Mistake(
        "Your dW has only the penalty's path: the second path overwrote the first.",
        lambda W, b, X, labels, l2: l2 * W,
        of="W",
    ),
    Mistake(
        "Your db has a penalty. Only W is penalised.",
        lambda W, b, X, labels, l2: dz(W, b, X, labels).sum(axis=0) + l2 * b,
        of="b",
    ),
]


def batch(rng, labels, features, classes, l2, scale=1.0):
    """A random model, and data of that scale."""
    W, b = rng.normal(size=(features, classes)), rng.normal(size=classes)
    X = scale * rng.normal(size=(len(labels), features))
    return Case(extreme=scale > 1, W=W, b=b, X=X, labels=np.array(labels), l2=l2)


def grade(gradients):
    """Compare with the gradient of the library's loss."""
    rng = np.random.default_rng(21)
    cases = [
        batch(rng, [2, 0, 1, 1, 0, 2, 2, 1], 5, 3, l2=0.0),
        batch(rng, [1, 0, 1, 2, 0, 1], 2, 4, l2=0.3),
        batch(rng, [2, 0, 1], 3, 3, l2=1e-4),
        batch(rng, [1], 4, 3, l2=2.0),
        batch(rng, [0, 1, 1, 0], 1, 2, l2=0.1, scale=1e-3),
        batch(rng, [0, 2, 1, 0, 2], 2, 3, l2=0.1, scale=1e3),
    ]
    axes = {"X": ["the batch size", "the number of features"], "b": ["the number of classes"]}
    check_gradient(gradients, loss, cases, ["W", "b"], MISTAKES, axes=axes, upstream=False)


def picture():
    """Two paths leave W."""
    W, b = mg.variable(np.eye(2, 3), "W"), mg.variable(np.zeros(3), "b")
    z = (mg.constant([[1, 2], [0, -1], [3, 1], [-2, 0]], "X") @ W + b).named("z")
    penalty = (0.05 * mg.square(W).sum()).named("penalty")
    total = (mg.cross_entropy(z, mg.constant([0, 1, 2, 1], "labels")) + penalty).named("loss")
    total.backward()
    return total
