"""A diamond: wait for every path.

                   +--> b = sin(a) --+
    x --> a = x**2 |                 +--> f = b * c
                   +--> c = exp(a) --+

This time the fork is in the middle of the circuit. The gradient of a is not ready until both b
and c have reported back. Hand it on to x too early, and x misses a path. Hand it on after each
report, and x gets the first one twice.

So finish the gradient of a wire before you send it further back.

Write `diamond_backward`.
"""

import numpy as np


def diamond(x):
    """The forward pass."""
    a = x**2
    b = np.sin(a)
    c = np.exp(a)
    return b * c


def diamond_backward(x, upstream):
    """Return dx. Both arguments are numbers."""
    raise NotImplementedError
