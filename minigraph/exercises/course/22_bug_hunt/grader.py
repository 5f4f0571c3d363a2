"""The student's graph goes through the same two tools that the lesson recommends."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Wrong


def intended(W1, W2, X, labels):
    """The same network, from the library's own ops."""
    first = X @ W1
    squashed = first / mg.sqrt(1 + first**2)
    hidden = mg.where(first > 0, first, 0.1 * first) + squashed * mg.tanh(squashed)
    return mg.cross_entropy(hidden @ W2, labels)


def check(network, case):
    """The loss must be finite, unchanged, and have the right gradients."""
    loss, wanted = network(case), case.apply(intended)
    if not isinstance(loss, mg.Node) or loss.shape:
        raise Wrong("network should return the loss as a node of shape (), without .value.")
    try:
        finding = mg.diagnose(loss)
        loss.backward()
    except Exception as error:
        raise Wrong("The backward pass through your network fails.") from error
    if finding:
        raise Wrong(f"There is still an inf or a NaN: {finding}")
    if not np.isclose(loss.value, wanted.value, rtol=1e-9, atol=0):
        raise Wrong(
            f"You changed what the network computes: its loss is {loss:.10g}, and should be "
            f"{wanted:.10g}. Keep the gates' forward functions, and do not clip or add a constant."
        )
    wanted.backward()
    found = {variable.name: variable.grad for variable in loss.variables()}
    for right in wanted.variables():
        if right.name not in found:
            raise Wrong(f"No gradient reaches {right.name}. Did .value cut it from the graph?")
        if not np.allclose(found[right.name], right.grad, 0, 1e-8 * abs(right.grad).max()):
            report = mg.gradcheck(loss)
            cause = f"The rule of {report.culprit} is wrong." if report.culprit else str(report)
            raise Wrong(f"The gradient of {right.name} is not right yet. {cause}")


def grade(network):
    """Ordinary inputs show the wrong rule, and large ones the NaN."""
    rng = np.random.default_rng(22)
    for size, features, hidden, scale in [
        (5, 3, 4, 1),
        (1, 2, 3, 1),
        (3, 4, 2, 0.01),
        (6, 3, 4, 1e4),
    ]:
        case = Case(
            "large inputs" if scale > 1 else "",
            W1=mg.variable(rng.normal(size=(features, hidden)), "W1"),
            W2=mg.variable(rng.normal(size=(hidden, 3)), "W2"),
            X=scale * rng.normal(size=(size, features)),
            labels=rng.integers(3, size=size),
        )
        check(network, case)
