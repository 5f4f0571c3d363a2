"""`native=True`: parts of a program become kernels, which Numba compiles to machine code.

`support` marks the steps that gain, and `fusion` gathers them into kernels. For one kernel,
`statements` says what each step does to single entries, with the help of `indices`; `schedule`
fuses those into loops; and `kernel` writes them out. `fallback` lets NumPy give the warnings.
"""

from .fallback import with_fallback, with_tests
from .fusion import fused
from .support import mark

__all__ = ["fused", "mark", "with_fallback", "with_tests"]
