"""The examples that teach the mathematics, held to its figures and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, softmax

import minigraph as mg
from minigraph.models import SoftmaxRegression


def test_the_sigmoid_neuron_as_gates(run):
    neuron = run("sigmoid_neuron")
    values, slopes = zip(*((wire.value, wire.grad) for wire in neuron.wires.values()), strict=True)
    assert [float(f"{v:.3g}") for v in values] == [-2, 6, 4, 1, -1, 0.368, 1.37, 0.731]
    assert_allclose(slopes, [0.197, 0.197, 0.197, 0.197, -0.197, -0.534, -0.534, 1], atol=5e-4)
    assert "df/dw = (-0.197, -0.393, 0.197)" in neuron.printed
    assert "df/dx = (0.393, -0.590)" in neuron.printed
    assert neuron.z.grad == pytest.approx(expit(1) * (1 - expit(1)), abs=1e-15)
    assert neuron.wrote == {"sigmoid_neuron.png", "sigmoid_neuron.html"}


def test_softmax_generalises_sigmoid(run):
    shown = run("softmax_and_sigmoid")
    assert_allclose([shown.against_zero, shown.sigmoid], [expit(shown.z)] * 2, rtol=1e-14)
    assert_allclose(shown.softmax.value, [0.090, 0.245, 0.665], atol=5e-4)
    assert_allclose(shown.shifted.value, softmax([1, 2, 3]), rtol=1e-14)
    assert shown.separate.value.sum() == pytest.approx(expit([1, 2, 3]).sum())
    assert_allclose(shown.two_class, shown.logistic, atol=1e-4)
    assert shown.wrote == {"softmax_and_sigmoid.png"}


def test_the_gradient_at_the_logits_is_prediction_minus_target(run):
    shown = run("output_layers")
    means = {"Gaussian": lambda z: z, "Bernoulli": expit, "categorical": softmax}
    assert len(shown.results) == 2 * len(means)
    for (_, family), (logits, gradient) in shown.results.items():
        assert_allclose(gradient, means[family](logits) - shown.FAMILIES[family][2], atol=1e-15)


def test_a_hidden_layer_bends_the_borders(run):
    shown = run("decision_regions")
    straight, bent = (model.score(*shown.held_out) for model in shown.models.values())
    assert straight < 0.6 < 0.97 < bent
    assert shown.wrote == {"decision_regions.png"}


def test_labels_and_batches(run):
    shown = run("labels_and_batches")
    X, W, b, labels = shown.X, shown.W, shown.b, shown.labels
    assert (X.shape, W.shape) == ((64, 784), (784, 10))
    log_p = log_softmax(X @ W + b, axis=1)
    for loss in shown.losses.values():
        assert loss.value == pytest.approx(-log_p[np.arange(64), labels].mean(), abs=1e-13)
    errors = np.exp(log_p) - np.eye(10)[labels]
    for gradient in shown.ways.values():
        assert_allclose(gradient(W, b, X, labels), X.T @ errors / 64, atol=1e-14)
    for bias in (b, b[None, :]):
        slope = mg.grad(shown.batch_loss, 1)(W, bias, X, labels)
        assert_allclose(slope, errors.mean(0).reshape(bias.shape), atol=1e-14, strict=True)
    assert shown.wrote == {"labels_and_batches.png"}


def test_closed_forms(run):
    shown = run("closed_forms")
    X, W, Y = shown.X, shown.W, np.eye(10)[shown.labels]
    P = softmax(X @ W, axis=1)
    D = 2 * P * ((P - Y) - np.sum(P * (P - Y), axis=1, keepdims=True))
    for loss, rows in [(shown.cross_entropy, P - Y), (shown.squared_error, D)]:
        expected = X.T @ rows / len(X)
        assert_allclose(
            [mg.grad(loss)(W), shown.on_paper[loss]], [expected] * 2, atol=1e-12, rtol=0
        )

        setting = "mse" if loss is shown.squared_error else "cross_entropy"
        graph = SoftmaxRegression(loss=setting, l2=0).loss_graph(X, shown.labels)
        weights, _ = graph.variables()
        weights.value = W
        graph.forward().backward()
        assert_allclose(weights.grad, expected, atol=1e-12, rtol=0)

    for _ in shown.curve:
        W = W - X.T @ (softmax(X @ W, axis=1) - Y) / len(X)
    assert_allclose(shown.trained, W, atol=1e-10)


def test_why_cross_entropy(run):
    shown = run("why_cross_entropy")
    assert_allclose(shown.costs, [0, 0.22, 0.36, 0.92, 2.30], atol=5e-3)
    assert_allclose(shown.errors, [0.06, 0.56], atol=1e-12)

    badly_wrong = np.array([[20.0, 0.0, 0.0]])
    assert_allclose(mg.grad(shown.cross_entropy)(badly_wrong, [1]), [[1, -1, 0]], atol=1e-8)
    assert_allclose(mg.grad(shown.squared_error)(badly_wrong, [1]), 0, atol=1e-7)
    fast, slow = (curve[100] / curve[0] for curve in shown.curves.values())
    assert fast < 0.05 < 0.5 < slow

    def least_curvature(loss):
        hessian = mg.hessian(lambda W: loss(shown.X @ W, shown.y))(shown.wrong_start)
        return np.linalg.eigvalsh(hessian.reshape(15, 15))[0]

    assert (
        least_curvature(shown.squared_error) < -1e-3 < -1e-12 < least_curvature(shown.cross_entropy)
    )
    assert shown.wrote == {"why_cross_entropy.png"}
