"""One value, used twice.

    f = x * y + sin(x)

Here the wire x forks, and feeds two gates. A nudge to x travels down both branches, and f feels
the sum of the two effects. So on the way back, the gradients that arrive at a fork add up.

Forgetting this is the classic bug in a backward pass, since the code still runs.

Write `fork_backward`.
"""

import numpy as np


def fork(x, y):
    """The forward pass."""
    product = x * y
    wave = np.sin(x)
    return product + wave


def fork_backward(x, y, upstream):
    """Return dx, dy. All the arguments are numbers."""
    raise NotImplementedError
