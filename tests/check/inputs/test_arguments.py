"""The forms of a call, bad input, and the promise to change nothing."""

import random

import numpy as np
import pytest
from strict_device import to_device

import minigraph as mg

X = np.random.default_rng(0).normal(size=(6, 4))
LABELS = np.array([0, 3, 1, 1, 2, 0])
half_sine = mg.primitive("half_sine", np.sin, lambda g, out, x: g * np.cos(x) / 2)


def square_sum(x):
    return np.sum(x**2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_all_forms_pass_in_any_float_type(dtype):
    data, w = X.astype(dtype), mg.variable(np.eye(4, dtype=dtype))
    assert mg.gradcheck(mg.cross_entropy(data @ w, LABELS))
    assert mg.gradcheck(lambda w: mg.softmax(data @ w), w)
    assert mg.gradcheck(square_sum, data, grad=lambda x: 2 * x)


def test_a_float32_graph_is_checked_to_more_digits_than_it_has():
    nearly = mg.primitive("nearly", np.exp, lambda g, out, x: g * out * (1 + 2e-6))
    assert mg.gradcheck(nearly(mg.variable(np.float32(0.3)))).culprit == "nearly"
    assert mg.gradcheck(lambda x: mg.sin(x.astype(np.float32)), [0.3, 1.7])


def test_a_float32_gradient_that_overflows_fails():
    ratio = mg.primitive(
        "ratio", np.tanh, lambda g, out, x: 4 * g * (e := np.exp(2 * x)) / (1 + e) ** 2
    )
    assert mg.gradcheck(ratio, np.array([0.5, 60]))
    report = mg.gradcheck(ratio, np.array([0.5, 60], np.float32))
    assert (report.verdict, report.pattern.kind) == ("fail", "nan")
    assert "the rule of ratio gave NaN" in " ".join(str(report).split())


def test_every_argument_is_checked_and_named():
    report = mg.gradcheck(
        lambda a, p: a * p["u"][0] + half_sine(p["v"]), 2, {"u": (3.0,), "v": [1, 2]}
    )
    assert report.pattern.arguments == ("p['v']",)
    assert report.worst.argument == "p['v']"


def test_a_hand_gradient_may_be_a_tuple_or_a_container():
    assert mg.gradcheck(lambda x, y: x @ y, X[0], X[1], grad=lambda x, y: (y, x))
    report = mg.gradcheck(lambda x, y: x @ y, X[0], X[1], grad=lambda x, y: (y, -x))
    assert (report.pattern.kind, report.pattern.arguments) == ("sign", ("y",))
    assert mg.gradcheck(
        lambda p: p["a"] * p["b"], {"a": 2.0, "b": 3.0}, grad=lambda p: {"b": p["a"], "a": p["b"]}
    )


def test_none_leaves_an_argument_out():
    report = mg.gradcheck(lambda x, y: x @ y, X[0], X[1], grad=lambda x, y: (y, None))
    assert report
    assert "Not checked: y" in str(report)


def test_several_outputs_are_all_checked():
    assert mg.gradcheck(lambda x: {"a": x * x, "b": (mg.argmax(x), mg.sin(x))}, X[0])
    assert mg.gradcheck(lambda x: (x * x, half_sine(x)), X[0]).culprit == "half_sine"


def test_integers_are_checked_as_floats():
    assert mg.gradcheck(lambda x: np.sum(1 / x), np.array([1, 2]), grad=lambda x: -(x**-2))
    assert mg.gradcheck(lambda x, n: x * half_sine(n), 1.5, 2).worst.argument == "n"


@pytest.mark.parametrize(
    ("f", "whole"),
    [
        (lambda x, n: mg.cross_entropy(x, n), LABELS),
        (lambda x, n: mg.cross_entropy(x, n), mg.constant(LABELS)),
        (lambda x, n: x[n], [0, 0, 2]),
        (lambda x, n: mg.sum(x, n), 1),
        (lambda x, n: x**n, 3),
        (lambda x, n: x * (n[:, None] == np.arange(4)), LABELS),
    ],
)
def test_integers_that_must_be_whole_are_held_fixed(f, whole):
    report = mg.gradcheck(f, X, whole)
    assert report
    assert "Not checked: n" in str(report)


def test_one_hand_gradient_serves_when_the_rest_are_labels():
    assert mg.gradcheck(
        lambda w, i: w[i].sum(), X[0], LABELS, grad=lambda w, i: np.bincount(i).astype(float)
    )


def test_flags_and_functions_are_passed_through():
    assert mg.gradcheck(lambda x, act, mask, how: act(x) * mask, X, mg.tanh, X > 0, "sum")


def test_a_masked_logit_is_skipped():
    assert mg.gradcheck(mg.logsumexp, [1.0, -np.inf, 2.0])


def test_second_derivatives_can_be_checked():
    assert mg.gradcheck(mg.grad(lambda x: mg.logsumexp(x * x)), X[0])


def test_dropout_is_random():
    masks = np.random.default_rng(0)
    assert mg.gradcheck(lambda x: x * (masks.random(3) < 0.5), [1, 2, 3]).reason == "random"


def test_arrays_on_a_gpu_are_checked_there():
    x, labels = to_device(X[:2].astype(np.float32)), to_device(LABELS[:2])
    assert mg.gradcheck(mg.cross_entropy, x, labels)
    assert mg.gradcheck(lambda x: (x * x).sum(), x, grad=lambda x: 2 * x)
    assert mg.gradcheck(mg.softmax(half_sine(mg.variable(x)))).culprit == "half_sine"
    assert "stop_gradient" in str(mg.gradcheck(lambda x: x * mg.stop_gradient(x), x))
    assert "kink" in str(mg.gradcheck(lambda x: mg.relu(x) - mg.relu(-x), 0 * x))


def test_a_check_changes_nothing():
    w, other = mg.variable(X, "w"), mg.variable(2.0, "other")
    loss = mg.sum(half_sine(w) * other)
    loss.backward()
    before = [(node.raw, node.grad) for node in loss.nodes()]
    mg.gradcheck(loss)
    mg.gradcheck(lambda v: v * other + loss, w)
    for node, (value, grad) in zip(loss.nodes(), before, strict=True):
        assert node.raw is value
        assert node.grad is grad
    mg.SGD([w, other], lr=0.1).step()  # the gradients are still those of one backward()


def test_the_global_generators_are_left_alone():
    np.random.seed(0)
    random.seed(0)
    mg.gradcheck(lambda x: x * np.random.rand() * random.random(), 1.0)
    assert np.random.rand() == np.random.RandomState(0).rand()
    assert random.random() == random.Random(0).random()


def test_functions_may_edit_their_arguments():
    def f(x):
        x *= 2
        return square_sum(x)

    def grad(x):
        x *= 8
        return x

    x = X.copy()
    assert mg.gradcheck(f, x, grad=grad)
    assert np.array_equal(x, X)


@pytest.mark.parametrize("x", [1.0, 1])
@pytest.mark.parametrize("grad", [None, np.ones_like])
def test_an_error_at_x_is_the_functions_own(x, grad):
    with pytest.raises(KeyError, match="missing"):
        mg.gradcheck(lambda x: {}["missing"], x, grad=grad)


def test_a_stale_graph_is_refused():
    w = mg.variable(1.0, "w")
    loss = w * w
    w.value = 2.0
    with pytest.raises(mg.GraphError, match="forward"):
        mg.gradcheck(loss)


@pytest.mark.parametrize(
    ("args", "grad", "error", "message"),
    [
        ((np.sin, X), np.cos, ValueError, r"scalar.*\(6, 4\)"),
        ((mg.constant(1.0) * 2,), None, ValueError, "nothing to check"),
        ((mg.variable(1.0) > 0,), None, ValueError, "nothing to check"),
        ((lambda: 1.0,), None, ValueError, "nothing to check"),
        ((mg.sum, np.empty(0)), None, ValueError, "nothing to check"),
        ((lambda i: mg.constant(X)[i], 2), None, ValueError, "nothing to check"),
        ((lambda x: 3.0, 1.0), None, TypeError, "grad="),
        ((lambda x: None, 1.0), None, TypeError, "return"),
        ((square_sum, X), lambda x: None, TypeError, "return"),
        ((square_sum, X), 2 * X, TypeError, "takes a function"),
        ((np.dot, X[0], X[1]), lambda x, y: (x, y, x), ValueError, "which argument"),
        ((mg.variable(1.0), 2.0), None, TypeError, "variables' values"),
        ((X, X), None, TypeError, "function or a node"),
        ((mg.sin, 1j), None, TypeError, "real numbers"),
    ],
)
def test_bad_input_is_a_clear_error(args, grad, error, message):
    with pytest.raises(error, match=message):
        mg.gradcheck(*args, grad=grad)


def test_assert_gradients_raises_unless_it_is_a_pass():
    assert mg.assert_gradients(mg.sin, X) is None
    with pytest.raises(AssertionError, match="half_sine"):
        mg.assert_gradients(half_sine, X)
    with pytest.raises(AssertionError, match="kink"):
        mg.assert_gradients(mg.relu, 0.0)
