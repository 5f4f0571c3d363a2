"""The multiply gate, and the upstream gradient.

A computation is a circuit of small gates, and ends in one number, the loss. Going backwards,
each gate is told how the loss moves with its output. That is the upstream gradient. The gate
must say how the loss moves with each of its inputs, and the chain rule does it:

    gradient of an input = the gate's own slope for that input * upstream

A gate needs to know nothing else about the circuit. By custom, the gradient of the loss with
respect to x is called dx.

Write `multiply_backward`. From now on derive formulas: the grader does the measuring.
"""


def multiply(x, y):
    """The forward pass."""
    return x * y


def multiply_backward(x, y, upstream):
    """Return dx, dy. All the arguments are numbers."""
    return y, x
