"""The mean over an axis.

This is the mirror of broadcasting. A sum gathers many entries into one, each with slope 1, so
going back, every one of them gets a copy of the upstream gradient. A mean is a sum divided by
the number of entries that went into it.

The catch is in the shapes. The axis is gone from the output, and so from the upstream gradient.
You must put it back in the right place before NumPy can broadcast along it.

Write `mean_backward`. x may have any number of axes, and `axis` may be negative.
"""

import numpy as np


def mean(x, axis):
    """The forward pass."""
    return np.mean(x, axis=axis)


def mean_backward(x, axis, upstream):
    """Return dx."""
    raise NotImplementedError
