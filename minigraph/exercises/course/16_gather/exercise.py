"""Look up rows, some of them twice.

table[indices] picks rows from a table. That is how a language model finds the vector of each
word. Going back, each picked row gets the upstream gradient of the place where it was put, and
a row that was never picked gets 0. A negative index counts from the end.

A word may come twice in a sentence, and then its row is a fork. Beware of NumPy here:

    counts = np.zeros(3)
    counts[[0, 0, 2]] += 1    # gives [1, 0, 1], and not [2, 0, 1]

Write `gather_backward`.
"""

import numpy as np


def gather(table, indices):
    """The forward pass: from (rows, features) to (len(indices), features)."""
    return np.take(table, indices, axis=0)


def gather_backward(table, indices, upstream):
    """Return dtable. The indices are whole numbers, so they have no gradient."""
    raise NotImplementedError
