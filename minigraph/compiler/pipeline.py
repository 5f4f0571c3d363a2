"""From a recording to its code: the passes, in their order."""

import importlib.util

import numpy as np

from . import passes
from .emit import Code, write
from .passes import ALGEBRA, SIMPLIFY, Program, rewritten
from .trace.recording import Recording


def require_numba() -> None:
    """Raise an ImportError that gives the install command, unless Numba is there."""
    if importlib.util.find_spec("numba") is None:
        raise ImportError("mg.compile(f, native=True) needs Numba: pip install numba")


def generate(recording: Recording, name: str, native: bool = False) -> Code:
    """Optimise the recorded graph, and write it as a function."""
    # Constants are written with str(), which NumPy's legacy print mode cuts to 12 digits.
    with np.errstate(all="ignore"), np.printoptions(legacy=False):
        program = passes.to_program(recording)
        if recording.on_device:  # what is fast in NumPy says nothing about a GPU
            program = rewritten(program, SIMPLIFY, with_users=False)
        else:
            program = _for_numpy(program, assume_finite=not recording.trace.careful)
        return write(program, name, recording)


def _for_numpy(program: Program, assume_finite: bool) -> Program:
    program = rewritten(program, SIMPLIFY, with_users=False)
    on_arrays = sum(step.size for step in program.steps if step.shape and step.inputs)
    if on_arrays > len(program.steps) // 10:  # or these passes cost more than they can ever save
        if assume_finite:
            program = rewritten(passes.without_unused_loss(program), SIMPLIFY, ALGEBRA)
        program = passes.tuned(program, assume_finite)
    return passes.vectorized(program) or passes.in_blocks(program)
