"""`einsum`: every form is brought to a plain one, whose gradient is another einsum."""

import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Array, Kind, Node
from . import kernels
from .elementwise import as_arrays, copy, typed
from .rearranging import diagonal
from .registry import built_in
from .shapes import squeeze

LETTERS = string.ascii_uppercase + string.ascii_lowercase  # in the order of NumPy's numbering


def _rule(i: int, g: Array, out: Array, *xs: Array, subscripts: str) -> Array:
    """Swap the roles of operand i and the output."""
    left, result = subscripts.split("->")
    terms = left.split(",")
    own, terms[i] = terms[i], result
    shared = "".join(letter for letter in own if letter in "".join(terms))
    part = _einsum.within_rule(*xs[:i], g, *xs[i + 1 :], subscripts=f"{','.join(terms)}->{shared}")
    if shared == own:
        return part
    # A letter that only this operand has was simply summed, so its gradient repeats.
    spaced = [n if letter in shared else 1 for letter, n in zip(own, xs[i].shape, strict=True)]
    return np.broadcast_to(part.reshape(spaced), xs[i].shape)


_einsum = built_in(Kind.PRODUCT, "einsum", kernels.einsum, _rule, variadic=True)


def einsum(
    *operands: Any, optimize: Any = None, dtype: Any = None, order: str = "K", casting: Any = "safe"
) -> Node:
    """A sum of products in Einstein's notation, in either of NumPy's two calling forms.

    `optimize` is not needed: large products are always planned.

    Args:
        *operands: The subscripts and then the operands, or each operand followed by a list of its
            axes.
        optimize: Allowed, and never needed.
        dtype: The type of the result; by default as in NumPy.
        order: The result's order in memory.
        casting: Which conversions `dtype` may make.

    Returns:
        A node with the axes that the subscripts name.

    Example:
        >>> print(mg.einsum("ii", mg.variable([[1, 2], [3, 4]])).value)
        5.0
    """
    arrays: Sequence[Any]
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0].replace(" ", ""), operands[1:]
    else:
        subscripts, arrays = _from_lists(operands)
    nodes = [typed(node, dtype, casting) for node in as_arrays(*arrays)]
    np.einsum(subscripts, *(np.zeros((0,) * x.ndim) for x in nodes))  # NumPy checks the subscripts
    terms, result = _spelled_out(subscripts, nodes)
    axes = zip("".join(terms), (size for node in nodes for size in node.shape), strict=True)
    long = {letter for letter, size in axes if size != 1}  # an axis of length 1 stretches to these
    plain = [_plain(term, node, long) for term, node in zip(terms, nodes, strict=True)]
    left = ",".join(term for term, _ in plain)
    if sorted(left) == sorted(result):  # only a new order of axes, which is a view in NumPy
        return plain[0][1].transpose([left.index(letter) for letter in result])
    product = _einsum(*(node for _, node in plain), subscripts=f"{left}->{result}")
    return product if order == "K" else copy(product, order=order)


def _from_lists(operands: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Read the form einsum(a, [0, 1], b, [1], [0])."""

    def term(axes: Sequence[Any]) -> str:
        return "".join("..." if axis is ... else LETTERS[axis] for axis in axes)

    left = ",".join(map(term, operands[1::2]))
    if len(operands) % 2:
        return f"{left}->{term(operands[-1])}", operands[:-1:2]
    return left, operands[::2]


def _spelled_out(subscripts: str, nodes: Sequence[Node]) -> tuple[list[str], str]:
    """Give every axis a letter, those under an ellipsis too, and name the output's."""
    left, arrow, result = subscripts.partition("->")
    terms = left.split(",")
    spare = "".join(letter for letter in LETTERS if letter not in subscripts)
    widest = 0
    for i, node in enumerate(nodes):
        hidden = max(node.ndim - len(terms[i].replace("...", "")), 0)
        terms[i] = terms[i].replace("...", spare[:hidden][::-1], 1)  # aligned at the right
        widest = max(widest, hidden)
    if not arrow:
        once = (letter for letter, n in Counter(left).items() if n == 1 and letter in LETTERS)
        result = "..." + "".join(sorted(once))
    return terms, result.replace("...", spare[:widest][::-1], 1)


def _plain(term: str, node: Node, long: set[str]) -> tuple[str, Node]:
    """Take an operand's diagonals and drop its stretched axes: the rule then needs neither."""
    for letter in dict.fromkeys(term):
        while term.count(letter) > 1:
            i, j = term.index(letter), term.rindex(letter)
            if node.shape[i] != node.shape[j]:
                raise ValueError(f"the axes {letter!r} of shape {node.shape} differ in length")
            node = diagonal(node, 0, i, j)
            term = term[:i] + term[i + 1 : j] + term[j + 1 :] + letter
        if node.shape[term.index(letter)] == 1 and letter in long:
            node, term = squeeze(node, term.index(letter)), term.replace(letter, "")
    return term, node
