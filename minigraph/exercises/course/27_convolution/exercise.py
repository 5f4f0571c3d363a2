"""A 1-D convolution.

A convolution slides a short kernel w along a signal x, `stride` entries at a time, and takes a
dot product at each stop:

    out[i] = w[0] * x[i * stride] + w[1] * x[i * stride + 1] + ...

As in every deep learning library, the kernel is not flipped: NumPy calls this np.correlate.

Read the steps in `conv1d`. They are a gather and a matrix product, and you have done both. The
hard part is two hidden forks. Each weight is used at every stop. And where the windows overlap,
an entry of x is in several of them. Both get the sum of all that comes back.

The last few entries of x may be in no window at all. Their gradient is 0.

Write `conv1d_backward`. Loops are welcome.
"""

import numpy as np


def conv1d(x, w, stride):
    """The forward pass. x and w are vectors, and w is no longer than x."""
    starts = np.arange(0, len(x) - len(w) + 1, stride)
    index = starts[:, None] + np.arange(len(w))  # row i: the places in x that out[i] reads
    windows = x[index]
    return windows @ w


def conv1d_backward(x, w, stride, upstream):
    """Return dx, dw. upstream has one entry for each window."""
    raise NotImplementedError
