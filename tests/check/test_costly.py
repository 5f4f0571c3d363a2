"""A costly function is checked against its recorded graph: in few runs, with the same verdict."""

import math
import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from minigraph.check import check_script, costly

rng = np.random.default_rng(0)
X, W = rng.normal(size=(40, 30)), rng.normal(size=(30, 20)) / 5


@pytest.fixture(autouse=True)
def every_function_is_costly(monkeypatch):
    monkeypatch.setattr(costly, "COSTLY", 0)


def loss(W):
    return np.sum(np.maximum(X @ W, 0) ** 3)


def gradient(W):
    return X.T @ (3 * np.maximum(X @ W, 0) ** 2)


def report_and_peak(source):
    tracemalloc.start()
    report = check_script(source)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return report, peak


def test_a_right_gradient_passes_in_few_runs_and_shows_a_real_measurement():
    report = mg.gradcheck(loss, W, grad=gradient)
    assert report.verdict == "pass"
    assert report.evaluations < 100
    assert report.worst.measured == pytest.approx(gradient(W)[report.worst.index], rel=1e-5)


def test_one_wrong_entry_is_found():
    mistake = np.zeros_like(W)
    mistake[17, 3] = 0.01
    report = mg.gradcheck(loss, W, grad=lambda W: gradient(W) + mistake)
    assert (report.verdict, report.worst.index) == ("fail", (17, 3))
    assert report.evaluations < 100


def test_a_term_that_the_graph_lacks_does_not_excuse_a_gradient_that_lacks_it_too():
    def with_penalty(W):
        return loss(W) + float(repr(float(np.sum(W**2))))  # no recorder follows a number into text

    assert mg.gradcheck(with_penalty, W, grad=gradient).verdict == "fail"
    assert mg.gradcheck(with_penalty, W, grad=lambda W: gradient(W) + 2 * W)


def test_another_convention_on_a_kink_is_no_failure():
    x = np.array([0.0, 0.7, -1.3])
    report = mg.gradcheck(lambda x: np.sum(np.maximum(x, 0)), x, grad=lambda x: 1.0 * (x >= 0))
    assert report.verdict != "fail"


def test_a_check_of_minibatches_needs_few_copies_of_the_data():
    source = """
import numpy as np
data, w = np.random.default_rng(0).normal(size=(30_000, 50)), np.full(50, 0.3)
for start in range(0, len(data), 10):
    batch = data[start : start + 10]
    loss = np.sum((batch @ w) ** 2)
    w -= 0.002 * batch.T @ (batch @ w)
"""
    report, peak = report_and_peak(source)
    assert report and peak < 4 * 30_000 * 50 * 8


def test_a_term_that_is_left_out_fails_if_it_is_small_or_on_a_kink():
    b = np.arange(20) / 7

    def small(W):
        return np.sum((X @ W) ** 2) + 0.03 * sum(map(math.erf, W[3].flat))

    def kinked(W, b):
        return np.sum((X @ W + b) ** 2) + abs(b[0])

    def without_the_kink(W, b):
        return 2 * X.T @ (X @ W + b), 2 * (X @ W + b).sum(axis=0)

    assert mg.gradcheck(small, W, grad=lambda W: 2 * X.T @ X @ W).verdict == "fail"
    assert mg.gradcheck(kinked, W, b, grad=without_the_kink).verdict == "fail"


def test_the_edge_of_the_domain_gets_the_full_comparison():
    def f(p):
        if p.min() < 0:
            raise ValueError("negative")
        return np.sum((p - 0.5) ** 2)

    assert mg.gradcheck(f, np.array([0, 0.3, 0.9]), grad=lambda p: p - 0.5).verdict == "fail"


def test_a_slip_in_a_net_with_very_many_kinks_is_mended():
    random = np.random.default_rng(1)
    data, signs = random.normal(size=(20_000, 3)), random.choice([-1, 1], (20_000, 1))

    def step(W, b, v):
        z = data @ W + b
        error = np.maximum(z, 0) @ v - signs
        dh = 2 * error @ v.T
        dz = dh * (z > 0)
        db = dh.sum(axis=0)
        return np.sum(error**2), (data.T @ dz, db, 2 * np.maximum(z, 0).T @ error)

    weights = [random.normal(size=shape) / 30 for shape in ((3, 20), 20, (20, 1))]
    assert mg.gradcheck(step, *weights, grad=True).line.fix == "db = dz.sum(axis=0)"


def test_an_edit_in_place_of_a_large_array_is_followed():
    data = np.random.default_rng(1).normal(size=(600, 30))

    def edited(W):
        h = data @ W
        h[h < 0] = 0
        return np.sum(h**2)

    def slope(W):
        return 2 * data.T @ np.maximum(data @ W, 0)

    graph = mg.gradcheck(edited, W, grad=slope).graph
    graph.backward()
    assert graph.variables()[0].grad == pytest.approx(slope(W))


def test_a_call_of_numpy_is_edited_on_a_long_batch_too():
    data = np.random.default_rng(1).normal(size=(4000, 3))

    def step(b):
        error = np.tanh(data + b)
        db = np.sum(2 * error * (1 - error**2))
        return np.sum(error**2), db * np.ones(3)

    assert "axis=0" in mg.gradcheck(step, np.arange(3.0), grad=True).line.fix


def test_no_edit_makes_a_count_huge():
    source = """
import numpy as np
data, w = np.random.default_rng(0).normal(size=(2000, 5)), np.full(5, 0.3)
N = len(data)
for start in range(0, N, 10):
    z = data[start : start + 10] @ w
    loss = np.sum(np.sin(z) ** 2)
    g = np.cos(z)
    g[np.arange(len(z))] *= np.sinh(z) / N
    w -= 0.1 * data[start : start + 10].T @ g
"""
    report, peak = report_and_peak(source)
    assert report.verdict == "fail" and peak < 50e6


def test_the_inner_loops_of_a_script_share_one_wide_copy_of_the_data():
    source = """
import numpy as np
data = np.random.default_rng(0).random((30_000, 50), np.float32)
layers = [np.full((50, 50), 0.1, np.float32), np.full((50, 1), 0.1, np.float32)]
for start in range(0, len(data), 10):
    hs = []
    for W in layers:
        hs.append((hs[-1] if hs else data[start : start + 10]) @ W)
    for h in hs:
        assert len(h) < len(data)
    for W in layers:
        assert len(W) < len(data)
    loss = np.sum(hs[1] ** 2) / 2
    layers[1] -= 0.001 * hs[0].T @ hs[1]
"""
    report, peak = report_and_peak(source)
    assert report and peak < 9 * 30_000 * 50 * 4  # the data and its snapshot, narrow and wide


def test_a_tiny_term_that_the_graph_lacks_does_not_hide_the_fix():
    def step(W):
        h = np.tanh(X @ W)
        dz = 2 * h * (1 - h)
        return np.sum(h**2) + 2e-4 * float(repr(float(np.sum(W**2)))), X.T @ dz + 4e-4 * W

    assert mg.gradcheck(step, W, grad=True).line.fix == "dz = 2 * h * (1 - h**2)"
