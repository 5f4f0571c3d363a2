"""One entry or more for every op: a NumPy expression, and the shapes of its arguments.

Each expression runs on plain arrays, where NumPy gives the right answer, and on nodes.
"""

import operator
import re
import zlib
from dataclasses import dataclass

import numpy as np
import scipy

import minigraph as mg
import minigraph.scipy

BROADCASTS = [
    ((), ()),
    ((3,), ()),
    ((), (2, 3)),
    ((2, 1), (3,)),
    ((3, 3), (3,)),
    ((2, 1, 3), (4, 1)),
]
AXES = [
    "",
    "axis=0",
    "axis=-1, keepdims=True",
    "axis=(0, 2)",
    "axis=(-1, 0), keepdims=True",
    "axis=()",
]
CUBE = (2, 3, 4)


@dataclass(frozen=True)
class Entry:
    expression: str  # of a, b and c; `lib` is NumPy or minigraph
    shapes: tuple
    low: float = -2
    high: float = 2

    def __str__(self):
        return f"{self.expression} {self.shapes}"

    def function(self, lib=np):
        return eval(
            f"lambda {', '.join('abc'[: len(self.shapes)])}: {self.expression}",
            {**SCOPE, "lib": lib},
        )

    def arguments(self, dtype=float):
        """Distinct numbers in the range, clear of ties, of whole numbers and of halves."""
        random = np.random.default_rng(zlib.crc32(str(self).encode()))
        grid = np.linspace(self.low, self.high, 997)[1:-1]
        supply = iter(random.permutation(grid[abs(2 * grid - np.round(2 * grid)) > 0.05]))
        return [np.fromiter(supply, dtype, int(np.prod(s))).reshape(s)[()] for s in self.shapes]


def _scatter_add(values, index, shape):
    if isinstance(values, mg.Node):
        return mg.scatter_add(values, index, shape)
    total = np.zeros(shape, values.dtype)
    np.add.at(total, index, np.broadcast_to(values, total[index].shape))
    return total


def _at(x, index, how, value):
    if isinstance(x, mg.Node) or isinstance(value, mg.Node):
        return getattr(mg.add(x, 0).at[index], how)(value)
    x = x.copy()
    (operator.setitem if how == "set" else np.add.at)(x, index, value)
    return x


SCOPE = {
    "np": np,
    "special": scipy.special,
    "sliding_window_view": np.lib.stride_tricks.sliding_window_view,
    "at": _at,
    "flat": lambda arrays: np.concatenate([np.ravel(array) for array in arrays]),
    "scipy_for": lambda *args: (
        minigraph.scipy if any(isinstance(x, mg.Node) for x in args) else scipy
    ),
    "scatter_add": _scatter_add,
    "getitem": lambda x, index: mg.getitem(x, index) if isinstance(x, mg.Node) else x[index],
    "regular": lambda a: a + 5 * np.eye(*a.shape[-2:], dtype=a.dtype),
    "MASK": np.array([[True, False, True], [False, False, True]]),
}


def _unary(names, low=-2, high=2):
    return [
        Entry(f"lib.{name}(a)", (s,), low, high) for name in names.split() for s in [(), (2, 3)]
    ]


def _binary(names, low=-2, high=2):
    return [
        Entry(f"lib.{name}(a, b)", pair, low, high) for name in names.split() for pair in BROADCASTS
    ]


def _on(shapes, *expressions):
    return [Entry(expression, tuple(shapes)) for expression in expressions]


def _on_scipy(shapes, *expressions, low=-2):
    """SciPy's functions on arrays, and ours on nodes. SciPy's widen float32 and ours need not."""
    chosen = f"scipy_for({', '.join('abc'[: len(shapes)])})"
    qualified = (re.sub(r"\b(special|linalg|stats)\.", rf"{chosen}.\1.", e) for e in expressions)
    return [Entry(f"{e}.astype(a.dtype)", tuple(shapes), low) for e in qualified]


TABLE = [
    *_unary("negative square exp expm1 exp2 sin cos sinh cosh tanh arctan arcsinh abs"),
    *_unary("sinc deg2rad radians rad2deg degrees nan_to_num"),
    Entry("lib.sinc(a / 30)", ((3,),)),
    *_unary("sqrt log log1p log2 log10 reciprocal", 0.3, 3),
    *_unary("tan arcsin arccos arctanh", -0.9, 0.9),
    *_unary("arccosh", 1.2, 4),
    *_unary("sign floor ceil round zeros_like ones_like"),
    *_binary("add subtract multiply maximum minimum logaddexp hypot"),
    *_on([(2, 1), (3,)], "lib.fmax(a, b)", "lib.fmin(a, b)", "lib.logaddexp2(a, b)"),
    *_on(
        [(2, 3), ()],
        *["lib.full_like(a * b, b)", "a * lib.full_like(a, 2.5, shape=3)"],
        *["a * lib.isclose(a, b, 0.5)", "a * lib.allclose(a, b, atol=9)"],
        "lib.select([a > 1, MASK], [a * a, b], 3.0)",
    ),
    *_binary("divide power arctan2", 0.3, 3),
    *_on([(2, 3)], "lib.remainder(a, 1.5)", "lib.floor_divide(a, 1.5)", "a % 0.5", "a // 0.5"),
    Entry("7 % a", ((2,),), 2.4, 3.4),
    *_on([(3,)], "a**2", "a**3", "a**-1", "a**0", "2**a", "3 - a", "2 / a", "-a", "+a", "abs(a)"),
    *_on([(3,)], "a ** np.arange(3, dtype=a.dtype)", "a.copy()", "lib.astype(a, a.dtype) * a"),
    *_on([(2, 3)], "lib.clip(a, -1, 1)", "lib.clip(a, None, 0.5)", "a.clip(min=0)"),
    *[Entry("lib.where(MASK, a, b)", pair) for pair in BROADCASTS[:4]],
    *[
        Entry(f"lib.where(lib.{name}(a, b), a * b, -a)", ((2, 3), (3,)))
        for name in ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]
    ],
    *[
        Entry(f"a * lib.{name}(a > 0, b < 0)", ((2, 3), (3,)))
        for name in [
            f"{kind}_{op}" for kind in ("logical", "bitwise") for op in ("and", "or", "xor")
        ]
    ],
    *_on(
        [(2, 3)], "a * lib.logical_not(a > 0)", "a * lib.invert(a > 0)", "a * ~((a > 0) | (a < -1))"
    ),
    *_on([(2, 3)], "a * lib.isfinite(a)", "a * lib.isinf(a)", "a * lib.isnan(a)"),
    *_on([(2, 3)], "a * lib.any(a > 1, axis=0)", "a * lib.all(a > -1, axis=1, keepdims=True)"),
    *_on([(5,)], "a[lib.argmax(a)]", "a[lib.argmin(a)]", "a[lib.argsort(a)]"),
    # Reductions
    *[
        Entry(f"lib.{name}(a, {axis})", (CUBE,))
        for name in ["sum", "prod", "max", "min", "mean", "var", "std"]
        for axis in (AXES[:-1] if name == "std" else AXES)
    ],
    *_on([()], "lib.sum(a)", "lib.prod(a)", "lib.max(a)", "lib.mean(a)", "lib.cumsum(a)"),
    *_on([(2, 0)], "lib.sum(a, 1)", "lib.prod(a, 1)", "lib.prod(a, 0)", "lib.cumsum(a, 1)"),
    *_on([CUBE], "lib.cumsum(a)", "lib.cumsum(a, -2)", "a.var(1, ddof=1)", "a.std(ddof=1)"),
    *_on([(20, 2)], "a.max(1)", "a.min(1)"),
    Entry("lib.average(a, 0, b)", ((2, 3), (2,)), 0.3, 2),
    Entry("lib.average(a, weights=b)", ((2, 3), (2, 3)), 0.3, 2),
    *_on([CUBE], "lib.cumprod(a, -2)", "lib.var(a, 0, correction=1)", "lib.std(a, mean=a[0])"),
    *_on([(7,)], "a.cumprod()", "lib.median(a)", "lib.cov(a)"),
    *_on([CUBE], "lib.median(a, (2, 0), keepdims=True)", "lib.median(a, 1)"),
    Entry("np.stack(lib.average(a, (2, 0), b, returned=True))", (CUBE, (4, 2)), 0.3, 2),
    *_on([(4, 2), (4,)], "lib.cov(a, b, rowvar=False, bias=True, dtype=a.dtype)"),
    Entry("lib.cov(a, fweights=[1, 2, 1, 3], aweights=b)", ((2, 4), (4,)), 0.3, 2),
    # Signals
    *[
        Entry(f"lib.convolve(a, b, '{mode}')", pair)
        for mode in ("full", "same", "valid")
        for pair in [((5,), (2,)), ((3,), (4,)), ((2,), (2,))]
    ],
    *_on(
        [(2, 3)],
        *["lib.pad(a, 1)", "lib.pad(a, [(0, 2), (1, 0)], constant_values=a[0, 0])"],
        *(f"lib.pad(a, (1, 4), '{mode}')" for mode in ("edge", "reflect", "symmetric", "wrap")),
        *(f"lib.pad(a, 2, '{mode}')" for mode in ("mean", "maximum", "linear_ramp")),
        *["sliding_window_view(a, (2, 2))", "sliding_window_view(a, (2, 2), (-1, 1))"],
    ),
    *_on([(18, 2)], "sliding_window_view(a, (17, 2))"),
    *_on(
        [(5,), (3,), (3,)],
        "lib.interp(a, np.sort(b), c)",
        "lib.interp(a, np.sort(b) / 2, c, left=c[1], right=3)",
        "lib.interp(a, b, c, period=3)",
    ),
    *_on(
        [(3,), (2, 2)], "lib.polyval(a, b)", "b * lib.searchsorted(np.sort(a), b).astype(b.dtype)"
    ),
    *_on([(2,), ()], "lib.linspace(a, b, 4, axis=1)", "lib.linspace(b, 3, 2, False, True)[1]"),
    # Products
    *_on(
        [(2, 3), (3,)], "lib.kron(a, b)", "lib.cross(a, b)", "lib.cross(b, a.T, axisb=0, axisc=0)"
    ),
    *[
        Entry(f"lib.{name}(a, b)", pair)
        for name in ("matmul", "dot")
        for pair in [
            ((3,), (3,)),
            ((2, 3), (3,)),
            ((3,), (3, 2)),
            ((3, 3), (3, 3)),
            ((2, 2, 3), (3,)),
            ((3,), (2, 3, 2)),
            ((2, 2, 3), (3, 2)),
            ((2, 3), (2, 3, 2)),
            ((2, 1, 2, 3), (2, 3, 1)),
            ((2, 0), (0, 3)),
        ]
    ],
    *_on([(), (2, 3)], "lib.dot(a, b)", "lib.inner(a, b)", "lib.outer(a, b)"),
    *_on([(2, 3), (4, 3)], "lib.inner(a, b)", "lib.outer(a, b)", "lib.tensordot(a, b, 0)"),
    *_on([CUBE, (3, 4)], "lib.tensordot(a, b)", "lib.tensordot(a, b, ([2, 1], [1, 0]))"),
    *_on(
        [(3, 3)], *(f"lib.einsum('{s}', a)" for s in ["ii", "ii->i", "ij->", "ji", "ij->j", "Ba"])
    ),
    *_on([(2, 2, 3, 2)], "lib.einsum('iiji->ji', a)", "lib.einsum('i...i->...', a)"),
    *_on(
        [(2, 3), (3, 4)],
        "lib.einsum('ij,jk->ik', a, b)",
        "lib.einsum('ij, jk', a, b)",
        "lib.einsum('ij,kl->l', a, b)",
        "lib.einsum(a, [0, 1], b, [1, 30], [30, 0])",
        "lib.einsum(a, [..., 1], b, [1, 2])",
    ),
    *_on([(2, 1), (2, 3)], "lib.einsum('ij,ij->i', a, b)", "lib.einsum('ij,ij->ij', a, b)"),
    *_on(
        [(2, 1, 3), (4, 3)], "lib.einsum('...j,...j->...', a, b)", "lib.einsum('...j,...j', a, b)"
    ),
    *_on([(2,), (2, 3), ()], "lib.einsum('i,ij,->j', a, b, c)"),
    *_on(
        [(3, 4)],
        "lib.trace(a)",
        "lib.trace(a, -1)",
        "lib.diag(a)",
        "lib.diag(a, 2)",
        "lib.diag(a, 9)",
    ),
    *_on([(3,)], "lib.diag(a)", "lib.diag(a, -2)", "lib.tril(a)"),
    *_on(
        [CUBE], "lib.tril(a)", "lib.triu(a, 1)", "lib.diagonal(a, 1, 2, 0)", "lib.trace(a, 0, 1, 2)"
    ),
    # Linear algebra
    *[
        Entry(f"lib.linalg.{call}", (shape,))
        for call in [
            "inv(regular(a))",
            "slogdet(regular(a))[1]",
            "slogdet(a)[0]",
            "det(-regular(a))",
        ]
        for shape in [(3, 3), (2, 2, 2)]
    ],
    *[
        Entry("lib.linalg.solve(regular(a), b)", pair)
        for pair in [((3, 3), (3,)), ((3, 3), (3, 2)), ((2, 2, 2), (2,)), ((2, 2), (3, 2, 1))]
    ],
    *_on([(3, 3)], "lib.linalg.det(a[:, :2] @ a[:2])", "lib.linalg.det(a[:, :1] * a[0]) + a"),
    *[
        Entry(f"lib.linalg.cholesky(regular(a), upper={upper})", (shape,))
        for upper, shape in [(False, (3, 3)), (True, (2, 2, 2))]
    ],
    *_on([(3, 3)], "flat(lib.linalg.eigh(a))", "lib.linalg.svd(a, False, False, True)"),
    *_on([(3, 3)], "lib.linalg.eigh(a, 'U')[1]"),
    *_on([(2, 2, 2)], "flat(lib.linalg.eigh(a, 'U'))", "lib.linalg.eigvalsh(a)"),
    *[
        Entry(call, (shape,))
        for call in [
            *["flat(lib.linalg.svd(a))", "flat(lib.linalg.qr(a, 'complete'))"],
            *["lib.linalg.pinv(regular(a))"],
        ]
        for shape in [(3, 3), (2, 3, 2), (2, 3)]
    ],
    *_on(
        [(4, 2)],
        "flat(lib.linalg.svd(a, False))",
        "flat(lib.linalg.qr(a))",
        "lib.linalg.svdvals(a)",
    ),
    *_on([(3, 2)], "lib.linalg.qr(a, 'r')", "lib.linalg.pinv(a, 0.99)"),
    *_on([(3,), (2,)], "lib.linalg.pinv(np.outer(a, b), 1e-12 if a.dtype == float else 1e-5)"),
    *[
        Entry("flat(lib.linalg.lstsq(regular(a), b)[i] for i in (0, 1, 3))", pair)
        for pair in [((4, 2), (4,)), ((2, 3), (2, 2))]
    ],
    *_on([(2, 3)], *(f"lib.linalg.norm(a, {p}, keepdims=True)" for p in ["2", "-2", "'nuc'"])),
    *_on(
        [(4,)],
        *(
            f"lib.linalg.norm(a, {p})"
            for p in ["None", "0", "1", "2", "3", "-1", "np.inf", "-np.inf"]
        ),
    ),
    *_on(
        [(2, 3)],
        *(f"lib.linalg.norm(a, {p})" for p in ["None", "'fro'", "1", "-1", "np.inf", "-np.inf"]),
    ),
    *_on([CUBE], "lib.linalg.norm(a, axis=1, keepdims=True)", "lib.linalg.norm(a, 1, (2, 0))"),
    # Shapes
    *_on(
        [CUBE],
        *["lib.reshape(a, (4, -1))", "a.reshape(4, 6, order='F')", "lib.ravel(a)", "a.flatten()"],
        *["lib.transpose(a)", "a.transpose(-1, 0, 1)", "a.T", "lib.swapaxes(a, 0, -1)"],
        *["lib.moveaxis(a, [0, 1], [-1, 0])", "lib.expand_dims(a, (0, -1))", "lib.flip(a, 1)"],
        *[
            "lib.flip(a)",
            "lib.roll(a, 2, -1)",
            "lib.roll(a, -5)",
            "lib.roll(a, (1, 2), (0, 2))",
            "lib.sort(a)",
            "lib.sort(a, 0)",
        ],
        *[
            "lib.sort(a, None)",
            "lib.diff(a)",
            "lib.diff(a, 2, 1)",
            "lib.diff(a, prepend=a[0, 0, 0])",
        ],
        *["lib.split(a, 2, -1)[1]", "lib.split(a, [1, 2], 1)[2]", "lib.take(a, [0, 5, 5])"],
        *["lib.repeat(a, 2, 1)", "lib.repeat(a, [0, 3], 0)", "lib.take(a, [[0], [2]], axis=1)"],
        "lib.take_along_axis(a, np.array([[[0], [2], [2]]]), 2)",
    ),
    *_on(
        [CUBE],
        *["lib.flipud(a)", "lib.fliplr(a)", "lib.rollaxis(a, 2, 1)", "lib.append(a, a[0, 0])"],
        *(f"lib.rot90(a, {k}, (2, 0))" for k in (-1, 0, 1, 2)),
        *["lib.array_split(a, 3, 2)[1]", "lib.vsplit(a, 2)[1]", "lib.hsplit(a, [1])[1]"],
        *["lib.dsplit(a, 2)[0]", "lib.append(a, a[:1], 0)", "lib.atleast_3d(a, a[0, 0])[1]"],
        *["lib.take(a, [-1, 5], 1, mode='wrap')", "lib.take(a, [-1, 5], 1, mode='clip')"],
    ),
    *_on([(1, 3, 1)], "lib.squeeze(a)", "lib.squeeze(a, -1)", "lib.broadcast_to(a, (2, 2, 3, 4))"),
    *_on([()], "lib.atleast_1d(a)", "lib.atleast_2d(a)", "lib.tile(a, 3)", "lib.repeat(a, 2)"),
    *_on([(2, 3)], "lib.tile(a, 2)", "lib.tile(a, (2, 1, 2))", "lib.atleast_2d(a, a[0])[1]"),
    *_on([(2, 3), (2, 1)], "lib.concatenate([a, b, a], -1)", "lib.concatenate([a, b], None)"),
    *_on(
        [(2, 3), (2, 3)], "lib.stack([a, b, a], -1)", "lib.vstack([a, b[0]])", "lib.hstack([a, b])"
    ),
    *_on([(3,), ()], "lib.hstack([a, b])", "lib.column_stack([a, a * b])", "lib.stack([b, a[0]])"),
    *_on([(2, 2), (2,), ()], "lib.block([[a, b[:, None]], [b, c]])", "lib.block([b, c, c])"),
    *_on([(2, 2), (2,)], "lib.block([[[a]], [[a * b]]])", "lib.block(a) * b"),
    # Indexing
    *_on(
        [CUBE],
        *["a[1]", "a[-1, 2, 0]", "a[:, ::-2]", "a[..., None, 1]", "a[[1, 1, 0]]", "a[[]]", "a[()]"],
        *["a[[1, 0, -1], :, [0, 3, 0]]", "a[MASK]", "a[0, [[0], [2]], [1, 1]]", "a[True]"],
        *["a[0] * a[0] + a[1][::-1]", "getitem(a, (0, 1))", "sum(x * x for x in a)"],
    ),
    *_on([(3,)], "scatter_add(a, [2, 0, 2], 4)", "scatter_add(a, slice(1, None), 4)"),
    *_on([(2,)], "scatter_add(a, np.array([[0, 1], [1, 2]]), 3)"),
    *_on([()], "scatter_add(a, ([0, 0], [1, 1]), (2, 2))"),
    *[
        Entry(f"at(a, {index}, '{how}', {value})", ((2, 3), (3,)))
        for how in ("set", "add")
        for index, value in [
            ("1", "b"),
            ("(..., slice(1, None))", "2.5"),
            ("(0, [2, -1, 0])", "b"),
            ("MASK", "b"),
            ("a > 0", "b[0]"),
            ("([1, 0, 1], np.argmax(b))", "b"),
        ]
    ],
    # SciPy
    *[Entry(f"special.{name}(a)", ((3,),)) for name in ["erf", "erfc", "ndtr", "log_ndtr"]],
    *_on([(3,)], "special.expit(a)", "special.log_expit(a)"),
    *[
        Entry(f"special.{name}(a)", ((3,),), 0.1, 0.9)
        for name in ["gammaln", "gamma", "digamma", "psi", "erfinv", "ndtri", "logit"]
    ],
    *[
        Entry(f"special.{name}(a, b)", ((2, 1), (3,)), 0.3, 3)
        for name in ["betaln", "xlogy", "xlog1py"]
    ],
    *_on_scipy([(3,)], "special.polygamma([[0], [2]], a + 1)", low=0.3),
    *_on_scipy([(2, 3)], "special.softmax(a)", "special.log_softmax(a, 0)", "special.logsumexp(a)"),
    *_on_scipy([(2, 3), (3,)], "special.logsumexp(a, 1, b, True, True)[0]"),
    *_on_scipy(
        [(3, 3), (3,)],
        "linalg.solve_triangular(regular(a), b)",
        "linalg.solve_triangular(a, b[:, None], 'T', True, True)",
        "linalg.cho_solve(linalg.cho_factor(regular(a)), b)",
        "linalg.solve_triangular(regular(a), b, check_finite=True)",
        "linalg.cho_solve((linalg.cholesky(regular(a), True), True), a * b)",
        "stats.multivariate_normal.logpdf(a, b, regular(a))",
        "stats.multivariate_normal.pdf(b / 4, cov=regular(a) / 8, allow_singular=True)",
    ),
    *_on_scipy(
        [(2,), (), (2,)],
        *(
            f"stats.norm.{name}(a, b, c)"
            for name in ["logpdf", "pdf", "cdf", "logcdf", "sf", "logsf"]
        ),
        *["stats.t.logpdf(a, b, 1, c)", "stats.gamma.logpdf(a, b, scale=c)"],
        *["stats.beta.pdf(a, b, c, -1, 4)", "stats.dirichlet.logpdf(a / 5, np.append(c, b))"],
        low=0.3,
    ),
    *_on_scipy(
        [(3,)],
        *["stats.poisson.logpmf([0, 1, 7], a)", "stats.binom.pmf([0, 2, 5], 5, a / 3)"],
        *["stats.bernoulli.logpmf([0, 1, 1], a / 3)", "stats.bernoulli.pmf([0, 1, 2], a / 3)"],
        low=0.3,
    ),
]
