"""Backpropagation through time: a solution.

On its way back, the gradient is multiplied at every step by the same Wh.T, and by a slope of at
most 1. Over a long sequence it therefore vanishes or explodes, much as a power does. Clipping the
gradient cures the second. For the first, an LSTM adds to its state, and a sum passes a gradient
on unchanged.
"""

import numpy as np


def rnn_backward(X, h0, Wx, Wh, b, upstream):
    """Return dX, dh0, dWx, dWh, db. upstream has a gradient for each state that `rnn` returns."""
    states = [h0]  # step t is given states[t], and makes states[t + 1]
    for t in range(len(X)):
        states.append(np.tanh(X[t] @ Wx + states[t] @ Wh + b))

    dX, dWx, dWh, db = (np.zeros(each.shape) for each in (X, Wx, Wh, b))
    from_next = np.zeros(h0.shape)  # nothing comes after the last step
    for t in reversed(range(len(X))):
        dh = upstream[t] + from_next  # a fork: as an output, and through the next step
        dz = dh * (1 - states[t + 1] ** 2)
        dX[t] = dz @ Wx.T
        dWx += X[t].T @ dz
        dWh += states[t].T @ dz
        db += dz.sum(axis=0)
        from_next = dz @ Wh.T
    return dX, from_next, dWx, dWh, db
