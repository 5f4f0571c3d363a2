"""How many digits a step needs, for a reader with a calculator to get what it says.

Three are not always enough: 3.01 − 3 is not 0.0135. So an operand is written down to the decimal
place at which a change in it would show in the last digit of the result.
"""

import math

from ...core import Array

MAX_DIGITS = 12


def digits_for(value: Array, scale: Array, digits: int) -> int:
    """The digits that take `value` to the last decimal place of `scale`, if that has `digits`."""
    sizes = abs(float(value)), abs(float(scale))
    if not all(0 < size < math.inf for size in sizes):
        return digits
    own, other = (math.floor(math.log10(size)) for size in sizes)
    return digits + max(own - other, 0)
