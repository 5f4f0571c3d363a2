"""What a grader is written with: `check_gradient`, `check_values`, `Case`, `Mistake`, `Wrong`.

`answer` calls a student's function while `shortcuts` watches, and `checks` compares what it gives.
`feedback` and `errors` put a wrong result or an exception into words.
"""

from .answer import Case, Wrong
from .checks import Mistake, check_gradient, check_values, shaped

__all__ = ["Case", "Mistake", "Wrong", "check_gradient", "check_values", "shaped"]
