"""Result types, keywords and odd values: on nodes, each call gives what it gives on arrays."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from op_table import TABLE

import minigraph as mg

# In these we give a wider type than NumPy does.
WIDER = re.compile(r"reciprocal|special|scipy|\bat\(|mean=|^a\*\*2|clip\(a, -1")
ONE_OF_EACH = {e.expression: e for e in TABLE if not WIDER.search(e.expression)}


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32])
def test_whole_numbers_give_numpys_values_and_types(dtype):
    compared = 0
    for entry in ONE_OF_EACH.values():
        args = [(abs(x) * 60 + (dtype is not bool)).astype(int) for x in entry.arguments()]
        args = [(x % 2 if dtype is bool else x).astype(dtype) for x in args]
        try:
            with np.errstate(all="ignore"):
                want = entry.function()(*args)
        except (TypeError, ValueError, ArithmeticError):
            continue
        got = entry.function()(*map(mg.constant, args)).value
        rtol = 100 * np.finfo(want.dtype if want.dtype.kind == "f" else float).eps
        assert_allclose(got, want, rtol, rtol, strict=True, err_msg=str(entry))
        compared += 1
    assert compared > 200


BYTES = np.array([200, 5, 100], np.uint8)
ODD = np.array([np.nan, -np.inf, -1.0, 0.0, 0.5, 2.0, np.inf])
CALLS = [
    *((BYTES, f"np.diff(x, {ends})") for ends in ["prepend=0", "append=300", "2, prepend=x[:1]"]),
    *((BYTES, f"np.{name}(x, 2)") for name in ["dot", "inner", "outer", "kron", "convolve"]),
    *((BYTES, f"np.{name}(x, dtype=np.uint8)") for name in ["sum", "prod", "cumsum", "cumprod"]),
    *((BYTES, f"np.{name}([x, x], dtype=float)") for name in ["concatenate", "stack", "vstack"]),
    *((BYTES, call) for call in ["np.hstack([x, 0]) - 9", "np.diff(x > 9)"]),
    *((BYTES, call) for call in ["np.stack([x[0], 0]) - 9", "np.polyval(x, 3)", "np.take(x, [])"]),
    (BYTES, "np.einsum('i,i', x, x, dtype=int)"),
    (BYTES, "np.trace(np.diag(x), dtype=np.float32)"),
    (BYTES, "np.mean(x, dtype=int)"),
    (BYTES, "np.roll(x, np.argmin(x))"),
    (BYTES, "np.pad(x, 1, constant_values=(1.5, 7))"),
    (BYTES, "np.linspace(x, -3, 4, dtype=int)"),
    (BYTES, "np.average(x, weights=x.astype(np.float32))"),
    (BYTES, "np.sort(x, kind='stable') + np.argsort(x, stable=True)"),
    (BYTES, "np.reshape(x, (3, 1), copy=True) + x.astype(int, copy=False) + np.copy(x, 'F')"),
    (BYTES, "np.zeros_like(x, float, 'C', shape=(2, 1)) + np.full_like(x, 2.5)"),
    *((ODD, f"np.{name}(x[:, None], x)") for name in ["fmax", "fmin", "logaddexp2", "isclose"]),
    *((ODD, f"np.{name}(x)") for name in ["sinc", "median", "nan_to_num", "cumprod"]),
    (ODD, "np.isclose(x[:, None], x, 1, 0, equal_nan=True)"),
    (ODD, "np.nan_to_num(x, nan=1, posinf=2, neginf=3)"),
    (ODD, "np.median(x[1:]) + np.median(x[2:])"),
    (ODD, "np.convolve(x[2:], [1, 2])"),
    (ODD, "np.interp(x, [-1, 0, 0, 2, 2], [1, 2, 3, 4, 5], left=-7, right=7)"),
    (ODD, "np.interp(x[1:], [0.5], [3], right=4)"),
    (ODD, "np.interp(x, [-1, 0, 1, 2, 3], [-np.inf, 1, np.nan, np.inf, np.inf])"),
    (ODD, "np.interp(x[2:6], [-np.inf, 0, np.inf], [1, 2, 3])"),
    (ODD, "np.pad(x[2:6], (2, 1), 'linear_ramp', end_values=(3, -4))"),
    (ODD, "np.pad(x[2:6], 1, 'median') + np.pad(x[2:6], 1, 'minimum')"),
    (ODD, "np.linalg.lstsq(x[:0].reshape(0, 2), x[:0])[0]"),
    (ODD, "np.interp(0.25, x[2:6], x[2:6] ** 2)"),
    (ODD, "np.linspace(x[2], x[4], 1) + np.linspace(x[2], x[4], 0).sum()"),
]


@pytest.mark.parametrize(("x", "call"), CALLS, ids=[call for _, call in CALLS])
def test_call(x, call):
    f = eval(f"lambda x: {call}")
    with np.errstate(all="ignore"):
        assert_allclose(f(mg.constant(x)).value, f(x), rtol=1e-14, atol=1e-16, strict=True)


def test_sinc_keeps_its_digits_near_zero():
    x = np.array([0, 1e-9, 1e-4])
    curvature = mg.hessian(lambda x: np.sum(np.sinc(x)))(x).diagonal()
    assert_allclose(curvature, -(np.pi**2) / 3 + np.pi**4 * x**2 / 10, rtol=1e-14)


def test_at_leaves_the_node_alone_and_widens_whole_numbers():
    x, v = mg.constant([1, 2, 3]), mg.variable(0.5)
    y = x.at[np.array([0, 0])].add(v).at[-1].set(np.inf)
    y[0].backward()
    assert (x.value.tolist(), y.value.tolist(), v.grad) == ([1, 2, 3], [2, 2, np.inf], 2)
    assert mg.constant([True, False]).at[[1]].set(True).value.tolist() == [True, True]
    assert x.at[1:].set([[7, 8]]).value.tolist() == [1, 7, 8]
    for index in (3, [3], np.array([True, False])):
        with pytest.raises(IndexError):
            x.at[index].set(0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("np.pad(x, 1, 'empty')", "modes"),
        ("np.cov(x, aweights=-x)", "negative"),
        ("np.cov(x, fweights=x / 2)", "whole"),
        ("np.where(x > 1)", r"a\[condition\]"),
        ("np.pad(x, -1)", "negative"),
        ("np.nan_to_num(x, copy=False)", "in place"),
        ("np.cross(x[:2], x[:2])", "length 3"),
        ("np.interp(x, x, x[:2])", "one length"),
        ("np.convolve(x[None], x)", "vectors"),
        ("np.lib.stride_tricks.sliding_window_view(x, 4)", "larger"),
        ("np.concatenate([x, x], dtype=int)", "cannot cast"),
        ("np.var(x, ddof=1, correction=1)", "only one"),
        ("np.linalg.cholesky(-np.diag(x))", "positive definite"),
        ("np.linalg.svd(x)", "two-dimensional"),
        ("np.linalg.qr(x)", "two-dimensional"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        eval(call, {"np": np, "x": mg.variable([1.0, 2.0, 3.0])})


@pytest.mark.parametrize(
    ("array", "part"),
    [
        *((f"x.T.{copy}", "y.reshape(-1)") for copy in ["copy()", "copy('F')", "astype(float)"]),
        *(("x * 1", part) for part in ["np.einsum('ii->i', y)", "y[:, 0].ravel()", "y.ravel()"]),
        ("np.copy(x.T)", "y.reshape(-1)"),
        ("x[:, 0].copy()", "y.ravel()"),
        ("x[:, :2].copy()", "y.reshape(-1)"),
    ],
)
def test_an_edit_is_refused_exactly_where_numpy_shares_memory(array, part):
    def f(x):
        y = eval(array)
        v = eval(part)
        v *= 2
        return y.sum()

    x = np.arange(9.0).reshape(3, 3)
    if f(x) == eval(array).sum():
        assert f(mg.constant(x)).value == f(x)
    else:
        with pytest.raises(mg.GraphError, match="in place"):
            f(mg.constant(x))
