"""Many orders are right, so this tests the order's properties."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Wrong

CIRCUITS = [
    {"x": [], "f": ["a"], "a": ["x"]},
    {"f": ["b", "c"], "b": ["a"], "c": ["a"], "a": ["x"], "x": []},
    {"a": ["x"], "f": ["a", "c"], "x": [], "c": ["b"], "b": ["a"]},
    {"f": ["c", "a"], "b": ["a"], "x": [], "a": ["x"], "c": ["b"]},
    {"f": ["x", "x"], "x": []},
    {"f": ["a", "y"], "unused": ["a"], "a": ["x"], "x": [], "y": []},
    {"f": []},
]


def random_circuit(rng):
    """A random circuit whose names say nothing about its order, and its output."""
    names = [str(letter) for letter in rng.permutation(list("abcdeghjk"))]
    inputs = {names[0]: []}
    for i, name in enumerate(names[1:], 1):
        inputs[name] = [names[j] for j in rng.integers(max(0, i - 4), i, size=2)]
    return Case(inputs=dict(sorted(inputs.items())), output=names[-1])


def needed(inputs, node):
    """A node, and all that it depends on."""
    return {node}.union(*(needed(inputs, source) for source in inputs[node]))


def check_order(order, inputs, output):
    """Raise at the first property that does not hold."""
    wanted = needed(inputs, output)
    yours = f"Your order is {order[:20]}."
    for node in order:
        if not isinstance(node, str) or node not in wanted:
            raise Wrong(f"{yours} {output} does not depend on {node!r}, so leave it out.")
        if order.count(node) > 1:
            raise Wrong(f"{yours} It has {node} twice, so its gradient would be sent on twice.")
    if missing := sorted(wanted - set(order)):
        raise Wrong(f"{yours} It lacks {', '.join(missing)}.")
    if order[0] != output and order[-1] == output:
        raise Wrong(f"{yours} That runs forwards: the backward pass begins at the output.")
    for user in order:
        for node in inputs[user]:
            if order.index(node) < order.index(user):
                raise Wrong(
                    f"{yours} {node} comes before {user}, which uses it, "
                    f"so the gradient of {node} would be sent on before it is finished."
                )


def grade(backward_order):
    """Small circuits first, so that the first failure is easy to follow."""
    rng = np.random.default_rng(10)
    cases = [Case(inputs=inputs, output="f") for inputs in CIRCUITS]
    for case in cases + [random_circuit(rng) for _ in range(5)]:
        order = backward_order(case)
        if not np.iterable(order) or isinstance(order, set):
            raise Wrong(f"Return a list of names, not a {type(order).__name__}.")
        check_order(list(order), case["inputs"], case["output"])


def picture():
    """A short path and a long one."""
    a = mg.square(mg.variable(0.8, "x")).named("a")
    f = (a * mg.exp(mg.sin(a).named("b")).named("c")).named("f")
    f.backward()
    return f
