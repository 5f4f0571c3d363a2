"""The passes, which turn a recorded graph into a faster program.

`program` defines a program as a list of steps, and `lowering` makes one from a graph. Each other
module is a pass, which takes a program and gives a new one:

- `simplify`, `algebra` and `tuning` are tables of rewrites. A rewrite replaces one step.
- `blocks` runs large arrays in pieces that fit into the processor's cache.
- `vectorize` runs many operations on single numbers as one operation on an array.
"""

from .algebra import ALGEBRA, without_unused_loss
from .blocks import BlockLength, in_blocks, stored_by_columns
from .lowering import to_program
from .program import (
    EFFECTS,
    LARGE,
    UPDATES,
    Builder,
    Program,
    Step,
    finite_test,
    has_arrays,
    is_fresh,
    rewritten,
    without_dead_code,
)
from .simplify import SIMPLIFY
from .tuning import TUNING_IN_LOOPS, tuned
from .vectorize import vectorized

__all__ = [
    "ALGEBRA",
    "EFFECTS",
    "LARGE",
    "SIMPLIFY",
    "TUNING_IN_LOOPS",
    "UPDATES",
    "BlockLength",
    "Builder",
    "Program",
    "Step",
    "finite_test",
    "has_arrays",
    "in_blocks",
    "is_fresh",
    "rewritten",
    "stored_by_columns",
    "to_program",
    "tuned",
    "vectorized",
    "without_dead_code",
    "without_unused_loss",
]
