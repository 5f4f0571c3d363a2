"""The careful sweep, and where an inf or a NaN came from."""

from ..core.checks import checked_sweep
from .careful import CarefulSweep
from .diagnosis import Diagnosis, diagnose, recover

__all__ = ["CarefulSweep", "Diagnosis", "checked_sweep", "diagnose", "recover"]
