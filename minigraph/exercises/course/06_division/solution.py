"""The divide gate: a solution.

The slope for y is -x / y**2, which is also -(x / y) / y. Backward rules often reuse the forward
result like this. It saves work, and y**2 cannot overflow if it is never computed.
"""


def divide_backward(x, y, upstream):
    """Return dx, dy. All the arguments are numbers."""
    out = x / y
    dx = upstream / y
    dy = -upstream * out / y
    return dx, dy
