"""ReLU, and its kink: a solution.

A unit whose input is negative for every sample gets no gradient at all, so it stops learning.
That is a "dead" ReLU, and the reason why leaky ReLU keeps a small slope on the left.
"""

import numpy as np


def relu_backward(x, upstream):
    """Return dx."""
    return np.where(x > 0, upstream, 0.0)
