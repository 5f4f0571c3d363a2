"""A bias, broadcast over a batch: a solution.

It is a sum even if the loss is a mean over the batch: the mean's own gate has already put its
1 / batch into the upstream gradient. minigraph undoes broadcasting in one place, for all its
ops, so none of its rules has to.
"""


def add_bias_backward(x, b, upstream):
    """Return dx, db."""
    dx = upstream
    db = upstream.sum(axis=0).reshape(b.shape)
    return dx, db
