"""pandas arguments. The trace showed that they meant what arrays do, on that call's labels."""

from typing import Any

import numpy as np

from ...captured import Captured
from ...core import Kind, Node
from ...core.foreign import is_pandas, labels_of


class Labels:
    """What a later call must share with the traced one, for that to hold still."""

    def __init__(self, others: list[Any], order: list[Node], captured: Captured) -> None:
        axes = _axes(others)
        # Looking a label up, or aligning with other data, depends on the labels themselves.
        indexed = (node.inputs[0] for node in order if node.op and node.op.kind is Kind.INDEX)
        has_other_data = "pandas" in captured.names or any(map(is_pandas, captured.arrays))
        needs_same = has_other_data or any(labels_of(node) is not None for node in indexed)
        self._axes, self._agreement = axes if needs_same else [], _agreement(axes)

    def fit(self, others: list[Any]) -> bool:
        """Whether the same axes agree with one another, and no entry is one that pandas skips."""
        axes = _axes(others)
        is_same = all(old.equals(new) for old, new in zip(self._axes, axes, strict=False))
        has_nan = any(np.isnan(np.asarray(x)).any() for x in others if is_pandas(x))
        return is_same and not has_nan and _agreement(axes) == self._agreement


def _axes(others: list[Any]) -> list[Any]:
    return [axis for x in others if is_pandas(x) for axis in x.axes]


def _agreement(axes: list[Any]) -> list[bool]:
    return [axis.equals(earlier) for i, axis in enumerate(axes) for earlier in axes[:i]]
