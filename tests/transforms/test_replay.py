import random
import secrets
import threading

import numpy as np
import pytest
from scipy import stats

import minigraph as mg

GENERATOR, LEGACY, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)


class Dropout:
    def __init__(self):
        self.draw = np.random.default_rng(0).random

    def __call__(self, training=True):
        return self.draw() if training else 1.0


LAYERS = {"drop": [Dropout()]}


def imports_inside():
    from numpy.random import rand

    return rand()


def seeds_the_global_generator():
    np.random.seed(3)
    return np.random.rand()


def called(f):
    return mg.vmap(lambda x: x * f())(np.ones(2))[0]


@pytest.mark.parametrize(
    "f",
    [
        lambda: GENERATOR.random() < 1e-9,
        lambda: GENERATOR.spawn(1)[0].random(),
        lambda: LEGACY.rand(),
        lambda: PYTHONS.random(),
        lambda: LAYERS["drop"][0](),
        lambda: np.random.normal(),
        lambda: random.gauss(0, 1),
        lambda: stats.norm.rvs(),
        lambda: np.random.default_rng().random(),
        lambda: np.random.RandomState(None).rand(),
        lambda: (np.random.RandomState(0), np.random.default_rng().random())[1],
        lambda: random.Random().random(),
        lambda: secrets.randbelow(2),
        imports_inside,
    ],
)
def test_a_draw_is_refused(f):
    with pytest.raises(mg.GraphError, match=r"same random numbers.*mask"):
        called(f)


@pytest.mark.parametrize(
    "f",
    [
        lambda: np.random.default_rng(3).random(),
        lambda: np.random.RandomState(3).rand(),
        lambda: random.Random(3).random(),
        lambda: stats.norm.rvs(random_state=3),
        lambda: LAYERS["drop"][0](training=False),
        seeds_the_global_generator,
    ],
)
def test_numbers_that_are_the_same_each_time_are_no_draw(f):
    assert called(f) == f()


def test_another_threads_draws_are_not_blamed_on_the_function():
    asked, done = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (asked.wait(), random.random(), done.set()))
    other.start()
    assert called(lambda: asked.set() or done.wait())
    other.join()


@pytest.mark.parametrize(
    "look_up",
    [
        lambda y: {1: 5.0}.get(y[0], 1.0),
        lambda y: {1: 5.0}.get(y.argmax(), 1.0),
        lambda y: 1.0 * (mg.sum(y / 2) in {0.5}),
        lambda y: len(set(y)),
    ],
)
def test_a_number_that_varies_is_no_key(look_up):
    with pytest.raises(mg.GraphError, match="key"):
        mg.vmap(look_up)(np.array([[0, 1], [1, 1]]))
    with pytest.raises(mg.GraphError, match="key"):
        mg.vmap(lambda y: {1: 5.0}.get(y, 1.0))(np.array([0, 1]))
