"""The ops, by family. Importing this package connects them to operators and to NumPy."""

# fmt: off
# isort: off
from ..core.operators import OPS
from . import elementwise, guards as guards, linalg
from .registry import BUILT_IN as BUILT_IN
from .discrete import (
    all, any, argmax, argmin, argsort, bitwise_and, bitwise_or, bitwise_xor, ceil, equal, floor,
    floor_divide, greater, greater_equal, invert, isfinite, isinf, isnan, less, less_equal,
    logical_and, logical_not, logical_or, logical_xor, not_equal, ones_like, round, sign,
    zeros_like,
)
from .einstein import einsum
from .elementwise import (
    abs, add, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, astype, clip, cos, cosh,
    divide, exp, exp2, expm1, hypot, log, log1p, log2, log10, logaddexp, maximum, minimum, multiply,
    negative, power, reciprocal, remainder, sin, sinh, sqrt, square, stop_gradient, subtract, tan,
    tanh, where,
)
from .indexing import (
    diag, diagonal, diff, flip, getitem, repeat, roll, scatter_add, sort, split, take,
    take_along_axis, tril, triu,
)
from .products import dot, inner, matmul, outer, tensordot, trace
from .reductions import average, cumsum, max, mean, min, prod, std, sum, var
from .shapes import (
    atleast_1d, atleast_2d, broadcast_to, column_stack, concatenate, expand_dims, hstack, moveaxis,
    ravel, reshape, squeeze, stack, swapaxes, tile, transpose, vstack,
)

__all__ = [
    "abs", "add", "all", "any", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "argmax", "argmin", "argsort", "astype", "atleast_1d", "atleast_2d", "average",
    "bitwise_and", "bitwise_or", "bitwise_xor", "broadcast_to", "ceil", "clip", "column_stack",
    "concatenate", "cos", "cosh", "cumsum", "diag", "diagonal", "diff", "divide", "dot", "einsum",
    "equal", "exp", "exp2", "expand_dims", "expm1", "flip", "floor", "floor_divide", "getitem",
    "greater", "greater_equal", "hstack", "hypot", "inner", "invert", "isfinite", "isinf", "isnan",
    "less", "less_equal", "linalg", "log", "log1p", "log2", "log10", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "matmul", "max", "maximum", "mean", "min",
    "minimum", "moveaxis", "multiply", "negative", "not_equal", "ones_like", "outer", "power",
    "prod", "ravel", "reciprocal", "remainder", "repeat", "reshape", "roll", "round", "scatter_add",
    "sign", "sin", "sinh", "sort", "split", "sqrt", "square", "squeeze", "stack", "std",
    "stop_gradient", "subtract", "sum", "swapaxes", "take", "take_along_axis", "tan", "tanh",
    "tensordot", "tile", "trace", "transpose", "tril", "triu", "var", "vstack", "where",
    "zeros_like",
]
# isort: on
# fmt: on

OPS.update({name: globals()[name] for name in __all__ if name != "linalg"})
OPS.update({f"linalg.{name}": getattr(linalg, name) for name in linalg.__all__})
OPS.update(absolute=abs, fabs=abs, amax=max, amin=min, around=round)
OPS.update(copy=elementwise.copy, positive=elementwise.copy)
OPS.update(flatten=lambda a, order="C": elementwise.copy(ravel(a, order)))
OPS.update(shape=lambda a: a.shape, ndim=lambda a: a.ndim)
OPS.update(size=lambda a, axis=None: a.size if axis is None else a.shape[axis])
