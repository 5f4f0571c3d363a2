"""What a check says.

`report` has the result, as facts and as text. `explain` fills it in, with its own sentences, the
slip that `patterns` recognises, and the curve that `plot` draws.
"""

from .explain import report_on, unusable
from .patterns import Pattern
from .report import Entry, Report

__all__ = ["Entry", "Pattern", "Report", "report_on", "unusable"]
