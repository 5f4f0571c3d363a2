"""The squared error, through softmax: a solution.

For one sample, with p and y as columns, the gradient at the logits is

    2 (diag(p) - p p^T) (p - y)

The matrix is softmax's table of slopes. When the model is confident, p is nearly one-hot and
that matrix is nearly 0, whether the model is right or wrong. So the worst predictions get almost
no push. Cross-entropy's gradient, p - y, is at its largest there.
"""

import numpy as np


def gradient(W, X, Y):
    """Return dW."""
    Z = X @ W
    P = np.exp(Z - np.logaddexp.reduce(Z, axis=1, keepdims=True))
    dP = 2 * (P - Y) / len(X)  # the square, and the mean over samples
    dZ = P * (dP - np.sum(dP * P, axis=1, keepdims=True))  # softmax
    return X.T @ dZ  # the matrix product
