"""Say how far apart two gradients are: a solution.

Every comparison with NaN is False. So `if error > 1e-6: fail` lets a NaN through, and
`if error < 1e-6: succeed` does not. Always ask whether the error is small.
"""

import numpy as np


def relative_error(a, b):
    """The largest relative error between the entries of two arrays of one shape."""
    size = np.maximum(np.abs(a), np.abs(b))
    size = np.where(size == 0, 1, size)  # the gap is 0 there, so any divisor will do
    return np.max(np.abs(a - b) / size)  # np.max keeps a NaN, which Python's max may drop
