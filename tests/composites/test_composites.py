import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import minigraph as mg
from minigraph.core.textbook import rearranged, textbook_graph
from minigraph.ops import BUILT_IN

WIDE = np.array([-1000, -40, -1, 0, 1e-9, 2, 40, 1000])
SLOPE = special.expit(WIDE) * special.expit(-WIDE)
LOGITS = np.array([[1000, 999, -1000], [0, -np.inf, 1], [-1000, -1001, -1002]])


def elementwise(f):
    return mg.grad(lambda x: mg.sum(f(x)))


@pytest.mark.parametrize(
    ("f", "value", "slope", "curvature"),
    [
        (mg.sigmoid, special.expit(WIDE), SLOPE, -SLOPE * np.tanh(WIDE / 2)),
        (mg.softplus, np.logaddexp(0, WIDE), special.expit(WIDE), SLOPE),
        (mg.log_sigmoid, special.log_expit(WIDE), special.expit(-WIDE), -SLOPE),
        (mg.relu, np.maximum(WIDE, 0), WIDE > 0, 0 * WIDE),
        (
            lambda z: mg.binary_cross_entropy(z, np.ones(8), "none"),
            -special.log_expit(WIDE),
            -special.expit(-WIDE),
            SLOPE,
        ),
    ],
)
def test_activations_keep_their_digits_to_second_order(f, value, slope, curvature):
    assert_allclose(f(WIDE).value, value, rtol=1e-14)
    assert_allclose(elementwise(f)(WIDE), slope, rtol=1e-14)
    assert_allclose(elementwise(elementwise(f))(WIDE), curvature, rtol=1e-6)


def test_relu_does_not_hide_a_nan():
    assert np.isnan(mg.relu(np.nan).value)


def test_the_softmax_family_on_huge_and_masked_logits():
    assert_allclose(mg.softmax(LOGITS).value, special.softmax(LOGITS, -1))
    assert_allclose(mg.log_softmax(LOGITS, 0).value, special.log_softmax(LOGITS, 0))
    assert_allclose(
        mg.logsumexp(LOGITS, 1, True).value, special.logsumexp(LOGITS, 1, keepdims=True)
    )
    assert_allclose(elementwise(lambda z: mg.logsumexp(z, 1))(LOGITS), special.softmax(LOGITS, 1))
    assert_array_equal(mg.logsumexp([[-np.inf, -np.inf], [np.inf, 0]], 1).value, [-np.inf, np.inf])
    assert_allclose(mg.log_softmax(1e15 + np.arange(3)).value, special.log_softmax(np.arange(3.0)))


@pytest.mark.parametrize("target", [[2, 0, 1], [2.0, 0.0, 1.0], np.eye(3)[[2, 0, 1]]])
def test_cross_entropy_on_labels_and_on_probabilities(target):
    losses = -special.log_softmax(LOGITS, 1)[[0, 1, 2], [2, 0, 1]]
    for reduction, want in [("none", losses), ("sum", losses.sum()), ("mean", losses.mean())]:
        assert_allclose(mg.cross_entropy(LOGITS, target, reduction).value, want)
    want = (special.softmax(LOGITS, 1) - np.eye(3)[[2, 0, 1]]) / 3
    assert_allclose(mg.grad(mg.cross_entropy)(LOGITS, target), want, atol=1e-16)


@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_cross_entropy_with_no_or_several_sample_axes(shape):
    z, labels = np.random.default_rng(0).normal(size=(*shape, 4)), np.full(shape, 3)
    assert_allclose(mg.cross_entropy(z, labels).value, -special.log_softmax(z, -1)[..., 3].mean())


def test_cross_entropys_hessian_at_a_tie():
    p = np.full(3, 1 / 3)
    assert_allclose(mg.hessian(mg.cross_entropy)(np.zeros(3), 1), np.diag(p) - np.outer(p, p))


def test_a_target_of_zero_has_a_slope_and_ignores_an_infinite_logit():
    z = np.array([0.5, -2.0])
    assert_allclose(mg.grad(mg.cross_entropy, 1)(z, [0.0, 1.0]), -special.log_softmax(z))
    assert_allclose(mg.grad(mg.binary_cross_entropy, 1)(z, [0.0, 1.0]), -z / 2)
    assert mg.binary_cross_entropy([np.inf, -np.inf], [1, 0]).value == 0


@pytest.mark.parametrize("loss", [mg.cross_entropy, mg.binary_cross_entropy, mg.mse])
def test_targets_take_the_float_type_and_must_fit(loss):
    assert loss(np.zeros((2, 2), np.float32), np.eye(2)).dtype == np.float32
    with pytest.raises(ValueError, match=r"\(64,\).*\(64, 1\)"):
        loss(np.zeros(64), np.zeros((64, 1)))
    with pytest.raises(ValueError, match="'average'"):
        loss(np.zeros(2), np.ones(2), "average")


@pytest.mark.parametrize("label", [-1, 3, 0.5, np.nan])
def test_a_label_out_of_range_is_named_in_forward_too(label):
    with pytest.raises(ValueError, match=f"label {label}"):
        mg.one_hot([0, label], 3)
    labels = mg.constant(np.zeros(2, type(label)))
    loss = mg.cross_entropy(np.zeros((2, 3)), labels)
    labels.value = [0, label]
    with pytest.raises(ValueError, match=f"label {label}"):
        loss.forward()


def test_binary_labels_of_minus_one_are_refused():
    with pytest.raises(ValueError, match="-1"):
        mg.binary_cross_entropy([0.0, 0.0], [-1, 1])


@pytest.mark.parametrize("shape", [(3, 1), (3,)])
def test_cross_entropy_sends_binary_labels_to_binary_cross_entropy(shape):
    with pytest.raises(ValueError, match="binary_cross_entropy"):
        mg.cross_entropy(np.zeros(shape), np.reshape([0, 1, 1], shape))


def test_a_single_class_is_refused_with_labels_too():
    with pytest.raises(ValueError, match=r"one class.*binary_cross_entropy"):
        mg.cross_entropy(np.zeros((3, 1)), [0, 0, 0])


@pytest.mark.parametrize("row", [[1.0, 1.0, 0.0], [0.5, 0.4, 0.0]])
def test_rows_that_are_no_distribution_are_refused_in_forward_and_compiled(row):
    z, good, bad = np.zeros((2, 3)), np.eye(3)[:2], np.array([[0, 0, 1], row])
    target = mg.constant(good)
    loss, compiled = mg.cross_entropy(z, target), mg.compile(mg.grad(mg.cross_entropy))
    compiled(z, good)
    target.value = bad
    for call in (loss.forward, lambda: compiled(z, bad), lambda: mg.cross_entropy(z, bad)):
        with pytest.raises(ValueError, match=f"sums to {sum(row):g}.*binary_cross_entropy"):
            call()


def test_rounded_rows_and_rows_of_zeros_are_taken():
    losses = mg.cross_entropy(np.zeros((2, 3)), [[0.33] * 3, [0] * 3], "none")
    assert_allclose(losses.value, [0.99 * np.log(3), 0])


FORMULAS = {
    "sigmoid": (mg.sigmoid, "negative exp add divide"),
    "softplus": (mg.softplus, "exp add log"),
    "log_sigmoid": (mg.log_sigmoid, "negative exp add divide log"),
    "relu": (mg.relu, "maximum"),
    "logsumexp": (lambda z: mg.logsumexp(z, 0), "exp sum log"),
    "softmax": (lambda z: mg.softmax(z, axis=0), "exp sum divide"),
    "log_softmax": (mg.log_softmax, "exp sum divide log"),
    "one_hot": (lambda z: z * mg.one_hot([2, 0], 3), "getitem equal astype multiply"),
    "labels": (
        lambda z: mg.cross_entropy(z, [2, 0]),
        "exp sum divide getitem log negative sum divide",
    ),
    "probabilities": (
        lambda z: mg.cross_entropy(z, mg.variable(np.eye(3)[:2]), "none"),
        "exp sum divide log multiply sum negative",
    ),
    "binary": (
        lambda z: mg.binary_cross_entropy(z, mg.variable(np.eye(3)[:2]), "sum"),
        "negative exp add divide log multiply subtract subtract log multiply add negative sum",
    ),
    "mse": (lambda z: mg.mse(z, np.ones((2, 3), int), "sum"), "subtract square sum"),
}


@pytest.mark.parametrize(("f", "gates"), FORMULAS.values(), ids=FORMULAS)
def test_each_textbook_formula_equals_its_safe_form_in_value_and_gradient(f, gates):
    random = np.random.default_rng(0)
    z = mg.variable(np.zeros((2, 3)) + 0.5)
    safe = f(z)
    twins = textbook_graph(safe.history(), lambda call: True)
    textbook = twins[safe]
    assert " ".join(node.op.name for node in textbook.nodes() if node.op) == gates
    z.value = twins[z].value = random.normal(0, 3, z.shape)  # so that each form computes afresh
    upstream = random.normal(size=safe.shape)
    for form in (safe, textbook):
        form.forward().backward(upstream)
    assert_allclose(textbook.value, safe.value, rtol=1e-12)
    for variable in safe.variables():
        assert_allclose(twins[variable].grad, variable.grad, rtol=1e-10)


def test_a_formula_may_close_over_a_node():
    @mg.composite
    def scaled(x, factor):
        return rearranged(lambda x: x * factor, lambda x: factor * x, x)

    x = mg.variable(3.0)
    square = scaled(x, x + 0)
    twins = textbook_graph(square.history(), lambda call: True)
    twins[square].backward()
    assert twins[x].grad == 6


def test_a_graph_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        logits = mg.variable(np.zeros((2, 3))) * 2
        loss, watch = mg.cross_entropy(logits, [0, 1]), weakref.ref(logits)
        del loss, logits
        assert watch() is None
    finally:
        gc.enable()


def test_composites_hold_only_primitives_and_record_their_group():
    nodes = [node for node in mg.log_sigmoid(mg.variable(1.0)).nodes() if node.op]
    assert {node.op for node in nodes} <= set(BUILT_IN.values())
    inner = next(node.group for node in nodes if node.op.name == "exp")
    assert (inner.name, inner.parent.name, inner.parent.parent) == ("softplus", "log_sigmoid", None)
