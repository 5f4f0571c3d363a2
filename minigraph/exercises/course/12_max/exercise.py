"""The maximum of each row, and ties.

Nudge the largest entry of a row, and the maximum moves with it. Nudge any other, and nothing
happens. So max is a router: each row's upstream gradient goes to that row's winner.

A tie is a kink. Raise all the tied entries by h and the maximum rises by h, once. So their
gradients must add up to the upstream gradient: share it among them, or give it all to one.

Write `max_backward`.
"""

import numpy as np


def row_max(x):
    """The forward pass: from shape (rows, columns) to shape (rows,)."""
    return np.max(x, axis=1)


def max_backward(x, upstream):
    """Return dx. upstream has one entry for each row."""
    raise NotImplementedError
