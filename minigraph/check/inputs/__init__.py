"""Each way to hand over a gradient becomes the same `Problem`.

`calls` picks the adapter. `graphs` serves minigraph's own graphs. `by_hand` serves code that
returns its gradients: `forms` and `libraries` say how to call it, `arguments` what to vary, and
`matching` which gradient is whose. `values` converts between the arrays of several libraries.
"""

from .calls import problem_of
from .libraries import float64_and_gradients

__all__ = ["float64_and_gradients", "problem_of"]
