"""Measure the gradient of a function of an array: a solution.

With relative_error this is a gradient checker. From here on, the library's own does that job:

    print(mg.gradcheck(f, x, grad=your_formula))
"""

import numpy as np


def numerical_gradient(f, x):
    """The gradient of f at the array x, by central differences."""
    h = 1e-5
    gradient = np.zeros(x.shape)  # zeros_like(x) would hold integers if x does
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = h
        gradient[index] = (f(x + nudge) - f(x - nudge)) / (2 * h)  # new arrays: x is safe
    return gradient
