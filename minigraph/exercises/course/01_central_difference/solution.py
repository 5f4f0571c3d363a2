"""Measure a slope: a solution.

Taylor's series shows why both sides beat one:

    f(x + h) = f + h f' + h**2 f''/2 + h**3 f'''/6 + ...
    f(x - h) = f - h f' + h**2 f''/2 - h**3 f'''/6 + ...

Subtracting removes the f'' term. What is left, over 2 h, is f' + h**2 f'''/6.
"""


def slope(f, x, h):
    """The central difference of the function f at the number x, with step h."""
    rise = f(x + h) - f(x - h)
    return rise / (2 * h)
