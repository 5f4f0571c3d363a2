"""After a failed check: which line of a backward pass by hand, or which rule of a graph, is wrong.

`rules` checks each rule of a graph on its own. The rest find a line, and `search` leads them:

1. `instrument` rewrites the user's functions for one run, and `recorder` keeps the `values` that
   they compute. `claims` finds the gradients among them.
2. `references` rebuilds the forward pass as a graph, whose sweep gives every true gradient.
3. `matches` shows values to be right by those, and `repair` shows a value to be wrong.
4. `blame` chooses among the statements, and `line` gives the result.
"""

from .line import Line
from .rules import Fault, find_fault
from .search import find_line

__all__ = ["Fault", "Line", "find_fault", "find_line"]
