"""The order of the backward pass.

In the diamond you found the order by eye. A library must find it for any circuit: a node may
take its turn only after every node that uses it. (The reverse of this is called a topological
order.) Here a circuit is a dict that gives the inputs of each node, in no special order:

    {"f": ["b", "c"], "b": ["a"], "c": ["a"], "a": ["x"], "x": []}

For this one, ["f", "b", "c", "a", "x"] is a good order, and so is ["f", "c", "b", "a", "x"].
With that order, the chain rule and `+=`, you have all the ideas of an autodiff engine.

Write `backward_order`. Recursion is fine.
"""


def backward_order(inputs, output):
    """List `output` and all that it depends on, each node once and after all its users."""
    raise NotImplementedError
