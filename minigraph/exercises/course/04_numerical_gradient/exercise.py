"""Measure the gradient of a function of an array.

When f takes an array and gives one number, it has a slope for each entry of the array: how f
moves when that entry alone is nudged. Together these slopes are the gradient, an array of the
same shape as x.

So take a central difference for each entry in turn, while all the others stay where they are.
That is two calls of f for every entry: fine for a check, and hopeless for training a model
with a million weights. The rest of the course gets all the slopes from one pass.

Write `numerical_gradient`. A step of 1e-5 will do. x may have any number of axes and may hold
integers, and the caller must find it unchanged.
"""

import numpy as np  # noqa: F401


def numerical_gradient(f, x):
    """The gradient of f at the array x, by central differences."""
    raise NotImplementedError
