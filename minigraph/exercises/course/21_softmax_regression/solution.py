"""Softmax regression, with an L2 penalty: a solution.

Each line is an earlier exercise. In a step of gradient descent the penalty's part, l2 * W,
shrinks every weight by the same fraction, which is why it is also called weight decay.
"""

import numpy as np


def gradients(W, b, X, labels, l2):
    """Return dW, db."""
    z = X @ W + b
    p = np.exp(z - np.logaddexp.reduce(z, axis=1, keepdims=True))
    one_hot = np.eye(W.shape[1])[labels]
    dz = (p - one_hot) / len(X)  # cross-entropy
    db = dz.sum(axis=0)  # the broadcast bias
    dW = X.T @ dz + l2 * W  # the matrix product, and the fork
    return dW, db
