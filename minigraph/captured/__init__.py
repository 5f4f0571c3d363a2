"""The state that a function can read besides its arguments, found without running it.

`bytecode` lists what a piece of code reads, and `walk` follows that from object to object.
"""

from .walk import Captured, Place

__all__ = ["Captured", "Place"]
