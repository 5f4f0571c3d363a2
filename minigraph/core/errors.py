"""The library's own error and warning."""


class GraphError(RuntimeError):
    """A graph was used in a way that would give a wrong gradient."""


class NonFiniteWarning(RuntimeWarning):
    """A result or a gradient holds inf or NaN. The message names the op where it arose."""
