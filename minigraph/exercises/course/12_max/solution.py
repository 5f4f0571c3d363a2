"""The maximum of each row: a solution.

Ties are not rare: after a ReLU many entries are exactly 0. This shares the gradient evenly, as
minigraph does, so the result does not depend on the order of the columns.
"""


def max_backward(x, upstream):
    """Return dx. upstream has one entry for each row."""
    winners = x == x.max(axis=1, keepdims=True)
    shares = winners / winners.sum(axis=1, keepdims=True)
    return shares * upstream[:, None]  # as a column, so that each row meets its own entry
