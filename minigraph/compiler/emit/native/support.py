"""Which steps can run as machine code, and for which of them that is faster than NumPy."""

import math

import numpy as np

from ...passes import CACHE, LARGE, Program, Step, needs_blocks, stored_by_columns

LOGIC = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "where", "invert"}
LOGIC |= {"bitwise_and", "bitwise_or", "logical_and", "logical_or", "isnan", "isinf", "isfinite"}
ARITHMETIC = {"add", "subtract", "multiply", "divide", "negative", "reciprocal", "square", "sqrt"}
ARITHMETIC |= {"abs", "sign", "floor", "ceil", "maximum", "minimum", "astype"}
# NumPy may compute these several entries at a time, and Numba does one by one.
FUNCTIONS = {"exp", "expm1", "log", "log1p", "log2", "log10", "power", "hypot", "arctan2", "arctan"}
FUNCTIONS |= {"sin", "cos", "tan", "arcsin", "arccos", "sinh", "cosh", "tanh", "sech_squared"}
ELEMENTWISE = LOGIC | ARITHMETIC | FUNCTIONS
MOVES = {"concatenate", "stack", "scatter_add", "scatter_parts"}
LINALG = {"inv", "cholesky", "det", "solve", "logabsdet"}

MAX_STEPS = 500  # Numba would take many seconds over a longer program
NUMPY_CALL, FUNCTION, PRODUCT = 800, 15, 0.25  # rough nanoseconds; the last two are for one entry


def mark(program: Program) -> None:
    """Set `native` on each step that should run as machine code."""
    by_columns = stored_by_columns(program)  # loops in row order would jump about in these
    for step in program.steps:
        if step.op in ("scan", "result"):
            step.native = _loss(step) <= 0 if step.op == "scan" else step.inputs[0].native
        elif len(program.steps) <= MAX_STEPS and step.op not in LINALG and not is_view(step):
            step.native = by_columns.isdisjoint(step.inputs) and _loss(step) <= NUMPY_CALL / 2
    for step in program.steps if needs_blocks(program) else ():  # blocks add up such parts too
        step.native &= step.op != "scatter_parts" or step.nbytes < CACHE


def is_view(step: Step) -> bool:
    """Whether a step only changes how an array is indexed, so that a loop reads through it."""
    if step.op == "reshape":  # dividing the index is too slow for a large array
        return step.size <= LARGE or extents(step.shape) == extents(step.inputs[0].shape)
    return step.op in ("getitem", "transpose", "broadcast_to") and len(step.inputs) == 1


def extents(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The lengths of the axes that need a loop."""
    return tuple(length for length in shape if length != 1)


def _loss(step: Step) -> float:
    """How much longer than NumPy a loop takes, apart from the call; inf if there is no loop."""
    if not (step.inputs and all(map(_is_plain, (step, *step.inputs))) and _has_loop(step)):
        return math.inf
    if step.op == "scan":
        losses = [_loss(x) - NUMPY_CALL for x in step.params["body"].steps if x.inputs]
        length: int = step.params["length"]
        return length * sum(losses) if length and len(losses) <= MAX_STEPS else math.inf
    if step.op == "matmul":  # BLAS gains more on two matrices than on a matrix and a vector
        return PRODUCT * step.size * step.inputs[0].shape[-1] * max(len(step.shape), 1)
    if step.op in ("max", "min"):  # NumPy is the faster only along long rows
        return step.inputs[0].size - 32 * step.size
    return FUNCTION * step.size if step.op in FUNCTIONS else 0


def _is_plain(step: Step) -> bool:
    is_dense = step.known is None or isinstance(step.known, np.ndarray | np.generic)
    is_common = step.dtype in (np.float64, np.float32, np.int64, np.bool)
    return is_dense and is_common and step.size > 0 and len(step.shape) <= 4


def _has_loop(step: Step) -> bool:
    if is_view(step) or step.op in (*MOVES, "scan", "result"):
        return step.op != "scatter_add" or len(step.inputs) == 1
    if step.dtype.kind != "f":
        return step.op in LOGIC or (step.op in ("add", "subtract") and step.dtype != bool)
    if step.op in LINALG:
        return all(len(x.shape) == 2 and x.dtype == step.dtype for x in step.inputs)
    return step.op in (*ELEMENTWISE, "sum", "max", "min", "matmul", "require_finite")
