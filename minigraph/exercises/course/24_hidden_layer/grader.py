"""The last layer is checked first, since a mistake there spoils the one below it too."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient


def loss(W1, b1, W2, b2, X, labels):
    """The forward pass."""
    return mg.cross_entropy(np.tanh(X @ W1 + b1) @ W2 + b2, labels)


def wires(W1, b1, W2, b2, X, labels):
    """z1, h, the probabilities and dz2."""
    z1 = X @ W1 + b1
    h = np.tanh(z1)
    p = mg.softmax(h @ W2 + b2).value
    return z1, h, p, (p - np.eye(len(b2))[labels]) / len(X)


def wrong_slope(message, slope):
    """A dW1 from a wrong slope of tanh, as a function of z1 and h."""

    def dW1(W1, b1, W2, b2, X, labels):
        z1, h, _, dz2 = wires(W1, b1, W2, b2, X, labels)
        return X.T @ (dz2 @ W2.T * slope(z1, h))

    return Mistake(message, dW1, of="W1")


def wrong_dW2(message, dW2):
    """A wrong dW2, as a function of what `wires` returns."""
    return Mistake(message, lambda *arguments: dW2(*wires(*arguments)), of="W2")


MISTAKES = [
    wrong_slope("You skipped tanh. Its slope stands between dh and dz1.", lambda z1, h: 1),
    wrong_slope(
        "The slope of tanh is 1 - h**2, with h its output. You put in its input, z1.",
        lambda z1, h: 1 - z1**2,
    ),
    wrong_slope(
        "You take tanh twice: h is already tanh(z1), so the slope is 1 - h**2.",
        lambda z1, h: 1 - np.tanh(h) ** 2,
    ),
    wrong_slope("h * (1 - h) is a sigmoid's slope. tanh has 1 - h**2.", lambda z1, h: h * (1 - h)),
    wrong_slope("That is the slope of ReLU. tanh has 1 - h**2.", lambda z1, h: z1 > 0),
    wrong_dW2(
        "You use z1 in dW2. What W2 multiplies is h, the output of tanh.",
        lambda z1, h, p, dz2: z1.T @ dz2,
    ),
    wrong_dW2(
        "You subtract 1 from every class, as p[:, labels] -= 1 does. "
        "For one entry in each row, use p[np.arange(len(X)), labels].",
        lambda z1, h, p, dz2: h.T @ (p - 1) / len(p),
    ),
]


def batch(rng, labels, features, hidden, classes, scale=1.0):
    """A random network, and data of that scale."""
    return Case(
        "saturated units" if scale > 1 else "",
        extreme=scale > 1,
        W1=rng.normal(size=(features, hidden)) / features,
        b1=rng.normal(size=hidden) / 2,
        W2=rng.normal(size=(hidden, classes)),
        b2=rng.normal(size=classes),
        X=scale * rng.normal(size=(len(labels), features)),
        labels=np.array(labels),
    )


def grade(gradients):
    """Compare with the gradient of the library's loss."""
    rng = np.random.default_rng(24)
    cases = [
        batch(rng, [2, 0, 1, 1, 0, 2, 2, 1], 5, 7, 3),
        batch(rng, [1, 0, 2, 1], 4, 4, 4),
        batch(rng, [1], 3, 2, 4),
        batch(rng, [0, 1, 1], 1, 1, 2),
        batch(rng, [0, 2, 1, 0, 2], 2, 4, 3, scale=30),
    ]
    axes = {"X": ["the batch size", "the number of features"], "b2": ["the number of classes"]}
    of, order = ["W1", "b1", "W2", "b2"], ["W2", "b2", "W1", "b1"]
    check_gradient(gradients, loss, cases, of, MISTAKES, axes=axes, upstream=False, order=order)


def picture():
    """A batch of 4, with 2 features, 5 hidden units and 3 classes."""
    rng = np.random.default_rng(0)
    shapes = {"W1": (2, 5), "b1": 5, "W2": (5, 3), "b2": 3}
    W1, b1, W2, b2 = (mg.variable(rng.normal(size=shape), name) for name, shape in shapes.items())
    z1 = (mg.constant([[1, 2], [0, -1], [3, 1], [-2, 0]], "X") @ W1 + b1).named("z1")
    z2 = (mg.tanh(z1).named("h") @ W2 + b2).named("z2")
    total = mg.cross_entropy(z2, mg.constant([0, 1, 2, 1], "labels")).named("loss")
    total.backward()
    return total
