"""The compiler: a function of arrays becomes NumPy source, or machine code through Numba.

`trace/` runs the function once, and knows when that record may be reused. `passes/` turns its graph
into a list of steps and improves them, and `emit/` writes those out. `pipeline` puts the passes in
order, and `function` is `mg.compile`, which ties it all together.
"""

from .function import Compiled, compile

__all__ = ["Compiled", "compile"]
