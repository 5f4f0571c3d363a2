"""Graph -> NumPy source.

`recording` runs the function once and gives a `program`. `simplify`, `tuning` and `vectorize`
rewrite it, `source` and `spelling` write it out, and `function` calls the result.
"""

from .function import Compiled, compile

__all__ = ["Compiled", "compile"]
