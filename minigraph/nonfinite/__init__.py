"""The careful sweep, and where an inf or a NaN came from."""

from ..core.guards import checked_sweep
from .careful import CarefulSweep, careful_sweep
from .diagnosis import Diagnosis, diagnose, recover

__all__ = ["CarefulSweep", "Diagnosis", "careful_sweep", "checked_sweep", "diagnose", "recover"]
