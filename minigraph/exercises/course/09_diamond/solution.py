"""A diamond: a solution.

Following each path from f to x on its own would be right too. But 30 diamonds in a row have a
billion paths, and only 90 gates. Adding at each fork, before going on, visits every gate once.
"""

import numpy as np


def diamond_backward(x, upstream):
    """Return dx. Both arguments are numbers."""
    a = x**2
    b = np.sin(a)
    c = np.exp(a)

    db = c * upstream
    dc = b * upstream
    da = np.cos(a) * db + c * dc  # both paths are in, so da is finished
    return 2 * x * da
