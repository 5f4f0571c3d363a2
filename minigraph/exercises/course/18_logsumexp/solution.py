"""Log-sum-exp without overflow: a solution.

After the shift a row's largest term is exp(0) = 1, so its sum lies between 1 and the number of
classes. Nothing is clipped or approximated. Now differentiate: the slope for z[j] is
exp(z[j]) / sum(exp(z)). The gradient of log-sum-exp is softmax, which you will need next.
"""

import numpy as np


def logsumexp(z):
    """log(sum(exp(row))) for each row: from shape (batch, classes) to shape (batch,)."""
    m = z.max(axis=1)
    return m + np.log(np.exp(z - m[:, None]).sum(axis=1))
