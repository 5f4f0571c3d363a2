"""The matrix product: a solution.

    dX[n, j] = sum over k of upstream[n, k] * W[j, k]
    dW[j, k] = sum over n of X[n, j] * upstream[n, k]

It is the multiply gate again: each input gets the upstream times the other input. There is no
need to memorise the transposes, as only one arrangement has the right shape.
"""


def matmul_backward(X, W, upstream):
    """Return dX, dW. upstream has shape (batch, outputs)."""
    dX = upstream @ W.T
    dW = X.T @ upstream
    return dX, dW
