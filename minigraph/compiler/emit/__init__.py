"""From a program to Python source, and the function that it defines.

`source` lays out the lines, and `expressions` writes each step, but for a `scan`, which
`loops` writes. The code calls `runtime`, and `alerts` repeats what NumPy warned of while it ran.
`native/` turns parts of a program into kernels for Numba, which that code then calls.
"""

from . import alerts
from .runtime import NotFinite
from .source import Code, write

__all__ = ["Code", "NotFinite", "alerts", "write"]
