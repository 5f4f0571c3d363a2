"""SciPy's functions for nodes, under SciPy's names and with its signatures.

Like SciPy's own ufuncs, each gives a node if it is given one, and plain numbers otherwise.
`ufuncs` holds the primitives, `special`, `linalg` and `stats` compose from them, and `plain` takes
the results out of their nodes.

>>> from minigraph.scipy import stats
>>> print(mg.grad(stats.norm.logpdf)(2.0))
-2.0
"""

from . import linalg, special, stats

__all__ = ["linalg", "special", "stats"]
