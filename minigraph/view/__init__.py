"""One description of a graph, shown as a picture, as a page and as text.

`scene` decides what is shown, `steps` works out the chain rule on it, and `notation` and
`numerals` put both in writing. `diagram`, `page` and `table` are the three views.
`formulas` has the mathematics: the rules in writing, and the whole derivation.
"""

from .derive.derivation import derive
from .picture.picture import Picture, draw
from .steps.table import explain

__all__ = ["Picture", "derive", "draw", "explain"]
