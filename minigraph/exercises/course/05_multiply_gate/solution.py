"""The multiply gate: a solution.

Each input's gradient is scaled by the other input. So in w * x, data that is 1000 times larger
makes the weight's gradient 1000 times larger, which is one reason to standardise data.
"""


def multiply_backward(x, y, upstream):
    """Return dx, dy. All the arguments are numbers."""
    dx = y * upstream
    dy = x * upstream
    return dx, dy
