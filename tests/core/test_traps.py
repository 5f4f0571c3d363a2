"""Each way to a silently wrong gradient is closed."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import minigraph as mg


def test_changing_an_array_does_not_reach_the_graph():
    start, data, index = np.ones(2), np.array([2.0, 3.0]), np.array([0, 0])
    w = mg.variable(start)
    f = mg.sum(w[index] * data)
    start[:], data[:], index[:] = 9, 9, 1
    f.backward()
    assert_array_equal(w.grad, [5, 0])
    assert f.forward().value == 5


def test_values_and_upstreams_are_read_only():
    def editing_rule(g, out, x):
        g *= 2
        return g

    w = mg.variable([1.0, 2.0])
    for node in (w, w * 2, w[::-1]):
        with pytest.raises(ValueError, match="read-only"):
            node.value[0] = 0
    with pytest.raises(ValueError, match="read-only"):
        mg.sum(3 * mg.primitive("double", lambda x: 2 * x, editing_rule)(w)).backward()
    with pytest.raises(TypeError, match="in place"):
        w[0] = 1


def test_each_variables_gradient_is_its_own_array():
    a, b, upstream = mg.variable([1.0]), mg.variable([1.0]), np.array([2.0])
    (a + b).backward(upstream)
    a.grad *= 10
    assert (b.grad, upstream) == (2, 2) and upstream.flags.writeable


def test_a_stale_graph_is_refused():
    w = mg.variable(1.0, name="w")
    shared = w * w
    f, g = shared + 1, shared * 2
    w.value = 3.0
    for stale in (f, shared * 5):
        with pytest.raises(mg.GraphError, match=r"'w'.*forward\(\)"):
            stale.backward()
    f.forward().backward()
    with pytest.raises(mg.GraphError, match="'w'"):  # its shared part is new, its own is not
        g.backward()
    g.forward().backward()
    f.backward()
    assert w.grad == 6


def test_assigning_keeps_shape_and_type_and_clears_the_gradient():
    w, labels = mg.variable(np.ones(2, np.float32), name="w"), mg.constant([0, 1])
    w.sum().backward()
    w.value = [1, 2]
    assert (w.dtype, w.grad) == (np.float32, None)
    with pytest.raises(ValueError, match=r"'w'.*\(2,\).*\(3,\)"):
        w.value = np.ones(3)
    with pytest.raises(ValueError, match="int"):
        labels.value = [0.5, 1]
    with pytest.raises(mg.GraphError, match="leaf"):
        (w * 2).value = [1, 2]


def test_forward_refuses_a_new_shape():
    x = mg.variable([1.0, -1.0])
    f = mg.mean(x[x > 0])
    x.value = [1.0, 2.0]
    with pytest.raises(mg.GraphError, match=r"\(1,\).*\(2,\)"):
        f.forward()


def test_updating_a_variable_in_place_is_refused():
    p = total = mg.variable(1.0)
    with pytest.raises(mg.GraphError, match=r"p\.value = p\.value - "):
        p -= 0.1
    with pytest.raises(mg.GraphError, match=r"p\.value = p\.value \+ "):
        p += np.float64(0.1)
    total += p * 2
    total += 1
    assert total.value == 4


@pytest.mark.parametrize(
    "cut", [math.exp, float, int, np.asarray, lambda x: np.array([x, x]), mg.constant]
)
def test_conversions_that_would_cut_the_graph(cut):
    with pytest.raises(TypeError, match=r"mg\..*\.value"):
        cut(mg.variable(1.0))


def test_writing_a_node_into_an_array():
    array, x = np.zeros(2), mg.variable(1.0)
    with pytest.raises((TypeError, ValueError)):
        array[0] = x
    with pytest.raises(TypeError, match="out="):
        array += x


@pytest.mark.parametrize(
    "cut", [lambda x: x.value, lambda x: (2 * x).item(), lambda x: x.backward()]
)
def test_leaving_the_graph_inside_a_transform(cut):
    with pytest.raises(mg.GraphError, match="stop_gradient"):
        mg.grad(lambda x: cut(x) * x)(1.0)
    with pytest.raises(mg.GraphError, match="stop_gradient"):
        mg.grad(lambda x: mg.grad(lambda y: cut(x) * y)(1.0))(1.0)


def test_what_a_transform_allows(capsys):
    outside = mg.variable(5.0)

    def f(x):
        print(x, f"{x:.1f}")
        return x * mg.stop_gradient(x).value * outside.value * (x > 0).item()

    assert mg.grad(f)(2.0) == 10
    assert "2.0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.unique, "unique"),
        (np.cbrt, "cbrt"),
        (np.fft.fft, "fft"),
        (np.add.accumulate, "add.accumulate"),
        (lambda x: np.sum(x, where=True), "where"),
        (lambda x: np.exp(x, dtype=float), "dtype"),
        (lambda x: np.add(x, x, where=True), "where"),
    ],
)
def test_numpy_without_a_counterpart(call, name):
    with pytest.raises(TypeError, match=name):
        call(mg.variable([1.0, 2.0]))


def test_masks_and_argmax_are_decided_anew():
    x = mg.variable([1.0, -2.0])
    f = mg.sum(mg.where(x > 0, x, 0)) + 10 * x[x.argmax()]
    x.value = [-1.0, 2.0]
    f.forward().backward()
    assert f.value == 22
    assert_array_equal(x.grad, [0, 11])


@pytest.mark.parametrize(
    "rule",
    [
        lambda g, out, x: g.sum(),
        lambda g, out, x: g[None],
        lambda g, out, x: g.T,
        lambda g, out, x: None,
    ],
)
def test_a_rule_that_returns_the_wrong_shape(rule):
    with pytest.raises(mg.GraphError, match="'careless'"):
        mg.primitive("careless", np.exp, rule)(mg.variable(np.ones((2, 3)))).sum().backward()


@pytest.mark.parametrize("value", [1j, [1 + 0j], "1.0", None, np.ma.array([1.0], mask=True)])
def test_what_is_not_real_numbers_is_refused(value):
    for build in (mg.variable, lambda v: mg.variable(1.0) * v):
        with pytest.raises(TypeError, match=r"real numbers|mask"):
            build(value)


@pytest.mark.parametrize("forward", [lambda a, x: x * a, lambda a, x: x * a.value])
def test_a_primitive_that_closes_over_what_is_differentiated(forward):
    with pytest.raises(mg.GraphError, match=r"'closed'|stop_gradient"):
        mg.grad(lambda a: mg.primitive("closed", lambda x: forward(a, x), None)(3.0))(2.0)


def test_a_pullback_refuses_a_stale_graph():
    w = mg.variable(2.0, name="w")
    _, pullback = mg.vjp(lambda x: mg.exp(w * x), 1.0)
    w.value = 3.0
    with pytest.raises(mg.GraphError, match="'w'"):
        pullback(1.0)


def test_a_copy_of_a_variable_keeps_its_value():
    w = mg.variable(2.0)
    best = w.copy()
    w.value = 3.0
    assert best.value == 2


def test_the_way_out_of_writing_one_entry_is_not_buried_by_numpy():
    with pytest.raises(ValueError, match=r"\.at\[index\]\.set"):
        mg.grad(lambda w: np.zeros(2).__setitem__(0, w))(1.0)


@pytest.mark.parametrize("make", [mg.variable, mg.constant])
def test_micrograds_label_is_answered_with_our_word(make):
    with pytest.raises(TypeError, match="name="):
        make(1.0, label="a")
    with pytest.raises(AttributeError, match=r"\.named\("):
        make(1.0).label = "a"
