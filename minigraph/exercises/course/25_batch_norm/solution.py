"""Batch normalisation: a solution.

Put the steps for dx together, with each mean over the batch, and they come to one line:

    dx = (dxhat - mean(dxhat) - xhat * mean(dxhat * xhat)) / std

The first term is the direct path. The second takes away the part of the gradient that would only
shift the column, and the third the part that would only stretch it: batch norm undoes both.
"""

import numpy as np

EPS = 1e-5


def batch_norm_backward(x, gamma, beta, upstream):
    """Return dx, dgamma, dbeta. upstream has the shape of x."""
    xc = x - x.mean(axis=0)
    std = np.sqrt(np.mean(xc**2, axis=0) + EPS)
    xhat = xc / std

    dbeta = upstream.sum(axis=0)
    dgamma = np.sum(upstream * xhat, axis=0)
    dxhat = upstream * gamma
    dstd = -np.sum(dxhat * xc, axis=0) / std**2
    dvar = dstd / (2 * std)
    dxc = dxhat / std + dvar * 2 * xc / len(x)  # a fork: directly, and through var
    dmu = -dxc.sum(axis=0)
    dx = dxc + dmu / len(x)  # a fork: directly, and through mu
    return dx, dgamma, dbeta
