"""Batch normalisation.

Batch norm shifts and scales each feature (a column of x) to mean 0 and variance 1 over the
batch. Then it lets the network choose a new scale, gamma, and a new shift, beta. Read the steps
in `batch_norm`: each is a gate that you know.

The hard part is the forks. The mean and the variance are not constants: they depend on every
sample. So x reaches the output directly and through mu, and xc does so directly and through var.
Go back one line at a time, and add at each fork. Where a row was broadcast over the batch, sum.

A check of your own: adding a number to a column of x changes nothing, so each column of dx must
add up to 0.

Write `batch_norm_backward`. Name each gradient after its wire (dxhat, dstd, dvar), and the
grader can often name the line where one first goes wrong.
"""

import numpy as np

EPS = 1e-5  # keeps a constant feature from dividing by 0


def batch_norm(x, gamma, beta):
    """The forward pass. x is (batch, features), and gamma and beta are (features,)."""
    mu = x.mean(axis=0)
    xc = x - mu
    var = np.mean(xc**2, axis=0)
    std = np.sqrt(var + EPS)
    xhat = xc / std
    return gamma * xhat + beta


def batch_norm_backward(x, gamma, beta, upstream):
    """Return dx, dgamma, dbeta. upstream has the shape of x."""
    raise NotImplementedError
