"""Logistic regression: a solution.

The gradient at the logits is prediction minus target again, as it was for softmax. That is no
accident: sigmoid(z) is the first entry of softmax([z, 0]). Going by way of p would give
(p - y) / (p (1 - p)) times p (1 - p), which is the same on paper, and NaN once p rounds to 1.
"""

import numpy as np


def gradients(w, b, X, y):
    """Return dw, db."""
    z = X @ w + b
    p = np.exp(-np.logaddexp(0, -z))  # the sigmoid
    dz = (p - y) / len(X)
    return X.T @ dz, dz.sum()
