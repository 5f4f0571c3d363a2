"""Cross-entropy, straight from the logits.

A classifier gives each class a score, called a logit. A sample's loss is -log of the
probability that softmax gives to its true class, and the batch's loss is the mean of those.

Do not compute the probability and then its log: for a confidently wrong sample it rounds to 0.
Take the log by hand, and no tiny number ever appears:

    loss of one sample = logsumexp(z) - z[label]

You have met every gate in this: a mean, a gather, and log-sum-exp, whose gradient is softmax.

Write `cross_entropy` and `cross_entropy_backward`. Both must cope with logits near 1000.
"""

import numpy as np


def log_softmax(z):
    """Each row minus its logsumexp. np.exp of this is softmax."""
    shifted = z - z.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def cross_entropy(z, labels):
    """The mean loss, a number. z is (batch, classes), and labels is (batch,) of class numbers."""
    raise NotImplementedError


def cross_entropy_backward(z, labels, upstream):
    """Return dz. The loss is a number, and so is upstream."""
    raise NotImplementedError
