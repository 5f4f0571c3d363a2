"""Cross-entropy, straight from the logits: a solution.

The gradient is prediction minus target, over the batch size. It does not fade when the model is
confidently wrong: the true class then gets nearly -1 / batch, the strongest push there is.
Squared error after softmax gives nearly 0 there, which is why it trains more slowly.
"""

import numpy as np


def log_softmax(z):
    """Each row minus its logsumexp. np.exp of this is softmax."""
    shifted = z - z.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def cross_entropy(z, labels):
    """The mean loss, a number. z is (batch, classes), and labels is (batch,) of class numbers."""
    return -log_softmax(z)[np.arange(len(z)), labels].mean()


def cross_entropy_backward(z, labels, upstream):
    """Return dz. The loss is a number, and so is upstream."""
    one_hot = np.eye(z.shape[1])[labels]
    return (np.exp(log_softmax(z)) - one_hot) / len(z) * upstream
