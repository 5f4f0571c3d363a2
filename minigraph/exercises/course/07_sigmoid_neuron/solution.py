"""A sigmoid neuron, gate by gate: a solution.

Multiply the slopes of the last four gates and you get e / (1 + e)**2, which is f * (1 - f).
So they could be one sigmoid gate. Where one gate ends and the next begins is up to you.
"""

import numpy as np


def neuron_backward(w0, x0, w1, x1, w2, upstream):
    """Return dw0, dx0, dw1, dx1, dw2. All the arguments are numbers."""
    z = w0 * x0 + w1 * x1 + w2
    minus = -1 * z
    e = np.exp(minus)
    total = 1 + e

    dtotal = -1 / total**2 * upstream
    de = 1 * dtotal
    dminus = e * de
    dz = -1 * dminus
    # A sum hands its upstream to every term, and each product is a multiply gate.
    return x0 * dz, w0 * dz, x1 * dz, w1 * dz, dz
