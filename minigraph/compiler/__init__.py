"""Graph -> NumPy source.

`recording` runs the function once, and `steps` makes a `program` of its graph. `passes` lists the
rewrites, and `source` and `spelling` write the result out. `function` calls it, for as long as the
arguments' `signature` and a `snapshot` of the state that the function reads stay the same.
"""

from .function import Compiled, compile

__all__ = ["Compiled", "compile"]
