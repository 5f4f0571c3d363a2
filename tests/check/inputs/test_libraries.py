"""The backward passes of PyTorch and JAX. Each test is skipped if its library is absent."""

import numpy as np
import pytest

import minigraph as mg

X = np.random.default_rng(0).normal(size=(2, 3))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def cube(torch, three):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return three * g * ctx.saved_tensors[0] ** 2

    return Cube.apply


def sine(jax, one):
    f = jax.custom_vjp(lambda x: jax.numpy.sin(x))
    f.defvjp(lambda x: (f(x), x), lambda x, g: (one * g * jax.numpy.cos(x),))
    return f


def test_a_float32_function_is_checked_in_float64(torch):
    x = torch.tensor(X, dtype=torch.float32, requires_grad=True)
    with torch.no_grad():
        assert "PyTorch's backward" in str(mg.gradcheck(cube(torch, 3), x))
    assert mg.gradcheck(cube(torch, 3.00003), x).pattern.factor == pytest.approx(1.00001, rel=1e-7)
    assert (x.grad, torch.get_default_dtype()) == (None, torch.float32)


def test_a_function_on_numpy_arrays_still_has_its_backward_run(torch):
    assert mg.gradcheck(cube(torch, 0), X).pattern.kind == "zeros"
    assert mg.gradcheck(lambda x: cube(torch, 6)(x).sum(), X).pattern.factor == 2


def test_float32_weights_that_f_holds_are_left_alone(torch):
    layer, x = torch.nn.Linear(3, 2), torch.tensor(X, dtype=torch.float32)
    layer.weight.data, layer.bias.data = x + 1, x[0, :2]
    assert mg.gradcheck(layer, x).checked == ("x", "self.weight", "self.bias")
    assert mg.gradcheck(lambda x: cube(torch, 2)(layer(x)), x).verdict == "fail"
    assert (layer.weight.dtype, layer.weight.grad) == (torch.float32, None)


def test_labels_and_tensors_that_need_no_gradient_are_held(torch):
    def f(w, x, labels):
        return torch.nn.functional.cross_entropy(x * w, labels)

    report = mg.gradcheck(
        f, torch.ones(3, requires_grad=True), torch.tensor(X), torch.tensor([0, 2])
    )
    assert report
    assert "Not checked: x, labels" in str(report)


def test_a_hand_gradient_on_tensors(torch):
    assert mg.gradcheck(lambda x: x.sin().sum(), torch.tensor(X), grad=torch.cos)
    assert not mg.gradcheck(lambda x: x.sin().sum(), torch.tensor(X), grad=torch.sin)


def test_a_value_and_its_gradient_are_not_read_as_two_outputs(torch):
    with pytest.raises(TypeError, match="grad=True"):
        mg.gradcheck(lambda x: ((x**2).sum(), 3 * x), torch.tensor(X))


def test_dropout_leaves_the_generator_alone(torch):
    state = torch.get_rng_state()
    assert mg.gradcheck(torch.nn.functional.dropout, torch.ones(50)).reason == "random"
    assert torch.equal(state, torch.get_rng_state())


def test_a_custom_vjp_is_checked_in_float64(jax):
    x = jax.numpy.asarray(X)
    assert "JAX's backward" in str(mg.gradcheck(sine(jax, 1), x))
    assert mg.gradcheck(sine(jax, 1.00001), x).pattern.factor == pytest.approx(1.00001, rel=1e-7)
    assert mg.gradcheck(sine(jax, 0), X).pattern.kind == "zeros"
    assert jax.numpy.ones(1).dtype == np.float32


def test_a_class_that_is_registered_with_jax_and_a_complex_result(jax):
    class Box:
        def __init__(self, w):
            self.w = w

    jax.tree_util.register_pytree_node(Box, lambda box: ((box.w,), None), lambda _, w: Box(*w))
    wrong, x = sine(jax, 2), jax.numpy.asarray(X[0])
    assert mg.gradcheck(lambda box, x: wrong(box.w) * x, Box(x), x).verdict == "fail"
    assert mg.gradcheck(lambda x: {"a": x, "b": Box(1j * wrong(x))}, x).verdict == "fail"
