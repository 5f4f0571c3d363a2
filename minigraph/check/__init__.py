"""The gradient checker, and the diagnosis of inf and NaN."""

from ..core.sweeps import Sweep
from .diagnosis import recover

Sweep.recover = recover
