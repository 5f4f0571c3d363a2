"""One value, used twice: a solution.

Start each gradient at 0 and only ever add to it, and forks need no thought. The product rule is
a case of this: in x * x both inputs are x, and the gradients x and x add up to 2 x.
"""

import numpy as np


def fork_backward(x, y, upstream):
    """Return dx, dy. All the arguments are numbers."""
    dproduct = dwave = upstream
    dx = dy = 0.0
    dx += np.cos(x) * dwave
    dx += y * dproduct
    dy += x * dproduct
    return dx, dy
