"""The whole idea of the models: parameters give scores, and scores give a loss.

Only the loss tells linear, logistic and softmax regression apart, and hidden layers make the last
a perceptron. No gradient is written anywhere: training takes that of `objective` from the graph.
"""

from collections.abc import Callable

import minigraph as mg
from minigraph import Node

Activation = Callable[[Node], Node]
Loss = Callable[[Node, Node], Node]


def scores(params: list[Node], X: Node, activation: Activation | None) -> Node:
    """X @ W + b, after any hidden layers. `params` is [W, b], or [W1, b1, W2, b2...]."""
    W, b, *later_layers = params
    z = X @ W + b
    return scores(later_layers, activation(z), activation) if activation and later_layers else z


def squared_error(z: Node, y: Node) -> Node:
    """Linear regression: each sample's (z - y)² / 2, summed over the outputs."""
    squares = mg.mse(z, y, reduction="none")
    return (squares if y.ndim == 1 else squares.sum(axis=1)) / 2


def logistic_loss(z: Node, y: Node) -> Node:
    """Logistic regression: -log p where y is 1, and -log(1 - p) where it is 0; p = sigmoid(z)."""
    return mg.binary_cross_entropy(z, y, reduction="none")


def softmax_loss(z: Node, y: Node) -> Node:
    """Softmax regression: -log of the probability that softmax(z) gives to each sample's class."""
    return mg.cross_entropy(z, y, reduction="none")


def softmax_squared_error(z: Node, y: Node) -> Node:
    """The squared distance from softmax(z) to the one-hot row of each sample's class."""
    one_hot = mg.one_hot(y, z.shape[1], z.dtype)
    return mg.sum(mg.mse(mg.softmax(z), one_hot, reduction="none"), axis=1)


def objective(
    params: list[Node],
    X: Node,
    y: Node,
    weights: Node | None,
    l2: float | None,
    loss: Loss,
    activation: Activation | None,
) -> Node:
    """The mean loss, plus l2 / 2 × the sum of squared weights. Intercepts cost nothing."""
    losses = loss(scores(params, X, activation).named("scores"), y)
    mean = mg.mean(losses if weights is None else weights * losses).named("loss")
    if l2 is None:
        return mean
    first, *rest = (mg.square(W).sum() for W in params[::2])
    penalty: Node = l2 / 2 * sum(rest, first)
    return (mean + penalty.named("penalty")).named("objective")
