"""Hunt down a wrong rule, and a NaN: a solution.

The rule of `bend` had 1 - out**2 for the slope of tanh. That holds in a tanh gate, whose output
is tanh(x), but here the output is x * tanh(x). The NaN was 0 / 0 or inf / inf, after exp.

A gate made of minigraph's own ops needs no rule, so `x * mg.tanh(x)` would have been right from
the start. When you do write a rule, give it a test: mg.assert_gradients(bend, x).
"""

import numpy as np

import minigraph as mg

squash = mg.primitive(
    "squash",
    lambda x: x / np.sqrt(1 + x**2),
    lambda g, out, x: g / (1 + x**2) ** 1.5,
)
bend = mg.primitive(
    "bend",
    lambda x: x * np.tanh(x),
    lambda g, out, x: g * (np.tanh(x) + x * (1 - np.tanh(x) ** 2)),
)
leak = mg.primitive(
    "leak",
    lambda x: np.where(x > 0, x, 0.1 * x),
    lambda g, out, x: np.where(x > 0, g, 0.1 * g),
)


def network(W1, W2, X, labels):
    """The loss, as a node. W1 and W2 are variables, and X and labels are arrays."""
    first = X @ W1
    hidden = leak(first) + bend(squash(first))
    return mg.cross_entropy(hidden @ W2, labels)  # from the logits, so nothing overflows
