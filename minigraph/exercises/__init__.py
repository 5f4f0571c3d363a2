"""The gradient-check course: exercises, and a grader that explains.

In a terminal, begin with `minigraph exercises init course`. In a notebook, `show` an exercise,
write its function, and `check` it:

>>> def multiply_backward(x, y, upstream):
...     return y * upstream, x * upstream
>>> mg.exercises.check("multiply_gate", multiply_backward).status
'pass'
"""

from .catalog import CourseError
from .notebook import check, hint, names, show, solution
from .result import Result

__all__ = ["CourseError", "Result", "check", "hint", "names", "show", "solution"]
