"""A new primitive with a slip in its rule. Training would not tell you, and the checker does."""

from pathlib import Path

import numpy as np

import minigraph as mg


def swish_values(x):
    """x sigmoid(x), an activation."""
    return x / (1 + np.exp(-x))


def slipped_rule(upstream, out, x):
    """Half of the product rule: it forgets that the sigmoid depends on x too."""
    return upstream / (1 + np.exp(-x))


def right_rule(upstream, out, x):
    """With s = sigmoid(x), the slope of x s is s + x s (1 - s)."""
    s = 1 / (1 + np.exp(-x))
    return upstream * (s + out * (1 - s))


def network_loss(activation):
    """A small network, with the activation deep inside it."""
    rng = np.random.default_rng(0)
    X = mg.constant(rng.normal(size=(8, 3)), name="X")
    W1 = mg.variable(rng.normal(size=(3, 4)), name="W1")
    W2 = mg.variable(rng.normal(size=(4, 2)), name="W2")
    return mg.cross_entropy(activation(X @ W1) @ W2, rng.integers(2, size=8)).named("loss")


report = mg.gradcheck(network_loss(mg.primitive("swish", swish_values, slipped_rule)))
print(report)

mended = mg.gradcheck(network_loss(mg.primitive("swish", swish_values, right_rule)))
print(f"\nWith the whole product rule:\n{mended}")

Path("output").mkdir(exist_ok=True)
print("\nWrote", report.draw().save("output/buggy_primitive.png"))
