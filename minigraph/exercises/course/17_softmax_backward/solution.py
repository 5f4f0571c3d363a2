"""Back through softmax: a solution.

    dz[j] = upstream[j] * p[j] - sum over i of upstream[i] * p[i] * p[j]
          = p[j] * (upstream[j] - sum over i of upstream[i] * p[i])

A score's gradient depends on how its own upstream differs from the row's average, weighted by
p. Each row of dz adds up to 0, since raising all the scores alike changes nothing.
"""

import numpy as np


def softmax_backward(z, upstream):
    """Return dz."""
    p = np.exp(z - z.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    average = np.sum(upstream * p, axis=1, keepdims=True)
    return p * (upstream - average)
