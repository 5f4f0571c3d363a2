import copy
import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigraph as mg


def test_a_node_is_plain_data():
    x = mg.variable([1, 2], name="x")
    total = mg.sum(x, keepdims=True).named("total")
    assert (x.op, x.inputs, x.name, x.dtype, x.grad) == (None, (), "x", np.float64, None)
    assert (total.op.name, total.params) == ("sum", {"axis": (0,), "keepdims": True})
    assert total.inputs[0] is x and (total.shape, total.ndim, total.size, len(total)) == (
        (1,),
        1,
        1,
        1,
    )
    assert total.item() == 3 and f"{x[1]:.2f} {x:.1f}" == "2.00 [1.0 2.0]"
    assert [entry.item() for entry in x] == [1, 2]


def test_scalars_are_numpy_scalars():
    x = mg.variable(np.array(2.0))
    y = mg.where(x > 0, x, 1).reshape(1).reshape(())
    y.backward()
    assert {type(x.value), type(y.value), type(x.grad), type(y.grad)} == {np.float64}


def test_paths_add_and_a_second_backward_starts_afresh():
    a, b = mg.variable(3.0), mg.variable(5.0)
    shared = a * b
    f = shared * shared + a
    for _ in range(2):
        f.backward()
        assert (f.grad, shared.grad, a.grad, b.grad) == (1, 30, 151, 90)


def test_constants_get_no_gradient_and_their_rules_do_not_run():
    def never(*_):
        raise AssertionError

    scale = mg.primitive("scale", lambda x, c: x * c, lambda g, out, x, c: g * c, never)
    x, c = mg.variable(2.0), mg.constant(3.0)
    doubled = c * 2
    scale(x, doubled).backward()
    assert (x.grad, c.grad, doubled.grad) == (6, None, None)


def test_a_variable_behind_stop_gradient_gets_zeros():
    x, y = mg.variable([1.0, 2.0]), mg.variable(3.0)
    mg.sum(x * y).backward()
    mg.sum(mg.stop_gradient(x) * y).backward()
    assert_array_equal(x.grad, [0, 0])
    assert y.grad == 3


def test_backward_needs_a_scalar_or_an_upstream():
    x = mg.variable(np.ones(2, np.float32))
    with pytest.raises(ValueError, match=r"scalar.*\(2,\)"):
        (2 * x).backward()
    with pytest.raises(ValueError, match=r"\(1,\).*\(2,\)"):
        (2 * x).backward([1.0])
    (2 * x).backward([1, 10])
    assert x.grad.dtype == np.float32
    assert_array_equal(x.grad, [2, 20])


def test_a_gradient_has_its_nodes_type_when_types_mix():
    x = mg.variable(np.ones(2, np.float32))
    f = mg.sum(x * np.array([1.0, 2.0]))
    f.backward()
    assert (f.dtype, x.grad.dtype) == (np.float64, np.float32)


def test_no_gradient_passes_through_whole_numbers():
    x = mg.variable(2.5)
    (x.astype(int) * x).backward()
    assert x.grad == 2


def test_forward_runs_the_graph_at_the_new_point():
    w, data = mg.variable(2.0), mg.constant([1.0, 2.0])
    f = mg.mean((w * data) ** 2)
    w.value, data.value = 3, [2, 4]
    assert f.forward() is f and f.value == 90
    f.backward()
    assert w.grad == 60


def test_nodes_are_in_order_and_found_by_identity():
    a, b, twin = mg.variable(1.0), mg.variable([1.0, 1.0]), mg.variable(1.0)
    f = mg.sum(b * a + a)
    nodes = f.nodes()
    assert all(nodes.index(x) < nodes.index(node) for node in nodes for x in node.inputs)
    assert len(nodes) == 5 and a in nodes and twin not in nodes
    assert b in f.variables() and twin not in f.variables() and f not in f.variables()


def test_arrays_and_frames_on_the_left_build_the_graph():
    w, rows = mg.variable([1.0, 2.0]), np.array([[1.0, 2.0], [3.0, 4.0]])
    for f in (rows @ w, pd.DataFrame(rows) * w, np.dot(rows, w), np.float64(1) * (rows @ w)):
        f.sum().backward()
        assert_array_equal(w.grad, [4, 6])


def test_a_deep_chain_is_built_swept_and_freed():
    x = node = mg.variable(1.0)
    for _ in range(200_000):
        node = node + x
    node.backward()
    assert x.grad == 200_001
    x.value = 2.0
    assert node.forward().value == 400_002
    gc.disable()  # no cycles: counting references is enough
    try:
        first = weakref.ref(node.nodes()[1])
        del node
        assert first() is None
    finally:
        gc.enable()


def test_many_entries_taken_apart_and_joined_again():
    x = mg.variable(np.arange(1000.0))
    mg.sum(mg.stack([entry * entry for entry in x])).backward()
    assert_allclose(x.grad, 2 * x.value)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_variable_is_a_new_leaf(clone):
    w = mg.variable([1.0, 2.0], name="w")
    twin = clone(w)
    mg.sum(w * twin * twin).backward()
    assert twin.name == "w"
    assert_array_equal(twin.grad, [2, 8])
    with pytest.raises(TypeError, match="leaves"):
        clone(w * 2)


def test_a_variadic_primitive_with_keywords():
    weighted = mg.primitive(
        "weighted",
        lambda *xs, weights: sum(w * x for w, x in zip(weights, xs, strict=True)),
        lambda i, g, out, *xs, weights: g * weights[i],
        variadic=True,
    )
    a, b, weights = mg.variable(1.0), mg.variable([1.0, 1.0]), np.array([2.0, 3.0, 4.0])
    f = weighted(a, b, a, weights=weights).sum()
    weights[:] = 0
    f.backward()
    assert a.grad == 12
    assert_array_equal(b.grad, [3, 3])


def test_a_primitive_may_be_written_with_minigraphs_own_ops():
    sine = mg.primitive("sine", mg.sin, lambda g, out, x: g * mg.cos(x))
    assert mg.grad(sine)(0.0) == mg.compile(mg.grad(sine))(0.0) == 1
    assert_allclose(mg.grad(mg.grad(sine))(1.0), -np.sin(1))


def test_the_manual_quotes_the_loop_that_runs():
    root = Path(__file__).parents[2]
    engine = (root / "minigraph/core/engine.py").read_text(encoding="utf-8").splitlines()
    manual = (root / "docs/internals/how-it-works.md").read_text(encoding="utf-8")
    quoted = [line.strip() for line in manual.split("```text\n")[1].split("```")[0].splitlines()]
    assert "\n".join(quoted) in "\n".join(line.partition("#")[0].strip() for line in engine)
    assert len(engine) <= 200


def test_a_list_that_holds_nodes_is_an_operand():
    slope = mg.grad(lambda s: mg.sum(mg.matmul([[s, 1], [2, s * s]], [1.0, 10.0])))
    assert slope(3.0) == 61
