"""The matrix product.

A layer handles a whole batch in one product: X (batch, inputs) @ W (inputs, outputs). Written
out, it is only multiply gates and forks:

    out[n, k] = sum over j of X[n, j] * W[j, k]

One weight W[j, k] is used once for each sample n, so its gradient is a sum over n. One entry
X[n, j] is used once for each output k, so its gradient is a sum over k. Write down those two
sums, and you will find that each is a matrix product too.

Write `matmul_backward`.
"""

import numpy as np


def matmul(X, W):
    """The forward pass."""
    return np.matmul(X, W)


def matmul_backward(X, W, upstream):
    """Return dX, dW. upstream has shape (batch, outputs)."""
    raise NotImplementedError
