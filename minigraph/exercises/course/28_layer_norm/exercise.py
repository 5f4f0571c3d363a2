"""Layer normalisation.

Layer norm is batch norm turned on its side. It brings each sample (a row of x) to mean 0 and
variance 1 over its own features, so that no sample depends on the rest of its batch. Every
transformer uses it.

But gamma and beta are not turned: there is still one of each for every feature. So the backward
pass has two kinds of sum, and the hard part is to keep them apart:

  - mu and std were broadcast along the features. Their gradients sum over the last axis.
  - gamma and beta were broadcast over the samples. Theirs sum over all the other axes.

A check of your own: adding a number to a row of x changes nothing, so each row of dx must add up
to 0.

Write `layer_norm_backward`. x is (batch, features), or (batch, tokens, features) as in a
transformer. Give each gradient (dxhat, dstd, dvar) a line of its own, and the grader can often
name the one that first goes wrong.
"""

import numpy as np

EPS = 1e-5  # keeps a constant row from dividing by 0


def layer_norm(x, gamma, beta):
    """The forward pass. The last axis of x has the features, and gamma and beta are (features,)."""
    mu = x.mean(axis=-1, keepdims=True)
    xc = x - mu
    var = np.mean(xc**2, axis=-1, keepdims=True)
    std = np.sqrt(var + EPS)
    xhat = xc / std
    return gamma * xhat + beta


def layer_norm_backward(x, gamma, beta, upstream):
    """Return dx, dgamma, dbeta. upstream has the shape of x."""
    raise NotImplementedError
