"""A sigmoid neuron, gate by gate.

    f = 1 / (1 + exp(-(w0 x0 + w1 x1 + w2)))

There is no need to differentiate this whole. Break it into gates, and keep the value on every
wire. Then walk back from the end: what each gate hands to its input is the upstream gradient
of the gate before it.

    gate      1 / a        c + a    exp(a)    c * a
    slope     -1 / a**2    1        exp(a)    c

This is backpropagation. Write `neuron_backward`, with a line for each wire, last wire first.
"""

import numpy as np


def neuron(w0, x0, w1, x1, w2):
    """The forward pass, with a name for each wire."""
    z = w0 * x0 + w1 * x1 + w2
    minus = -1 * z
    e = np.exp(minus)
    total = 1 + e
    return 1 / total


def neuron_backward(w0, x0, w1, x1, w2, upstream):
    """Return dw0, dx0, dw1, dx1, dw2. All the arguments are numbers."""
    raise NotImplementedError
