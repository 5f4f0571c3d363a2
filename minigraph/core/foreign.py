"""pandas objects and `np.matrix`, whose operators and methods may differ from NumPy's.

A node that would be such an object on plain data remembers its labels. Each operator, method
or NumPy call on it is then tried both ways, and refused if the two disagree. So `y - X @ w`
works, and `.var()`, a skipped NaN or rows aligned by label cannot change meaning in silence.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .arrays import AnyNode, Array, NodeBase, is_sparse, to_host
from .notes import notes_on


def labels_of(value: Any) -> Any:
    """The pandas object or `np.matrix` that a value is, or that a node would be; else None."""
    if isinstance(value, NodeBase):
        node: AnyNode = value
        return node.notes and node.notes.labels
    return value if isinstance(value, np.matrix) or hasattr(type(value), "iloc") else None


def labelled_like(node: AnyNode, value: Any) -> AnyNode:
    """Give a node the labels that `value` has, if any, and return it."""
    if (labels := labels_of(value)) is not None:
        notes_on(node).labels = labels
    return node


def applied(
    op: Callable[..., Any], plain: Callable[..., Any], name: str, args: Sequence[Any], keywords: Any
) -> Any:
    """Call `op`, and refuse if `plain`, the call as it was written, means something else."""
    result = op(*args, **keywords)
    for arg in args:
        if (labels := labels_of(arg)) is not None:
            break
    else:
        return result
    if not isinstance(result, NodeBase):
        return result
    arrays = [_nearby(arg, seed) for seed, arg in enumerate(args)]
    try:
        with np.errstate(all="ignore"):
            theirs = plain(*map(_with_labels, arrays, args), **keywords)
            expected = np.asarray(theirs, float)
    except Exception:  # the call has no other meaning than ours
        return result
    if not _agree(op(*arrays, **keywords).raw, expected):
        raise TypeError(
            f"{name} means something else on a {type(labels).__name__} than on an array (as with "
            "ddof, the default axis, skipping NaN, aligning by label, or a matrix's *), and a "
            "node follows NumPy: convert the data with np.asarray first, and say what you mean"
        )
    return labelled_like(result, theirs)


def _nearby(arg: Any, seed: int) -> Any:
    """A node's value, moved a little: at weights of all zeros, any two meanings would agree."""
    if not isinstance(arg, NodeBase):
        return arg
    node: AnyNode = arg
    if is_sparse(node.raw):
        return node.raw
    value = to_host(node.raw)
    if value.dtype.kind != "f":
        return value[()]
    shift = np.random.default_rng(seed).uniform(0.01, 0.1, value.shape)
    return (value * (1 + shift) + shift).astype(value.dtype)[()]


def _with_labels(array: Array, arg: Any) -> Any:
    if array is arg or (labels := labels_of(arg)) is None:
        return array
    if isinstance(labels, np.matrix):
        return array.view(np.matrix)
    return type(labels)(array, *labels.axes)


def _agree(ours: Array, theirs: Array) -> bool:
    ours = to_host(ours)
    tolerance = np.finfo(ours.dtype if ours.dtype.kind == "f" else float).eps ** (2 / 3)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return ours.shape == theirs.shape and np.allclose(
        ours, theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True
    )
