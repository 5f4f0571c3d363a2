"""Turn a recording into code, by running the passes in their order."""

from typing import Any

import numpy as np

from . import passes
from .emit import Code, write
from .emit.native import fused, mark, with_fallback, with_tests
from .passes import ALGEBRA, SIMPLIFY, Program, has_arrays, rewritten
from .trace import Recording


def generate(recording: Recording, name: str, native: bool = False) -> Code:
    """Optimise the recorded graph, and write it as a function."""
    # Constants are written with str(), and NumPy's legacy print mode would cut them to 12 digits.
    with np.errstate(all="ignore"), np.printoptions(legacy=False):
        program = rewritten(passes.to_program(recording), SIMPLIFY)
        if recording.on_device:  # what is fast in NumPy need not be fast on a GPU
            return write(program, name, recording)
        if not recording.trace.careful and has_arrays(program):
            program = rewritten(passes.without_unused_loss(program), SIMPLIFY | ALGEBRA)
        plain = write(_for_numpy(program), name, recording)
        return _with_kernels(program, plain, name, recording) if native else plain


def _for_numpy(program: Program) -> Program:
    if has_arrays(program):
        program = passes.tuned(program)
    return passes.vectorized(program) or passes.in_blocks(program)


def _with_kernels(program: Program, plain: Code, name: str, recording: Recording) -> Code:
    """Turn the steps that gain into machine code. The others go through the passes for NumPy."""
    mark(program)
    tested = with_tests(program)
    kernels: dict[str, Any] = {}
    fast = fused(_for_numpy(tested), kernels)
    if not kernels:
        return plain
    code = write(fast, name, recording)
    source = "\n\n".join([*(each["source"] for each in kernels.values()), code.source])
    return Code(source, with_fallback(code.run, plain.run, has_more_tests=tested is not program))
