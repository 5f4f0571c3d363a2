"""A deep sigmoid net beside a ReLU one: the gradient vanishes in the first, and not in the second.

A sigmoid's slope is at most 1/4, so each layer passes back a fraction of what it gets. A ReLU's
slope is 0 or 1, and weights of variance 2/n make up for the half that is 0.
"""

from pathlib import Path

import numpy as np

import minigraph as mg

DEPTH, WIDTH = 8, 32
random = np.random.default_rng(0)
data, labels = random.normal(size=(64, WIDTH)), random.integers(WIDTH, size=64)
start = random.normal(0, np.sqrt(2 / WIDTH), (DEPTH, WIDTH, WIDTH))  # the same for both nets


@mg.composite  # so that a layer is one box in the picture
def sigmoid_layer(h, W):
    """The sigmoid of a product."""
    return mg.sigmoid(h @ W)


@mg.composite
def relu_layer(h, W):
    """The ReLU of a product."""
    return mg.relu(h @ W)


def network(layer):
    """The loss of a net of such layers, and its weights."""
    weights = [mg.variable(W, name=f"W{i}") for i, W in enumerate(start, 1)]
    h = mg.constant(data, name="X")
    for W in weights:
        h = layer(h, W)
    return mg.cross_entropy(h, labels), weights


sigmoid_loss, sigmoid_weights = network(sigmoid_layer)
relu_loss, relu_weights = network(relu_layer)
both = sigmoid_loss + relu_loss  # one graph, so one picture with one scale
both.backward()

print("The root mean square of each gradient\n\n     sigmoid      relu")
for pair in zip(sigmoid_weights, relu_weights, strict=True):
    print(pair[0].name, *(f"{np.sqrt(np.mean(W.grad**2)):9.1e}" for W in pair))

Path("output").mkdir(exist_ok=True)
picture = mg.draw(both, show=["flow"])
print("\nWrote", picture.save("output/vanishing_gradients.svg"))
print("Wrote", picture.save("output/vanishing_gradients.html"))
