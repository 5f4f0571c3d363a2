"""ReLU, and its kink.

From here on the wires carry arrays. The upstream gradient has the shape of the gate's output,
and each gradient that you return has the shape of its input.

relu(x) = max(x, 0) treats each entry on its own. It is a switch: where it let the value
through, it lets the gradient back, and where it blocked the value, it blocks the gradient.

At exactly 0 there is a kink, with slope 0 on the left and 1 on the right. Anything between
them will serve, and most libraries take 0. A central difference says 0.5 there, so a gradient
check that lands on a kink can raise a false alarm.

Write `relu_backward`. Leave the arguments as they are: other gates may need them.
"""

import numpy as np


def relu(x):
    """The forward pass."""
    return np.maximum(x, 0)


def relu_backward(x, upstream):
    """Return dx."""
    raise NotImplementedError
