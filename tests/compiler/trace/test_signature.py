"""What a compiled function takes and gives: dataclasses, pandas, sparse matrices, plain data."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from compiling import runs_of, uncompiled
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from strict_device import to_device

import minigraph as mg

X = np.array([1.0, -2.0, 3.0])


@dataclasses.dataclass
class Line:
    w: np.ndarray
    b: float
    name: str = "line"

    def __call__(self, x):
        return x @ self.w + self.b


def test_dataclasses_go_in_and_come_out():
    step = mg.compile(mg.grad(lambda line, x: line(x) ** 2))
    for b in (0.0, 1.0):
        with runs_of(Line.__call__) as traces:
            slopes = step(Line(X, b), np.ones(3))
        assert type(slopes) is Line and slopes.b == 2 * (2 + b)
        assert_array_equal(slopes.w, np.full(3, slopes.b))
    assert not traces
    assert mg.compile(lambda line: dataclasses.replace(line, b=1 - line.b))(Line(X, 3.0)).b == -2


def test_a_model_may_branch_on_its_settings():
    @dataclasses.dataclass
    class Leaky:
        slope: float

        @mg.compile
        def apply(self, x):
            return np.where(x > 0, x, self.slope * x) if self.slope else x

    with uncompiled("`if`"):
        for slope in (0.5, 0.0, 0.25):
            assert_array_equal(Leaky(slope).apply(X), [1, -2 * (slope or 1), 3])


def test_what_a_dataclass_holds_outside_its_fields():
    @dataclasses.dataclass
    class Normal:
        variance: float

        def __post_init__(self):
            self.spread = self.variance**0.5

    f = mg.compile(lambda normal: normal.spread)
    assert (f(Normal(4.0)), f(Normal(9.0))) == (2, 3)
    with uncompiled("returns a Normal"):
        assert mg.compile(Normal)(4.0).spread == 2


def series(values, index=(0, 1, 2)):
    return pd.Series(values, index, float)


@pytest.mark.parametrize(
    ("f", "later"),
    [
        (lambda a, b: (a * b).sum(), (series(X), series(X, [2, 1, 0]))),
        (lambda a, b: (a * b).mean(), (series([1, np.nan, 2]), series(X))),
        (lambda a, b: a[0] * b.sum(), (series(X, [2, 1, 0]), series(X, [2, 1, 0]))),
        (lambda a, b: (a * series(X)).sum(), (series(X, [2, 1, 0]), series(X, [2, 1, 0]))),
        (lambda a, b: (a**0.5).sum(), (series(X), series(X))),
    ],
)
def test_later_pandas_data_keeps_its_meaning(f, later):
    compiled, first = mg.compile(f), (series([1, 2, 4]), series([3, 5, 6]))
    with uncompiled():
        for args in (first, later, first):
            assert_allclose(compiled(*args), f(*args))


def test_batches_of_a_frame_share_one_trace():
    data, loss = (
        pd.DataFrame(np.arange(24.0).reshape(8, 3)),
        lambda w, X, y: np.sum((X @ w - y) ** 2),
    )
    step = mg.compile(mg.grad(loss))
    with runs_of(loss) as traces:
        for start in range(4):
            rows = data.iloc[start : start + 4]
            A = rows.to_numpy()
            assert_allclose(step(X, rows, rows[0]), 2 * A.T @ (A @ X - A[:, 0]))
    assert len(traces) == 1


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_data_keeps_its_own_meaning():
    with uncompiled("pandas"):
        assert_allclose(mg.compile(lambda s: s.var())(series(X)), X.var(ddof=1))
    with uncompiled("matrix"):
        assert mg.compile(lambda m: m * m)(np.matrix([[1.0, 2.0], [3.0, 4.0]]))[0, 0] == 7


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("columns", [(), (3,)])
def test_sparse_data_is_live_and_stays_sparse(form, columns):
    random = np.random.default_rng(0)
    loss = lambda W, A: mg.sum(mg.matmul(A, W) ** 2) / 2  # noqa: E731
    step, W = mg.compile(mg.grad(loss)), random.normal(size=(200_000, *columns))
    for density in (1e-8, 2e-8):
        A = form(sparse.random_array((200_000, 200_000), density=density, rng=random))
        with runs_of(loss) as traces:
            assert_allclose(step(W, A), A.T @ (A @ W))
    assert not traces
    for closed in (A, mg.constant(A)):
        assert_allclose(mg.compile(mg.grad(lambda W: loss(W, closed)))(W), A.T @ (A @ W))  # noqa: B023


@pytest.mark.parametrize(
    "of_data",
    [
        lambda y: special.gammaln(y + 1),
        lambda y: special.i0(y),
        lambda y: np.bincount(y, minlength=4)[y],
        lambda y: np.digitize(y, bins=[1, 3]),
        lambda y: np.histogram(y, 3, (0, 4))[0],
        lambda y: np.maximum.accumulate(y),
        lambda y: mg.constant([5.0, 6.0, 7.0, 8.0])[y].astype(int).sum() + y,
    ],
)
@pytest.mark.filterwarnings("ignore:mg.compile runs .* has no counterpart")
def test_any_function_of_data_works(of_data):
    slope = mg.grad(lambda w, y: np.sum(w * of_data(y)))
    compiled = mg.compile(slope)
    for y in (np.array([0, 1, 1]), np.array([3, 2, 3])):
        want = of_data(y)
        assert_allclose(compiled(X, y), getattr(want, "value", want))


def test_what_cannot_be_compiled_says_how():
    with pytest.raises(TypeError, match=r"mg\.primitive"):
        mg.compile(mg.grad(lambda w: special.i0(w)))(1.0)
    with uncompiled(r"mg.constant\(array\)\[node\]"):
        assert_array_equal(mg.compile(lambda labels: X[labels])(np.array([0, 1])), X[:2])


@pytest.mark.parametrize("form", [sparse.csr_array, pd.DataFrame])
def test_data_that_is_a_factor_only_as_a_node_works_uncompiled_too(form, capsys):
    slope = mg.compile(mg.grad(lambda w, A: (np.sum(A @ w), print("step"))[0]))
    with uncompiled("print"):
        assert_array_equal([slope(X, form(np.diag(X))) for _ in range(2)], [X, X])
    assert capsys.readouterr().out == "step\n" * 2


def test_one_entry_on_a_gpu_is_a_view_that_must_not_be_overwritten():
    def f(x):
        p = x + 1
        first = p[0]
        return (3 * p).sum() + first * first, first

    total, first = mg.compile(f)(to_device(np.ones(5000)))
    assert (total.item(), first.item()) == (30_004, 2)
