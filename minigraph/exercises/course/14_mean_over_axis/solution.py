"""The mean over an axis: a solution.

Leave out expand_dims and a square x raises no error: the gradient is just silently transposed.
That is why a gradient check should use sizes that all differ.
"""

import numpy as np


def mean_backward(x, axis, upstream):
    """Return dx."""
    share = np.expand_dims(upstream, axis) / x.shape[axis]
    return share * np.ones_like(x)
