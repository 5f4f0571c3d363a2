"""`mg.scan`: a loop whose body is traced once.

`scanning` traces the user's function on stand-ins, which gives a `recurrence`: the graph of one
step, and the arrays that it runs on. `primitive` makes one node of that, whose rule is the same
loop run backward. The node keeps its step as a `body`, which can be run, copied or written out.
"""

from .body import Body
from .primitive import Loop, has_users_op
from .scanning import scan

__all__ = ["Body", "Loop", "has_users_op", "scan"]
