"""Say how far apart two gradients are.

A gap of 0.0001 is nothing between gradients near 1000, and a disaster between gradients near
0.00001. So measure each gap against the size of its two numbers:

    |a - b| / max(|a|, |b|)

About 1e-9 means that they agree, and 1e-3 means a bug. One wrong entry makes a gradient wrong,
so take the worst entry. Two cases need care:

  - Where a and b are both 0 they agree. The error there is 0, not 0 / 0.
  - A NaN must never look like agreement. If either array has one, return NaN.

Write `relative_error`.
"""

import numpy as np  # noqa: F401


def relative_error(a, b):
    """The largest relative error between the entries of two arrays of one shape."""
    raise NotImplementedError
