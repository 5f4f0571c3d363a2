"""Layer normalisation: a solution.

Put the steps for dx together, with each mean over the features, and they come to one line:

    dx = (dxhat - mean(dxhat) - xhat * mean(dxhat * xhat)) / std

Batch norm has the same line, with its means over the batch. There gamma is the same all along
each mean, and many books move it out to the front. Here it is not, and it must stay in dxhat.

RMSNorm, which many language models use, does not subtract mu. Its dx lacks the second term.
"""

import numpy as np

EPS = 1e-5


def layer_norm_backward(x, gamma, beta, upstream):
    """Return dx, dgamma, dbeta. upstream has the shape of x."""
    features, samples = x.shape[-1], tuple(range(x.ndim - 1))
    xc = x - x.mean(axis=-1, keepdims=True)
    std = np.sqrt(np.mean(xc**2, axis=-1, keepdims=True) + EPS)
    xhat = xc / std

    dbeta = upstream.sum(axis=samples)
    dgamma = np.sum(upstream * xhat, axis=samples)
    dxhat = upstream * gamma
    dstd = -np.sum(dxhat * xc, axis=-1, keepdims=True) / std**2
    dvar = dstd / (2 * std)
    dxc = dxhat / std + dvar * 2 * xc / features  # a fork: directly, and through var
    dmu = -dxc.sum(axis=-1, keepdims=True)
    dx = dxc + dmu / features  # a fork: directly, and through mu
    return dx, dgamma, dbeta
