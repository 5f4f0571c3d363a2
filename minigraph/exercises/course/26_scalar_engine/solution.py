"""An autodiff engine of your own: a solution.

The gates know only their own slopes, and `backward` knows only the chain rule. So a new gate is
two lines, and nothing else changes. minigraph's engine is this one with arrays for numbers, and
a rule for each input in place of a slope. You can read it now: minigraph/core/engine.py.
"""

import math


class Value:
    """A number in a circuit."""

    def __init__(self, value, inputs=()):
        self.value = value
        self.grad = 0.0
        self.inputs = inputs  # pairs: a Value, and the slope with respect to it

    def __add__(self, other):
        return Value(self.value + other.value, [(self, 1.0), (other, 1.0)])

    def __mul__(self, other):
        return Value(self.value * other.value, [(self, other.value), (other, self.value)])

    def __pow__(self, n):
        return Value(self.value**n, [(self, n * self.value ** (n - 1))])

    def tanh(self):
        """A new Value, as from the operators."""
        out = math.tanh(self.value)
        return Value(out, [(self, 1 - out**2)])

    def backward(self):
        """Set `.grad` of this Value, and of all that it depends on."""
        seen, order = set(), []

        def visit(node):
            if node not in seen:
                seen.add(node)
                for source, _ in node.inputs:
                    visit(source)
                order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            for source, slope in node.inputs:
                source.grad += slope * node.grad
