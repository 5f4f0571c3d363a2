"""The state that a function can read besides its arguments, found without running it.

`bytecode` lists what a piece of code reads, and `walk` follows that from object to object.
"""

from .places import IMMUTABLE, Place, items_of
from .walk import Captured

__all__ = ["IMMUTABLE", "Captured", "Place", "items_of"]
