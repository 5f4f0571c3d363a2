"""Back through softmax.

Softmax turns each row of scores z into probabilities: p[i] = exp(z[i]) / sum(exp(z)). Raise
one score, and its probability rises while all the others in the row fall. The divide gate gives

    slope of p[i] with respect to z[j]  =  p[i] * (1 - p[i])    if i == j
                                           -p[i] * p[j]         otherwise

So z[j] forks into every p[i], and dz[j] is the sum over i of upstream[i] times that slope.
Simplify the sum, and you will not need a matrix of slopes.

Each row of p adds up to 1, so with an upstream of all ones the gradient is 0, and so are many
wrong ones. That is why a check needs a random upstream.

Write `softmax_backward`.
"""

import numpy as np


def softmax(z):
    """The forward pass, for z of shape (batch, classes). The next exercise explains the max."""
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def softmax_backward(z, upstream):
    """Return dz. You may call softmax."""
    raise NotImplementedError
