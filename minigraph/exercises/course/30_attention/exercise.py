"""Attention.

Attention lets each token look things up in the others. A query (a row of Q) is compared with
every key (a row of K). Softmax turns those scores into weights, and the result is a weighted mean
of the values (the rows of V):

    S = Q @ K.T / sqrt(d)    P = softmax(S)    out = P @ V

d is the length of a key. The division keeps long keys from saturating the softmax. A mask says
which keys each query may see: a language model hides the tokens that come later.

No gate here is new: two matrix products, with a softmax over each row between them. The hard part
is that in self-attention S and P are square, so a missing transpose or a wrong axis raises no
error. Work the shapes out for 3 queries and 5 keys, and only one way fits.

Write `attention_backward`. Give each gradient (dP, dS) a line of its own, and the grader can often
name the one that first goes wrong.
"""

import numpy as np


def softmax(S):
    """Each row adds up to 1."""
    e = np.exp(S - S.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def attention(Q, K, V, mask):
    """The forward pass. Q is (queries, d), K is (keys, d), and V is (keys, features).

    mask is (queries, keys). It is True where a query may see a key, at least once in each row.
    """
    S = Q @ K.T / np.sqrt(K.shape[1])
    P = softmax(np.where(mask, S, -np.inf))
    return P @ V


def attention_backward(Q, K, V, mask, upstream):
    """Return dQ, dK, dV. upstream is (queries, features)."""
    raise NotImplementedError
