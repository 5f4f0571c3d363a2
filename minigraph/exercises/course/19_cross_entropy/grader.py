"""The loss, then its gradient, on ordinary and on confidently wrong logits."""

import numpy as np

import minigraph as mg
from minigraph.exercises.grading import Case, Mistake, check_gradient, check_values


def loss(z, labels):
    """The right value."""
    return mg.cross_entropy(z, labels).value


def log_of_probability(z, labels):
    """The loss by way of softmax."""
    return -np.log(mg.softmax(z).value[np.arange(len(z)), labels]).mean()


LOSS_MISTAKES = [
    Mistake(
        "A probability rounded to 0, and you took its log. Use log_softmax, which never forms it.",
        log_of_probability,
    ),
    Mistake(
        "Your loss is too large by a factor of the batch size. Take the mean, not the sum.",
        lambda z, labels: len(z) * loss(z, labels),
    ),
    Mistake(
        "Your loss has the wrong sign. The log of a probability is negative, and a loss is not.",
        lambda z, labels: -loss(z, labels),
    ),
    Mistake(
        "You return each sample's loss. Return their mean.",
        lambda z, labels: mg.cross_entropy(z, labels, reduction="none").value,
    ),
    Mistake(
        "z[:, labels] picks every sample's label from every row. "
        "For one entry from each row, index with [np.arange(len(z)), labels].",
        lambda z, labels: -mg.log_softmax(z).value[:, labels].mean(),
    ),
]
GRADIENT_MISTAKES = [
    Mistake(
        "You have the path through logsumexp, but not the one through -z[label].",
        lambda z, labels, upstream: mg.softmax(z).value / len(z) * upstream,
    ),
    Mistake(
        "You subtract 1 from every class, as P - 1 and P[:, labels] -= 1 both do. Only each "
        "sample's own label should lose it: index with [np.arange(len(z)), labels].",
        lambda z, labels, upstream: (mg.softmax(z).value - 1) / len(z) * upstream,
    ),
]
AXES = {"z": ["the batch size", "the number of classes"]}
ADVICE = "The loss here is huge but finite, and a clip or a small constant in the log changes it."


def grade(cross_entropy, cross_entropy_backward):
    """Some batches lack the last class, so the labels cannot tell how many there are."""
    rng = np.random.default_rng(19)
    batches = [(3, [2, 0, 1, 1, 0, 2, 2, 1]), (4, [1, 0, 2, 1]), (5, [3]), (2, [0, 0, 0])]
    cases = [Case(z=rng.normal(size=(len(y), k)), labels=np.array(y)) for k, y in batches]
    z = np.array([[1000.0, 0.0, -1000.0], [-900.0, -901.0, -902.0]])
    extreme = Case("confidently wrong", extreme=True, z=z, labels=np.array([2, 0]))
    check_values(cross_entropy, loss, cases, LOSS_MISTAKES)
    check_values(cross_entropy, loss, [extreme], LOSS_MISTAKES, advice=ADVICE)
    cases.append(extreme)
    check_gradient(
        cross_entropy_backward, mg.cross_entropy, cases, ["z"], GRADIENT_MISTAKES, axes=AXES
    )
