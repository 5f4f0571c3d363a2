"""pandas objects and `np.matrix`, whose operators and methods may differ from NumPy's.

A node that would be such an object on plain data remembers its labels. Each operator, method
or NumPy call on it is then tried both ways, and refused if the two disagree. So `y - X @ w`
works, and `.var()`, a skipped NaN or rows aligned by label cannot change meaning in silence.
"""

import sys
import traceback
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from .arrays import AnyNode, Array, NodeBase, agree, is_sparse, to_host
from .notes import notes_on

PLAIN = frozenset((float, int, np.ndarray, np.float64, slice, tuple))
"""The commonest types that never have labels."""

_ON_TRIAL: ContextVar[bool] = ContextVar("on_trial", default=False)
_PASS_CALLS_ON = ("minigraph.core.", "minigraph.compiler.")


def is_pandas(value: Any) -> bool:
    """Whether this is a Series or a DataFrame."""
    return hasattr(type(value), "iloc") and not isinstance(value, NodeBase)


def labels_of(value: Any) -> Any:
    """The pandas object or `np.matrix` that a value is, or that a node would be; else None."""
    if isinstance(value, NodeBase):
        node: AnyNode = value
        return node.notes and node.notes.labels
    return value if isinstance(value, np.matrix) or is_pandas(value) else None


def labelled_like(node: AnyNode, value: Any) -> AnyNode:
    """Give a node the labels that `value` has, if any, and return it."""
    if (labels := labels_of(value)) is not None:
        notes_on(node).labels = labels
    return node


def applied(
    op: Callable[..., Any], plain: Callable[..., Any], name: str, args: Sequence[Any], keywords: Any
) -> Any:
    """Call `op`, and refuse if `plain`, the call as it was written, means something else."""
    for arg in args:
        if type(arg) not in PLAIN and (labels := labels_of(arg)) is not None:
            break
    else:
        return op(*args, **keywords)
    if _is_the_librarys_own_call():
        return op(*args, **keywords)
    token = _ON_TRIAL.set(True)
    try:
        result = op(*args, **keywords)
    finally:
        _ON_TRIAL.reset(token)
    if not isinstance(result, NodeBase):
        return result
    arrays = [_nearby(arg, seed) for seed, arg in enumerate(args)]
    try:
        with np.errstate(all="ignore"):
            theirs = plain(*map(_with_labels, arrays, args), **keywords)
            expected = np.asarray(theirs, float)
    except Exception:  # the call has no other meaning than ours
        return result
    ours = to_host(op(*arrays, **keywords).raw)[()]
    # frame.sum() is one number here and a Series there, yet frame.sum().sum() agrees again.
    if not (_agree(ours, expected) or ours.ndim == 0 < expected.ndim):
        raise _refusal(name, labels)
    if labels_of(theirs) is not None:
        notes = notes_on(result)
        notes.labels, notes.apart = theirs, None if ours.shape == expected.shape else ours
    return result


def _is_the_librarys_own_call() -> bool:
    """The operators inside `mg.mse` or a rule mean what NumPy does, whatever they are given."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    caller: str = next((name for name in modules if not name.startswith(_PASS_CALLS_ON)), "")
    return caller.startswith("minigraph.")


def refuse_if_apart(node: AnyNode) -> None:
    """Raise if a node would have other entries on the plain data, and no trial will follow."""
    notes = node.notes
    if notes and notes.apart is not None and notes.labels.size != node.size and not _ON_TRIAL.get():
        raise _refusal("a reduction with no axis", notes.labels)


def _refusal(name: str, labels: Any) -> TypeError:
    kind = "np.matrix" if isinstance(labels, np.matrix) else "pandas data"
    return TypeError(
        f"{name} means something else on {kind} than on an array (as with ddof, the default axis, "
        "skipping NaN, aligning by label, or a matrix's *), and a node follows NumPy: convert "
        "the data with np.asarray first"
    )


def _nearby(arg: Any, seed: int) -> Any:
    """A node's value, moved a little: at weights of all zeros, any two meanings would agree."""
    if not isinstance(arg, NodeBase):
        return arg
    node: AnyNode = arg
    if node.notes and node.notes.apart is not None:
        return node.notes.apart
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
    if arg.notes.apart is not None:
        return labels
    if isinstance(labels, np.matrix):
        return array.view(np.matrix)
    return type(labels)(array, *labels.axes)


def _agree(ours: Array, theirs: Array) -> bool:
    tolerance = np.finfo(ours.dtype if ours.dtype.kind == "f" else float).eps ** (2 / 3)
    return ours.size == theirs.size and agree(ours.ravel(), theirs.ravel(), tolerance)
