"""Look up rows: a solution.

`a[i] += b` means `a[i] = a[i] + b`: all rows are read, then all are written, and the last write
to a row wins. np.add.at adds one at a time. A lookup is also one_hot(indices) @ table, so the
matrix product's rule gives this same gradient, at the price of multiplying many zeros.
"""

import numpy as np


def gather_backward(table, indices, upstream):
    """Return dtable. The indices are whole numbers, so they have no gradient."""
    dtable = np.zeros_like(table)
    np.add.at(dtable, indices, upstream)
    return dtable
