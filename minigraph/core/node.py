"""A leaf that version 0.1.0 pickled names one of these functions, in this module."""

from .engine import constant, variable

__all__ = ["constant", "variable"]
