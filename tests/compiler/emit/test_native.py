"""`native=True` gives what plain code does, warnings included.

Numba takes most of a second for each kernel. So most programs here run their kernels in Python,
and a few of each kind go through Numba itself.
"""

import functools
import operator
import random
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from compiler.large_programs import COLUMNS, ROWS, random_function, transformed
from expressions import ROUGH, SMOOTH, graphs, loss, results
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, signal

import minigraph as mg
from minigraph.compiler.emit.native import support
from minigraph.compiler.emit.runtime import NotFinite
from minigraph.compiler.passes import blocks
from minigraph.core.containers import leaves

pytest.importorskip("numba")
pytestmark = pytest.mark.usefixtures("without_proof")
SPECIAL = st.sampled_from([0.5, 0.0, np.inf, np.nan])
examples = functools.partial(settings, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def in_python(monkeypatch):
    """Kernels stay Python functions, which are as silent as machine code."""
    names = {"njit": np.errstate(all="ignore"), "add": operator.add, "NotFinite": NotFinite}
    pytest.importorskip("numba")
    from minigraph.compiler.emit.native import machine_code

    def defined(source, name, namespace):
        exec(source, namespace := namespace | names)
        return namespace[name]

    monkeypatch.setattr(machine_code, "jitted", defined)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def outcome(f, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return list(leaves(f(*args))), [str(warning.message) for warning in caught]


def assert_same(f, *calls, tolerance=1e-7):
    """Compare with plain compiled code on each tuple of arguments, and return the source."""
    native, plain = mg.compile(f, native=True), mg.compile(f)
    for args in calls:
        (got, got_warnings), (want, want_warnings) = outcome(native, *args), outcome(plain, *args)
        assert got_warnings == want_warnings
        for a, b in zip(got, want, strict=True):
            scale = np.abs(b[np.isfinite(b)].astype(float)).max(initial=1)
            assert_allclose(a, b, rtol=tolerance, atol=tolerance * scale, strict=True)
        if args is calls[0]:
            source = native.source
    return source


def spoiled(x, special):
    x = x.copy()
    x.flat[x.size // 2] = special
    return x


@examples(max_examples=60)
@given(graphs(SMOOTH + ROUGH), SPECIAL, st.booleans())
def test_random_graphs(in_python, graph, special, differentiated):
    f = functools.partial(loss if differentiated else results, SMOOTH + ROUGH, graph)
    x = np.random.default_rng(0).uniform(0.1 if differentiated else -1, 1, (4, 3))
    x *= 0.01  # or the sine of exp(300 x) is all rounding
    assert_same(mg.grad(f) if differentiated else f, [x], [spoiled(x, special)], [x / 2])


def in_small_blocks(monkeypatch, seed):
    monkeypatch.setattr(blocks, "CACHE", 1 << 16)
    monkeypatch.setattr(blocks, "BLOCK", 1 << 15)
    monkeypatch.setattr(blocks, "PRODUCT_ROWS", 16)
    f = transformed(random_function(seed), seed % 6)
    return assert_same(f, [np.tanh(normal(ROWS, COLUMNS))])


@pytest.mark.parametrize("seed", [2, 4])
def test_random_programs_in_blocks(seed, monkeypatch):
    assert "@njit" in in_small_blocks(monkeypatch, seed)


A = normal(3, 3) / 3
# Each takes two vectors of three entries, and gives a third.
IN_LOOPS = [
    lambda a, b: a + b / 2,
    lambda a, b: np.tanh(a * b),
    lambda a, b: A @ a - b @ A,
    lambda a, b: A.T @ np.sin(a) * (a @ b) / (1 + b @ b),
    lambda a, b: np.where(a > b, a, b / 2),
    lambda a, b: np.maximum(a, 0.1) - abs(b) / 2,
    lambda a, b: a[::-1] - b.mean(),
    lambda a, b: np.concatenate([a[1:], b[:1]]),
    lambda a, b: np.stack([a[0], b[-1], a[1] * b[0]]) / 2,
    lambda a, b: mg.softmax(a) + mg.sigmoid(b),
    lambda a, b: mg.logsumexp(A + a[:, None], 0) - b.max(),
    lambda a, b: np.outer(a, b).reshape(-1)[1::3] / (1 + a**2),
    lambda a, b: np.tanh(a) ** 3 + (1 + b**2) ** -0.5,
    lambda a, b: np.linalg.solve(np.outer(a, a) + np.eye(3), b),
    lambda a, b: b / np.linalg.norm(a + 9),
    lambda a, b: np.einsum("ij,i,j->j", A, np.sin(a), b),
    lambda a, b: a.astype(np.float32).astype(float) * (b > 0),
    lambda a, b: mg.scan(lambda s, x: (s / 2 + x * b[0], s), b[1], a)[1],
]


def random_loop(seed):
    def step(carry, x):
        choice, values = random.Random(seed), [x, *carry]
        for _ in range(choice.randint(2, 5)):
            values.append(choice.choice(IN_LOOPS)(values[-1], choice.choice(values)))
        return (choice.choice(values), np.tanh(values[-1])), choice.choice(values)

    def f(start, xs):
        carry, ys = mg.scan(step, (start, -start), xs, reverse=seed % 3 == 0)
        return np.sum(ys**2) + carry[0] @ carry[1]

    return mg.value_and_grad(f, (0, 1)) if seed % 2 else f


@pytest.mark.parametrize("seed", range(24))
def test_random_loops(in_python, seed):
    start, xs = normal(3), normal(5, 3, seed=1)
    assert_same(random_loop(seed), [start, xs], [start, spoiled(xs, np.inf)], tolerance=1e-6)


@pytest.fixture
def python_loops(monkeypatch):
    """No scan becomes machine code, as if its body had a large matrix product."""
    has_loop = support._has_loop
    monkeypatch.setattr(support, "_has_loop", lambda step: step.op != "scan" and has_loop(step))


@pytest.mark.parametrize("seed", range(24))
def test_random_loops_that_stay_in_python(in_python, python_loops, seed):
    start, xs = normal(3), normal(5, 3, seed=1)
    assert_same(random_loop(seed), [start, xs], [start, spoiled(xs, np.inf)], tolerance=1e-6)


def test_a_python_loop_calls_kernels_and_still_warns(python_loops):
    def f(start, xs):
        def step(s, x):
            new = s + (np.sqrt(2 * x + s) > 1)
            return np.where(new > 2, new / 2, new), None

        return mg.scan(step, start, xs)[0]

    start, xs = np.zeros(3), abs(normal(5, 3))
    native = mg.compile(f, native=True)
    assert_allclose(native(start, xs), f(start, xs))
    assert "        kernel_1(" in native.source
    with pytest.warns(mg.NonFiniteWarning, match="sqrt"):
        native(start, -xs)


def test_a_random_loop_through_numba():
    assert "for t in range(5)" in assert_same(random_loop(1), [normal(3), normal(5, 3, seed=1)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_formula_through_numba(dtype):
    def f(x, y):
        values = [np.where(~(x > y) & (x != 1) | np.isnan(x), 1 / x, x**-2), (x < y).astype(dtype)]
        for op in sorted((support.FUNCTIONS | support.ARITHMETIC) - {"sech_squared", "astype"}):
            values.append(getattr(np, op)(*(x, y)[: getattr(np, op).nin]))
        return np.stack([*values, mg.grad(lambda x: np.tanh(x).sum())(x)])

    x, y = np.array([[0.25, 0.75], [0.5, 0.125]], dtype)
    source = assert_same(f, [x, y], tolerance=8 * np.finfo(dtype).eps)
    assert source.count("@njit") == 1 and "np.exp(x[i])" in source


def test_a_chain_is_one_loop_and_needs_no_memory_but_its_result():
    rosenbrock = lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)  # noqa: E731
    x, slope = normal(400_001), mg.compile(mg.grad(rosenbrock), native=True)
    slope(x)
    tracemalloc.start()
    found = slope(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, optimize.rosen_der(x), atol=1e-9)
    assert peak < 1.1 * x.nbytes
    assert slope.source.count("range(400000)") == slope.source.count("np.empty") == 1


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2), (1, 2), (0, 1, 2)])
@pytest.mark.parametrize("reduce", [np.sum, np.max, np.min])
def test_reductions_along_any_axes(in_python, reduce, axes):
    f, x = mg.compile(lambda x: reduce(2 * x, axes), native=True), normal(2, 3, 4)
    assert_allclose(f(x), reduce(2 * x, axes))
    assert "@njit" in f.source


@pytest.mark.parametrize("left", [(3,), (2, 3), (1, 3), (4, 2, 3), (2, 1, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 2), (3, 1), (4, 3, 2)])
def test_products_of_any_shapes(in_python, left, right):
    f, a, b = lambda a, b: -a @ abs(b.T.copy().T), normal(*left), normal(*right)
    native = mg.compile(f, native=True)
    assert_allclose(native(a, b), f(a, b))
    assert "@njit" in native.source


def test_the_turns_of_a_python_loop_share_their_kernels(in_python):
    def f(x):
        for _ in range(20):
            x = np.sin(x * x / 2 - x + 1)
        return x

    assert assert_same(f, [normal(1000)]).count("@njit") <= 3


def test_a_long_float32_sum_keeps_its_digits():
    x = np.full(3_000_000, 0.1, np.float32)
    total = mg.compile(lambda x: np.sum(x * x + x), native=True)(x)
    assert total.dtype == np.float32
    assert_allclose(total, 330_000, rtol=1e-6)


def test_a_filter_and_its_warnings():
    f = lambda a, xs: mg.scan(lambda s, x: (a * s + x,) * 2, 0.0, xs)[1]  # noqa: E731
    xs = normal(2000)
    calls = [0.9, xs], [0.5, spoiled(xs, np.nan)], [9.0, xs]
    assert "for t in range(2000)" in assert_same(f, *calls)
    native = mg.compile(f, native=True)
    assert_allclose(native(0.9, xs), signal.lfilter([1], [1, -0.9], xs))
    with pytest.warns(mg.NonFiniteWarning, match="overflow"):
        native(9.0, xs)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sqrt(2 * x + 1) > 1,
        lambda x: np.sqrt(2 * x + 1)[1:] * 3,
        lambda x: np.argmax(np.sqrt(2 * x + 1)),
        lambda x: mg.scan(lambda s, x: (s + (np.sqrt(x + s) > 1), s), 0.0, x)[0],
    ],
)
def test_a_nan_that_vanishes_still_warns(in_python, f):
    native, x = mg.compile(f, native=True), np.arange(4.0)
    native(x)
    assert "@njit" in native.source
    with pytest.warns(mg.NonFiniteWarning, match="sqrt"):
        native(x - 1)


def test_a_nan_on_a_branch_not_taken_stays_native(in_python):
    slope = mg.compile(mg.grad(lambda x: np.where(x > 0, np.sqrt(x), -x).sum()), native=True)
    assert_allclose(slope(np.array([4.0, -4.0])), [0.25, -1])
    assert "@njit" in slope.source


def test_a_singular_matrix_in_a_loop(in_python):
    f = mg.compile(lambda P: mg.scan(lambda P, _: (np.linalg.inv(P), P), P, None, 2), native=True)
    assert_allclose(f(A)[0], A)
    with pytest.raises(np.linalg.LinAlgError):
        f(0 * A)


def test_any_layout_and_type_of_argument():
    f, x = lambda x, s: x * s + x / 2 - s, normal(3, 4)
    calls = [x, 2.0], [np.asfortranarray(x), np.array(2.0)], [x.astype(np.float16), 2.0]
    assert_same(f, *calls, [x.astype(x.dtype.newbyteorder()), 2.0], [x[:0], 2.0])


@pytest.mark.parametrize("name", ["i", "t", "add", "abs", "finite", "length", "kernel_1", "x\ny"])
def test_names_stay_names(in_python, name):
    def f(x):
        return mg.scan(lambda s, x: ((s * x).named(name), s), 1.0, (x + 1).named(name))[1].sum()

    assert mg.compile(f, native=True)(np.arange(4.0)) == 1 + 1 + 2 + 6


def test_without_numba(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ImportError, match="pip install numba"):
        mg.compile(np.sin, native=True)
