"""Log-sum-exp without overflow.

log(sum(exp(z))) is the log of softmax's divisor, and the heart of the next loss. The result is
tame, a little above the largest score. The way there is not: exp(1000) overflows to inf, and
exp(-1000) rounds to 0, whose log is -inf.

The cure is algebra. For any number m, exp(z) = exp(m) * exp(z - m), and so

    log(sum(exp(z))) = m + log(sum(exp(z - m)))

Choose m so that no exp can overflow, and so that they cannot all round to 0.

Write `logsumexp`, without calling that of minigraph or SciPy. This one is a forward pass only.
"""

import numpy as np  # noqa: F401


def logsumexp(z):
    """log(sum(exp(row))) for each row: from shape (batch, classes) to shape (batch,)."""
    raise NotImplementedError
