"""The careful sweep, and where an inf or a NaN came from.

`careful` sweeps again with a mask of the entries in use, which it gets from `dependence` and
`constants`. `diagnosis` follows what is still not finite to its origin, and `remedies` adds advice.
"""

from ..core.checks import checked_sweep
from .careful import CarefulSweep
from .diagnosis import Diagnosis, diagnose, recover

__all__ = ["CarefulSweep", "Diagnosis", "checked_sweep", "diagnose", "recover"]
