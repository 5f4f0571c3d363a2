"""The example of a deep sigmoid net beside a ReLU one."""

import numpy as np


def test_the_gradient_vanishes_only_through_sigmoids(run):
    shown = run("vanishing_gradients")

    def first_over_last(weights):
        return np.linalg.norm(weights[0].grad) / np.linalg.norm(weights[-1].grad)

    assert first_over_last(shown.sigmoid_weights) < 0.01
    assert 0.1 < first_over_last(shown.relu_weights) < 10
    assert shown.wrote == {"vanishing_gradients.svg", "vanishing_gradients.html"}
