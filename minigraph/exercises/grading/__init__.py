"""What a grader is written with: `check_gradient`, `check_values`, `Case`, `Mistake`, `Wrong`.

`grade` gets each of the student's functions as an answer. For a check of your own:

- `answer(case)` calls it, and still refuses autodiff and changed arguments.
- `answer.run(shown, action)` calls `action()`, which uses the student's code in another way, such
  as the methods of the class `answer.function`. What it raises is their failure, and the code in
  `shown` comes with the message. See `26_scalar_engine`.
- `answer.forbidden = ["logsumexp"]` refuses minigraph's and SciPy's functions of these names.

Inside, `answer` calls a student's function while `shortcuts` watches, and `checks` compares what
it gives. `feedback` and `errors` put a wrong result or an exception into words.
"""

from .answer import Case, Wrong
from .checks import Mistake, check_gradient, check_values, shaped

__all__ = ["Case", "Mistake", "Wrong", "check_gradient", "check_values", "shaped"]
