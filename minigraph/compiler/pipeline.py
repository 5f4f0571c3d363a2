"""From a recording to its code: the passes, in their order."""

import numpy as np

from .emit.blocks import in_blocks
from .emit.source import Code, write
from .passes.algebra import ALGEBRA
from .passes.bounds import with_cheaper_tests
from .passes.program import Program, rewritten
from .passes.simplify import SIMPLIFY
from .passes.steps import to_program
from .passes.tuning import AS_UFUNCS, tuned
from .passes.vectorize import vectorized
from .trace.recording import Recording


def generate(recording: Recording, name: str) -> Code:
    """Optimise the recorded graph, and write it as a function."""
    # Constants are written with str(), which NumPy's legacy print mode cuts to 12 digits.
    with np.errstate(all="ignore"), np.printoptions(legacy=False):
        program = to_program(recording)
        if recording.on_device:  # what is fast in NumPy says nothing about a GPU
            program = rewritten(program, SIMPLIFY, with_users=False)
        else:
            program = _for_numpy(program, assume_finite=not recording.trace.checked)
        return write(program, name, recording)


def _for_numpy(program: Program, assume_finite: bool) -> Program:
    program = rewritten(program, SIMPLIFY, AS_UFUNCS, with_users=False)
    on_arrays = sum(step.size for step in program.steps if step.shape and step.inputs)
    if on_arrays > len(program.steps) // 10:  # or these passes cost more than they can ever save
        if assume_finite:
            program = rewritten(with_cheaper_tests(program), SIMPLIFY, ALGEBRA)
        program = tuned(program, assume_finite)
    return vectorized(program) or in_blocks(program)
