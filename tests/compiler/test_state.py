"""A compiled function gives what the function would give now."""

import argparse
import collections
import contextvars
import dataclasses
import functools
import itertools
import sys
import time
import types
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, sparse

import minigraph as mg

X = np.array([1.0, -2.0, 3.0])

CLASSES = """
class Plain:
    def __init__(self): self.k = 2.0
    def apply(self, x): return self.k * x
    __call__ = apply
class Slotted:
    __slots__ = ("k",)
class Shared:
    k = 2.0
    def apply(self, x): return self.k * x
    @classmethod
    def of_class(cls, x): return cls.k * x
    @staticmethod
    def static(x): return k * x
class Child(Shared):
    def apply(self, x): return super().apply(x)
class Computed:
    def __init__(self): self.__inner = Plain()
    @property
    def inner(self): return self.__inner
class Forwarding:
    def __init__(self): self.table = {"k": 2.0}
    def __getattr__(self, name): return self.table[name]
class Wrapper:
    def __init__(self, inner): self.inner = inner
    def __rmatmul__(self, x): return self.inner.k * x
def helper(x): return k * x
k = 2.0
"""

# What is set up, the function's result, and the change.
CHANGES = [
    ("", "k * x", "k = 3.0"),
    ("", "helper(x)", "k = 3.0"),
    ("", "helper(x)", "def helper(x): return x"),
    ("", "helper(x)", "helper.__code__ = (lambda x: x).__code__"),
    ("", "sum([k * x for _ in range(2)])", "k = 3.0"),
    ("m = Plain()", "eval('m.k') * x", "m.k = 3.0"),
    ("", "globals()['k'] * x", "k = 3.0"),
    ("k = 0.0", "np.arctan2(k, -abs(x))", "k = -0.0"),
    ("on = True", "x if on else -x", "on = False"),
    ("g = mg.grad(lambda x: (helper(x) ** 2).sum())", "g(x)", "k = 3.0"),
    ("g = mg.compile(helper)", "g(x)", "k = 3.0"),
    ("g = mg.vmap(mg.composite(helper))", "g(x)", "k = 3.0"),
    ("p = mg.primitive('p', np.abs, lambda g, out, x: k * g)", "mg.vjp(p, x)[1](x)[0]", "k = 3.0"),
    ("m = types.ModuleType('m'); m.k = 2.0", "m.k * x", "m.k = 3.0"),
    ("m = types.ModuleType('m'); exec('k = 2; f = lambda x: k * x', vars(m))", "m.f(x)", "m.k = 3"),
    ("def g():\n import settings\n return settings.k", "g() * x", "sys.modules['settings'].k = 3"),
    ("def g():\n from settings import k\n return k", "g() * x", "sys.modules['settings'].k = 3"),
    ("m = Plain()", "m.k * x", "m.k = 3.0"),
    ("m = Plain()", "m(x)", "m.k = 3.0"),
    ("m = Plain()", "m.apply(x)", "m.apply = abs"),
    ("m = Plain()", "m.apply(x)", "Plain.apply = lambda self, x: x"),
    ("m = Plain(); g = m.apply", "g(x)", "m.k = 3.0"),
    ("m = Plain()", "getattr(m, 'K'.lower()) * x", "m.k = 3.0"),
    ("m = Plain()", "getattr(m, 'new', 1.0) * x", "m.new = 3.0"),
    ("m = Plain()", "sum(vars(m).values()) * x", "m.k = 3.0"),
    ("m = Plain()", "m.__dict__['k'] * x", "m.k = 3.0"),
    ("m = Plain()", "Wrapper(m).inner.k * x", "m.k = 3.0"),
    ("m, n = Plain(), Plain()", "(m if k else n).k * x", "m.k = 3.0"),
    ("m = Wrapper(Plain())", "(2 @ m) * x", "m.inner.k = 3.0"),
    ("m = Slotted(); m.k = 2.0", "m.k * x", "m.k = 3.0"),
    ("m = Shared()", "m.apply(x)", "Shared.k = 3.0"),
    ("m = Shared()", "m.apply(x)", "m.k = 3.0"),
    ("m = Shared()", "type(m).k * x", "Shared.k = 3.0"),
    ("m = Child()", "m.apply(x)", "Shared.k = 3.0"),
    ("", "Shared().apply(x)", "Shared.k = 3.0"),
    ("", "Child.of_class(x)", "Shared.k = 3.0"),
    ("", "Shared.static(x)", "k = 3.0"),
    ("m = Computed()", "m.inner.k * x", "m.inner.k = 3.0"),
    ("m = Forwarding()", "m.k * x", "m.table['k'] = 3.0"),
    ("m = argparse.Namespace(k=2.0)", "m.k * x", "m.k = 3.0"),
    ("m = dataclasses.make_dataclass('M', 'k')(2.0)", "dataclasses.astuple(m)[0] * x", "m.k = 3"),
    ("m = mg.SGD([mg.variable(1.0)], 0.1); m.k = 2.0", "m.k * x", "m.k = 3.0"),
    ("helper.k = 2.0", "helper.k * x", "helper.k = 3.0"),
    ("m = [Plain(), Plain()]", "sum(layer(x) for layer in m)", "m[1].k = 3.0"),
    ("m = [Plain()]", "sum(layer(x) for layer in m)", "m.append(Plain())"),
    ("m = [2.0]", "m[0] * x", "m[0] = 3.0"),
    ("m = [2.0]", "len(m) * x", "m.append(0)"),
    ("m = {'a': {'k': 2.0}}", "m['a']['k'] * x", "m['a']['k'] = 3.0"),
    ("m = {}", "m.get('k', 2.0) * x", "m['k'] = 3.0"),
    ("m = set()", "(1 + ('a' in m)) * x", "m.add('a')"),
    ("m = collections.deque([2.0])", "m[-1] * x", "m.append(3.0)"),
    ("m = collections.UserDict(k=2.0)", "m['k'] * x", "m['k'] = 3.0"),
    ("m = collections.defaultdict(float, k=2.0)", "m['k'] * x", "m['k'] = 3.0"),
    ("m = contextvars.ContextVar('m', default=2.0)", "m.get() * x", "m.set(3.0)"),
    ("m = [2.0]\ndef g(x, m=m): return m[0] * x", "g(x)", "m[0] = 3.0"),
    ("def g(x, *, k=2.0): return k * x", "g(x)", "g.__kwdefaults__['k'] = 3.0"),
    ("a = np.ones(3); g = functools.partial(np.multiply, a)", "g(x)", "a[1] = 3"),
    ("m = Plain(); g = functools.partial(lambda x, m: m.k * x, m=m)", "g(x)", "m.k = 3.0"),
    ("a = np.ones(3)", "a / 2 * x", "a[1] = 3"),
    ("a = np.ones(3)", "a.sum() * x", "a *= 2"),
    ("a = np.ones(3)", "len(a) * x", "a = np.ones(4)"),
    ("a = np.ones((3, 6)); b = a[:, ::2].T", "b @ x", "a[1, 2] = 3"),
    ("a = np.ones(1); b = np.broadcast_to(a, 3)", "b * x", "a[0] = 3"),
    ("a = np.ones(3); m = (a,)", "m[0] * x", "a[1] = 3"),
    ("a = np.array([lambda x: k * x])", "a[0](x)", "k = 3.0"),
    ("a = np.array(2.0)", "a * x", "a[()] = 3"),
    ("a = np.zeros(3, [('k', float)])", "a['k'] * x", "a['k'][0] = 3"),
    ("a = pd.DataFrame({'k': X, 'name': list('abc')})", "a['k'].values * x", "a.loc[1, 'k'] = 3"),
    ("a = sparse.csr_array(np.eye(3))", "mg.matmul(a, x).sum()", "a.data[1] = 3"),
    ("c = mg.constant(2.0)", "c.value * x", "c.value = 3.0"),
    ("c = mg.constant(2.0)", "x if c > 2 else -x", "c.value = 3.0"),
    ("s = interpolate.CubicSpline([0, 1], [1, 2])", "s(0.5) * x", "s.c[-1] += 1"),
]


def plain(result):
    return result.value if isinstance(result, mg.Node) else result


def counted(f):
    """The compiled function, and a list that grows each time that f's Python runs."""
    runs = []
    return mg.compile(lambda *args: runs.append(1) or f(*args)), runs


def program(setup, result):
    modules = [argparse, collections, contextvars, dataclasses, functools, itertools, sys, types]
    names = {module.__name__: module for module in modules}
    names |= {"np": np, "pd": pd, "mg": mg, "sparse": sparse, "interpolate": interpolate, "X": X}
    exec(f"__name__ = 'user'\n{CLASSES}\n{setup}\ndef f(x): return {result}", names)
    return names


@pytest.mark.parametrize(("setup", "result", "change"), CHANGES)
def test_a_change_is_noticed_and_nothing_else(setup, result, change, monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", types.ModuleType("settings"))
    sys.modules["settings"].k = 2
    names = program(setup, result)
    compiled, runs = counted(names["f"])
    before = plain(names["f"](X))
    assert_allclose([compiled(X), compiled(X)], [before, before])
    exec(change, names)
    after = plain(names["f"](X))
    assert_allclose([compiled(X), compiled(X)], [after, after])
    assert not np.allclose(before, after) and len(runs) == 2


@pytest.mark.parametrize(
    ("setup", "result", "change"),
    [
        ("m = Plain()", "m(x)", "m.history = [1]"),
        ("m = {'k': 2.0}", "m['k'] * x", "m['step'] = 1"),
        ("m = Plain(); m.d = {'k': 2.0}; g = lambda m: m.d['k']", "g(m) * x", "m.d['step'] = 1"),
        ("a = np.ones(3)", "len(a) * a.shape[0] * x", "a[0] = 5"),
        ("", "k * x", "k = float('2')"),
        ("c = mg.constant(2.0)", "c * x", "c.value = 3.0"),
        ("r = np.random.default_rng()", "x if k else r.random()", "r.random()"),
        ("n = 0\ndef g():\n global n\n n += 1", "g() or x", ""),
        ("n = [0]\ndef g(): n[0] += 1", "g() or x", ""),
        ("m = Plain(); m.n = 0\ndef g(m): m.n += 1", "g(m) or m(x)", ""),
        ("n = itertools.count()\ndef g(): next(n)", "g() or x", ""),
        ("import logging; log = logging.getLogger('user')", "log.warning('traced') or x", ""),
        ("m = dict[str, float]", "hasattr(m, 'k') * x", ""),
        ("m = Slotted(); m.k = m", "hasattr(m, 'k') * x", ""),
    ],
)
def test_what_is_not_read_causes_no_trace(setup, result, change):
    names = program(setup, result)
    compiled, runs = counted(names["f"])
    compiled(X)
    exec(change, names)
    assert_array_equal(compiled(X), plain(names["f"](X)))
    assert len(runs) == 1


def test_a_rebound_variable_of_an_enclosing_function():
    rate = 0.0
    step, runs = counted(lambda w: w - rate * w)
    for rate in np.linspace(0, 1, 30):
        assert step(1.0) == 1 - rate
    with pytest.raises(AttributeError, match="changes from call to call"):
        step.source  # noqa: B018
    for _ in range(20):
        step(1.0)
    assert "def" in step.source and len(runs) < 45


def test_a_flag_that_flips_is_traced_once_each_way():
    training = True
    f, runs = counted(lambda x: 2 * x if training else x)
    for training in [True, False] * 5:
        assert f(1.0) == 1 + training
    assert len(runs) == 2


class Momentum:
    def __init__(self):
        self.velocity, self.steps = np.zeros(3), 0

    def __call__(self, w):
        self.steps += 1
        self.velocity = 0.5 * self.velocity + 2 * w
        return w - self.velocity / self.steps


def test_a_function_that_changes_what_it_reads():
    ours, theirs = Momentum(), Momentum()
    step = mg.compile(ours)
    for w in np.arange(18.0).reshape(6, 3):
        assert_allclose(step(w), theirs(w))
        assert_array_equal(ours.velocity, theirs.velocity, strict=True)
        assert type(ours.velocity) is np.ndarray and ours.steps == theirs.steps


def test_state_advances_once_at_a_harmless_nan():
    seen, total = [], np.zeros(1)

    def f(x):
        seen.append(1)
        total[0] += 1
        return len(seen) * total[0] * mg.grad(lambda x: mg.where(x > 0, mg.sqrt(x), x))(x)

    compiled = mg.compile(f)
    assert [compiled(-1.0) for _ in range(5)] == [1, 4, 9, 16, 25]


def test_a_cache_that_fills_once():
    cache = {}
    f, runs = counted(lambda x: cache.setdefault(len(x), np.arange(len(x))) * x)
    for _ in range(5):
        assert_array_equal(f(X), [0, -2, 6])
    assert len(runs) == 2


def test_what_no_snapshot_holds_is_read_each_time(tmp_path):
    batches, path = iter([1.0, 2.0, 3.0]), tmp_path / "k.npy"
    f = mg.compile(lambda x: next(batches) * x)
    assert [f(1.0), f(1.0), f(1.0)] == [1, 2, 3]
    f = mg.compile(lambda x: time.perf_counter() * x)
    assert f(1.0) < f(1.0)
    table = pd.Series([lambda x: x])
    f = mg.compile(lambda x: table[0](x))
    f(1.0)
    table[0] = lambda x: 2 * x
    assert f(1.0) == 2
    f = mg.compile(lambda x: np.load(path) * x)
    for k in (2.0, 3.0):
        np.save(path, k)
        assert f(1.0) == k


def test_draws_are_refused_each_time_and_a_seed_inside_is_not():
    rng = np.random.default_rng(0)
    closed, given = mg.compile(lambda x: x * rng.random()), mg.compile(lambda x, r: x * r.random())
    for _ in range(5):
        for call in (lambda: closed(X), lambda: given(X, rng)):
            with pytest.raises(mg.GraphError, match="mask"):
                call()
    seeded = mg.compile(lambda x, seed: x * np.random.default_rng(seed).random())
    assert [seeded(1.0, n) for n in (0, 1)] == [np.random.default_rng(n).random() for n in (0, 1)]


def test_a_primitive_may_draw():
    rng = np.random.default_rng(0)
    noisy = mg.primitive("noisy", lambda x: x + rng.random(), lambda g, out, x: g)
    f = mg.compile(lambda x: noisy(x))
    assert [f(0.0), f(0.0)] == list(np.random.default_rng(0).random(2))


def test_methods_and_objects_as_arguments():
    class Model:
        def __init__(self, k):
            self.k = k

        def __eq__(self, other):
            return True

        @mg.compile
        def apply(self, x):
            return self.k * x

    a, b = Model(2.0), Model(3.0)
    assert (a.apply(1.0), b.apply(1.0), Model.apply(a, 2.0), a.apply(x=3.0)) == (2, 3, 4, 6)
    a.k = 5.0
    assert a.apply(1.0) == 5 and "5.0 * x" in a.apply.source
    assert [Model(k).apply(1.0) for k in range(50)] == list(range(50))


@pytest.mark.parametrize("edit", ["x -= 1", "x[1:] *= 2", "y = x.T; y += 1", "x[0] = 1"])
def test_an_array_argument_cannot_be_edited(edit):
    given = X.copy()
    with pytest.raises((mg.GraphError, TypeError), match=r"in place|new node"):
        mg.compile(program(f"def g(x):\n {edit}\n return 0.0", "g(x)")["f"])(given)
    assert_array_equal(given, X)


def test_items_that_are_set_in_an_argument_reach_the_caller():
    def step(params, layers):
        params["w"] = params["w"] / 2
        params["seen"] = True
        layers[1] = [layers[0] + layers[1][0]]

    compiled, runs = counted(step)
    params, layers = {"w": 8.0}, [X, [X]]
    for _ in range(3):
        assert compiled(params, layers) is None
    assert params == {"w": 1, "seen": True} and len(runs) == 2
    assert_array_equal(layers[1], [4 * X])
    for edit in (lambda p: p.pop(), lambda p: p.append(X)):
        with pytest.raises(mg.GraphError, match="build a new list"):
            mg.compile(edit)([X, X])


def test_a_result_carries_its_variables_gradient():
    w, data = mg.variable([1.0, 2.0, 3.0]), X.copy()
    f, runs = counted(lambda x: (w**2 * x, (w * x).argmax(), mg.stop_gradient(w) * x, 2 * x))
    f(data + 1)
    squares, *rest = f(data)
    data[:] = 0
    loss = (w * squares).sum()
    loss.backward()
    assert_allclose(w.grad, 3 * w.value**2 * X)
    assert not any(isinstance(result, mg.Node) for result in rest) and len(runs) == 1
    w.value = [2.0, 2.0, 2.0]
    assert loss.forward().item() == 8 * X.sum()
    assert mg.gradcheck(loss) and "lambda" in mg.draw(loss).dot.source


def test_a_variables_gradient_skips_the_branch_not_taken():
    w = mg.variable([4.0, -1.0])
    mg.compile(lambda x: mg.where(w > 0, mg.sqrt(w), x).sum())(0.0).backward()
    assert_array_equal(w.grad, [0.25, 0])


@pytest.mark.parametrize(
    ("f", "x", "said"),
    [
        (np.log, -1.0, "invalid value encountered in log"),
        (np.log, 0.0, "divide by zero"),
        (lambda x: [x[0], np.log(x[1])], 0.0, "divide by zero"),
        (np.exp, 1e3, "overflow"),
        (lambda x: (np.sqrt(x) > 0).mean(), -1.0, "sqrt"),
        (lambda x: mg.softmax(x), np.inf, "invalid"),
        (lambda x: (mg.grad(np.sum)(x), np.arcsin(x)), 2.0, "arcsin"),
    ],
)
def test_what_numpy_would_warn_of(f, x, said):
    compiled = mg.compile(f)
    compiled(np.array([0.5, 0.5]))
    for _ in range(2):
        with pytest.warns(mg.NonFiniteWarning, match=said):
            compiled(np.array([0.5, x]))
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        compiled(np.array([0.5, x]))
    with np.errstate(all="ignore"), warnings.catch_warnings(action="error"):
        compiled(np.array([0.5, x]))


def test_a_nan_that_was_given_or_is_not_chosen_is_quiet():
    with warnings.catch_warnings(action="error"):
        assert np.isnan(mg.compile(np.exp)(np.nan))
        assert_array_equal(mg.compile(lambda x: mg.where(x > 0, mg.log(x), 0))(X[:2]), 0)


def test_a_length_that_depends_on_the_data():
    f = mg.compile(lambda w, y: w.sum() / len(np.unique(y)))
    assert f(X, np.array([0, 1, 1])) == 1
    with pytest.raises(mg.GraphError, match="shape"):
        f(X, np.array([0, 1, 2]))


@pytest.mark.parametrize("way", [mg.compile, lambda f: lambda p: mg.value_and_grad(f)(p)[0]])
def test_a_dataclass_attribute_that_was_set_by_hand(way):
    @dataclasses.dataclass
    class Model:
        w: np.ndarray

        def __post_init__(self):
            self.scale, self.start = 1.0, self.w * 1

    model, f = Model(X), way(lambda p: np.sum(p.w * p.scale + p.start))
    assert f(model) == 4
    model.scale, model.start = 3.0, 0 * X
    assert f(model) == 6


def test_a_live_value_that_is_kept():
    cache, last = {}, None

    class Layer:
        def forward(self, x):
            self.x = x
            return x.sum()

    def by_key(x):
        cache["x"] = x
        return x.sum()

    def by_name(x):
        nonlocal last
        last = x
        return x.sum()

    layer = Layer()
    compiled = [mg.compile(f) for f in (layer.forward, by_key, by_name)]
    for k in range(12):
        assert [f(k * X) for f in compiled] == [2 * k] * 3
        assert_array_equal([layer.x, cache["x"], last], [k * X] * 3)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, k: x * k if np.isscalar(k) else x,
        lambda x, k: x * k if isinstance(x, np.ndarray) else x,
    ],
)
def test_a_branch_that_tells_a_node_from_a_number(f):
    compiled = mg.compile(f)
    assert_allclose([compiled(X, 2.0), compiled(X, 3.0)], [2 * X, 3 * X])


@pytest.mark.parametrize(
    "f", [lambda y, k: len(set(y)), lambda y, k: {1: 5}.get(y[1], 0), lambda y, k: k in {2.0}]
)
def test_a_live_number_is_no_key(f):
    with pytest.raises(mg.GraphError, match="key"):
        mg.compile(f)(np.arange(3), 2.0)
