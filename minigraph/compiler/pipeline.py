"""From a recording to its code: the passes, in their order."""

import importlib.util

import numpy as np

from . import passes
from .emit import Code, write
from .emit.native import fused, mark, with_fallback, with_tests
from .passes import ALGEBRA, SIMPLIFY, Program, rewritten
from .trace import Recording


def require_numba() -> None:
    """Raise an ImportError that gives the install command, unless Numba is there."""
    if importlib.util.find_spec("numba") is None:
        raise ImportError("mg.compile(f, native=True) needs Numba: pip install numba")


def generate(recording: Recording, name: str, native: bool = False) -> Code:
    """Optimise the recorded graph, and write it as a function."""
    # Constants are written with str(), which NumPy's legacy print mode cuts to 12 digits.
    with np.errstate(all="ignore"), np.printoptions(legacy=False):
        program = rewritten(passes.to_program(recording), SIMPLIFY)
        if recording.on_device:  # what is fast in NumPy says nothing about a GPU
            return write(program, name, recording)
        assume_finite = not recording.trace.careful
        if assume_finite and _has_arrays(program):
            program = rewritten(passes.without_unused_loss(program), SIMPLIFY, ALGEBRA)
        plain = write(_for_numpy(program, assume_finite), name, recording)
        return _with_kernels(program, plain, name, recording) if native else plain


def _has_arrays(program: Program) -> bool:
    """On single numbers, the algebra and the tuning cost more time than they can ever save."""
    entries = sum(step.size for step in program.steps if step.shape and step.inputs)
    return entries > len(program.steps) // 10


def _for_numpy(program: Program, assume_finite: bool) -> Program:
    program = passes.tuned(program, assume_finite) if _has_arrays(program) else program
    return passes.vectorized(program) or passes.in_blocks(program)


def _with_kernels(program: Program, plain: Code, name: str, recording: Recording) -> Code:
    """The steps that gain become machine code, and the others go through NumPy's passes."""
    mark(program)
    tested = with_tests(program)
    fast = fused(_for_numpy(tested, not recording.trace.careful))
    if not (kernels := [step.params["source"] for step in fast.steps if step.op == "kernel"]):
        return plain
    code = write(fast, name, recording)
    run = with_fallback(code.run, plain.run, tested is not program)
    return Code("\n\n".join([*dict.fromkeys(kernels), code.source]), run)
