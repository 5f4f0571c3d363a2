"""A network with a hidden layer: a solution.

The backward pass is the forward pass read from the bottom up, and it reuses that pass's values.
This is why training needs more memory than predicting: every layer's h must be kept.

Each layer multiplies the gradient by its weights, and by a slope of at most 1. Over many layers
that product can vanish or explode. The next exercise is one of the cures.
"""

import numpy as np


def gradients(W1, b1, W2, b2, X, labels):
    """Return dW1, db1, dW2, db2."""
    z1 = X @ W1 + b1
    h = np.tanh(z1)
    z2 = h @ W2 + b2
    p = np.exp(z2 - np.logaddexp.reduce(z2, axis=1, keepdims=True))

    dz2 = (p - np.eye(len(b2))[labels]) / len(X)
    dW2 = h.T @ dz2
    db2 = dz2.sum(axis=0)
    dh = dz2 @ W2.T
    dz1 = dh * (1 - h**2)
    dW1 = X.T @ dz1
    db1 = dz1.sum(axis=0)
    return dW1, db1, dW2, db2
