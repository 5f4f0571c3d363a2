"""NumPy and SciPy functions that have no op still work on data, which needs no rule.

Eagerly, `special.i0(y)` in a loss is plain SciPy, since y is a plain array. In a trace y is a node.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import Array, Node, primitive
from ...core.containers import leaves, mapped, rebuild
from ...core.tracing import TRACES, leads_to

_LIVE = object()
_evaluated = primitive("evaluated", lambda x: 0.0, None)


def on_data(function: Callable[..., Any], name: str, args: Any, keywords: Any) -> Any:
    """The call as a step with no rule; None if a gradient would have to pass."""
    nodes = [leaf for leaf in leaves((args, keywords)) if isinstance(leaf, Node)]
    sources = {x for trace in TRACES.get() if not trace.is_replayed for x in trace.inputs}
    writes = "out" in keywords or name.endswith(".at")
    if writes or any(leads_to(x, lambda y: y.is_variable or y in sources) for x in nodes):
        return None
    # The plain arguments are copied, since f may go on to edit them.
    blank = mapped((args, keywords), lambda x, _: _LIVE if isinstance(x, Node) else copy.copy(x))

    def call(*values: Array) -> Any:
        supply = iter(values)
        filled = (next(supply) if x is _LIVE else x for x in leaves(blank))
        plain_args, plain_keywords = rebuild(blank, filled)
        return function(*plain_args, **plain_keywords)

    def part(k: int) -> Node:
        op = primitive(name, lambda *values: leaves(call(*values))[k], None, variadic=True)
        return op(*nodes)

    example = call(*(node.raw for node in nodes))
    parts = list(map(part, range(len(leaves(example)))))
    if not isinstance(getattr(function, "__self__", None), np.ufunc):
        # f may use a result's length alone, as of np.unique(y), so it must be checked regardless.
        for trace in TRACES.get():
            trace.watched += map(_evaluated, parts) if trace.compiling else ()
    return rebuild(example, parts)
