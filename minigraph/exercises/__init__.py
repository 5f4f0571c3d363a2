"""The gradient-check course: exercises, and a grader that explains.

In a terminal, begin with `minigraph exercises init course`. In a notebook, `show` an exercise,
write its function, and `check` it:

>>> def multiply_backward(x, y, upstream):
...     return y * upstream, x * upstream
>>> mg.exercises.check("multiply_gate", multiply_backward).status
'pass'
"""

from .catalog import CourseError, Exercise
from .catalog import course as all_exercises  # `course` is also the folder of exercises
from .folder import handout
from .markup import prose
from .notebook import check, hint, names, show, solution
from .result import Result

__all__ = [
    "CourseError", "Exercise", "Result", "all_exercises", "check", "handout", "hint", "names",
    "prose", "show", "solution",
]  # fmt: skip
