"""A bias, broadcast over a batch.

In x + b, x has a row for each sample of a batch and b is a single row. NumPy broadcasts: it
acts as if b had been copied for every sample.

That is a fork, hidden in the notation. b is used once for each row, so its gradient is the sum
of what comes back from all of them. Wherever the forward pass broadcasts, the backward pass
sums.

Write `add_bias_backward`. b has shape (features,) or (1, features), and db must match it.
"""

import numpy as np


def add_bias(x, b):
    """The forward pass. x has shape (batch, features)."""
    return np.add(x, b)


def add_bias_backward(x, b, upstream):
    """Return dx, db."""
    raise NotImplementedError
