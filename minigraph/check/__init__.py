"""The gradient checker, and the diagnosis of inf and NaN."""

from ..core.sweeps import Gradients, Sweep


def _recover(sweep: Sweep, seeds: Gradients, keep_all: bool) -> tuple[Gradients, object]:
    from .diagnosis import recover  # loaded at the first inf or NaN, not with the library

    return recover(sweep, seeds, keep_all)


Sweep.recover = _recover
