"""Attention: a solution.

The mask needs no step of its own on the way back: where it hides a key P is 0, and so is dS.

P has an entry for each pair of tokens, which for a long text is too much to keep. FlashAttention
computes it again in the backward pass, a block at a time. It can, because the one sum that needs
a whole row, sum(dP * P), equals sum(upstream * out).
"""

import numpy as np


def attention_backward(Q, K, V, mask, upstream):
    """Return dQ, dK, dV. upstream is (queries, features)."""
    scale = 1 / np.sqrt(K.shape[1])
    S = np.where(mask, Q @ K.T * scale, -np.inf)
    P = np.exp(S - np.logaddexp.reduce(S, axis=1, keepdims=True))

    dV = P.T @ upstream
    dP = upstream @ V.T
    dS = P * (dP - np.sum(dP * P, axis=1, keepdims=True))
    dQ = dS @ K * scale
    dK = dS.T @ Q * scale
    return dQ, dK, dV
