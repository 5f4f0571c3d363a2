"""From a recorded graph to a faster program. Each pass takes a program and gives a new one.

`program` defines the steps, and merges common subexpressions. `lowering` makes a program of a
graph. `simplify`, `algebra` and `tuning` are tables of rewrites, each for one step at a time.
`blocks` then runs large arrays in pieces that fit the cache, and `vectorize` runs many single
numbers as one array. `loops` takes the rewrites into the body of a `scan`.
"""

from .algebra import ALGEBRA, without_unused_loss
from .blocks import CACHE, BlockLength, in_blocks, needs_blocks, stored_by_columns
from .loops import tuned_for_python
from .lowering import to_program
from .program import EFFECTS, LARGE, Program, Step, is_fresh, rewritten, without_dead_code
from .simplify import SIMPLIFY
from .tuning import tuned
from .vectorize import vectorized

__all__ = [
    "ALGEBRA",
    "CACHE",
    "EFFECTS",
    "LARGE",
    "SIMPLIFY",
    "BlockLength",
    "Program",
    "Step",
    "in_blocks",
    "is_fresh",
    "needs_blocks",
    "rewritten",
    "stored_by_columns",
    "to_program",
    "tuned",
    "tuned_for_python",
    "vectorized",
    "without_dead_code",
    "without_unused_loss",
]  # fmt: skip
