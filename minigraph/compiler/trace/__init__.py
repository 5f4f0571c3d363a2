"""Trace a function, and decide whether the trace may be reused.

`signature` sorts a call's arguments into live values and static ones. `proof` follows all else
that the function can reach, with `bytecode` to read its code and `pure` to list what is known to
be good, and leaves `guards` that tell when any of it has changed. `recording` then runs the
function on nodes, with `numbers` for Python's floats and lists. `variables` lets a result carry a
variable's gradient.
"""

from .recording import Recording

__all__ = ["Recording"]
