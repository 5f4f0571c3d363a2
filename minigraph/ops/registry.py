"""The table of the library's own primitives."""

import functools
from collections.abc import Callable

from ..core import Array, Kind, Primitive
from ..core.engine import Rule
from ..core.primitives import Variadic

BUILT_IN: dict[str, Primitive] = {}
"""A user's primitive may have the same name as one of these, but is not in here."""


def built_in(
    kind: Kind,
    name: str,
    forward: Callable[..., Array],
    *rules: Rule | None,
    variadic: bool = False,
) -> Primitive:
    """As `mg.primitive`, for an op of a known kind. An index's arrays get no gradient."""
    only_first = kind is Kind.INDEX or name == "scatter_add"
    op = Primitive(name, forward, Variadic(rules[0], only_first) if variadic else rules, kind)
    BUILT_IN[name] = op
    return op


elementwise = functools.partial(built_in, Kind.ELEMENTWISE)
