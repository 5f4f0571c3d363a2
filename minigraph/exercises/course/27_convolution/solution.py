"""A 1-D convolution: a solution.

With a stride of 1, each gradient is itself a convolution:

    dw = np.correlate(x, upstream, "valid")    dx = np.convolve(upstream, w, "full")

np.convolve flips the kernel, and here that is right: as the window moves on, an entry of x meets
the last weight first. Networks use dx as a layer too, to make a signal longer, and call it a
transposed convolution. For an image, the loop runs over two axes and nothing else changes.
"""

import numpy as np


def conv1d_backward(x, w, stride, upstream):
    """Return dx, dw. upstream has one entry for each window."""
    dx, dw = np.zeros(len(x)), np.zeros(len(w))
    for i in range(len(upstream)):
        window = slice(i * stride, i * stride + len(w))
        dw += upstream[i] * x[window]  # a fork: every window uses w
        dx[window] += upstream[i] * w  # a fork: windows overlap
    return dx, dw
