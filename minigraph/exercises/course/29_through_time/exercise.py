"""Backpropagation through time.

A recurrent network reads a sequence one step at a time, and keeps what it has seen in a state h:

    z = X[t] @ Wx + h @ Wh + b    h = tanh(z)

Write the loop out, and it is a deep network with one layer for each step. So go back through the
steps, from the last to the first, as you went back through the layers. Two forks are new:

  - Each h is used twice: as an output, and by the next step. Its gradient is upstream[t] plus
    what that step sends back.
  - All the steps share Wx, Wh and b. Their gradients add up over the steps.

Mind which h is which. The slope of tanh needs the state that a step made, and dWh needs the state
that it was given. For the first step, that is h0.

Write `rnn_backward`. Call `rnn` first, since you need every state.
"""

import numpy as np


def rnn(X, h0, Wx, Wh, b):
    """The forward pass. X is (steps, batch, features), and h0 is (batch, hidden).

    It returns the state after each step, as (steps, batch, hidden). h0 is not among them.
    """
    h, states = h0, []
    for t in range(len(X)):
        z = X[t] @ Wx + h @ Wh + b
        h = np.tanh(z)
        states.append(h)
    return np.stack(states)


def rnn_backward(X, h0, Wx, Wh, b, upstream):
    """Return dX, dh0, dWx, dWh, db. upstream has a gradient for each state that `rnn` returns."""
    raise NotImplementedError
