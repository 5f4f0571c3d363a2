"""The order of the backward pass: a solution.

It is easier to find an order for the forward pass, with each node after its inputs, and to
reverse it. minigraph needs even less: a node is always made after its inputs, so it sorts nodes
by age. That also spares it Python's limit of about 1000 nested calls.
"""


def backward_order(inputs, output):
    """List `output` and all that it depends on, each node once and after all its users."""
    seen, forward = set(), []

    def visit(node):
        if node not in seen:
            seen.add(node)
            for source in inputs[node]:
                visit(source)
            forward.append(node)  # only now, when all of its inputs are in the list

    visit(output)
    return forward[::-1]
