"""How an op is written, with its operands and its keywords.

The table and the page write `w × x` and `sum(z, axis=0)`. The picture writes a short form of the
same on the gate, such as `×`, `+1` or `1/x`, since the wires already show the operands.
"""

from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from ...core import Node
from ...ops.indexing import index_text
from .numerals import number, one_line
from .scene import Gate, Scene

MAX_OPERANDS = 6  # a call lists only so many
MAX_SETTINGS = 40  # characters of the keywords on a gate
MAX_LISTED = 1000  # a keyword with more entries is written as three dots

INFIX = {
    "add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^", "matmul": "@",
    "remainder": "%", "floor_divide": "//", "less": "<", "less_equal": "≤", "greater": ">",
    "greater_equal": "≥", "equal": "==", "not_equal": "≠", "bitwise_and": "&", "bitwise_or": "|",
}  # fmt: skip
# What a gate in the picture says, if all its operands are wires. {} is a letter for the first.
ON_A_GATE = {
    **INFIX, "negative": "×-1", "reciprocal": "1/{}", "square": "{}²", "sqrt": "√", "abs": "|{}|",
}  # fmt: skip
SHORT_NAMES = {"maximum": "max", "minimum": "min"}
RAISED = {
    "1": "", "2": "²", "3": "³", "x": "ˣ", "y": "ʸ", "z": "ᶻ", "u": "ᵘ", "v": "ᵛ", "a": "ᵃ",
    "b": "ᵇ", "c": "ᶜ", "d": "ᵈ",
}  # fmt: skip
# Keywords that a gate does not show, since the shapes of its wires or its index tell the same.
IMPLIED = ("key", "keys", "shape", "keepdims", "classes", "rows")


def enclosed(text: str) -> str:
    """Put brackets around a negative number, so that it can follow a sign: 1 + (-2)."""
    return f"({text})" if text.startswith("-") else text


def keywords_of(params: Mapping[str, Any]) -> str:
    """An op's keywords as they stand in a call, such as `axis=0, keepdims=True`."""
    words = []
    for key, value in params.items():
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist() if value.size <= MAX_LISTED else ...
        match key, value:
            case ("edges", _) | ("keepdims", False):  # the first is internal, the second a default
                continue
            case "axis", [axis]:
                text = f"{axis}"
            case _, EllipsisType():
                text = "..."
            case _, np.dtype():
                text = f"{value}"
            case _:
                text = f"{value!r}"
        words.append(f"{key}={text}")
    return ", ".join(words)


def settings(gate: Gate) -> str:
    """Those keywords of a gate that a reader cannot tell from its wires, such as an axis."""
    node = gate.node
    given = {"axis": gate.box.axis} if gate.box else node.params
    params = {key: value for key, value in given.items() if key not in IMPLIED}
    match params:
        case {"subscripts": subscripts} if gate.op == "einsum":
            return one_line(subscripts, MAX_SETTINGS)
        case {"axes": (1, 0)}:  # the usual transpose
            del params["axes"]
        case {"axis": axis} if isinstance(axis, Node) or _is_every_axis(axis, gate):
            del params["axis"]
    return one_line(keywords_of(params), MAX_SETTINGS)


def _is_every_axis(axis: Any, gate: Gate) -> bool:
    """Whether a gate's axis leaves no choice: it stands for all the axes that its wires have."""
    count = len(axis) if isinstance(axis, tuple) else 1
    return axis is None or count == max(wire.ndim for wire in [*gate.inputs, gate.node])


def formula(gate: Gate, operands: Sequence[str]) -> str:
    """A gate applied to some operands, as the table and the page write it: `w × x`, `exp(z)`."""
    match gate.op, operands:
        case "power", [base, exponent]:
            return f"{enclosed(base)} ^ {enclosed(exponent)}"
        case op, [left, right] if op in INFIX:
            return f"{left} {INFIX[op]} {enclosed(right)}"
        case "negative", [x]:
            return f"-{enclosed(x)}"
        case "getitem", [x, *arrays]:
            return f"{x}[{index_text(gate.node.params['key'], arrays)}]"
    if len(operands) > MAX_OPERANDS:
        operands = [*operands[:MAX_OPERANDS], "…"]
    arguments = ", ".join(filter(None, [*operands, settings(gate)]))
    if gate.box and len(operands) > 1:  # its wires may not be in the order of the call's arguments
        return f"{gate.name} of {arguments}"
    return f"{gate.name}({arguments})"


def free_letters(scene: Scene) -> list[str]:
    """Two letters for the operands on a gate. They are x and y, unless a wire has such a name."""
    taken = set(scene.names.values())
    letters = "uvabcd" if "x" in taken else "xyzuv"
    return [*(letter for letter in letters if letter not in taken), "□", "○"][:2]


def short_formula(scene: Scene, gate: Gate, letters: list[str]) -> str:
    """What the picture writes on a primitive's gate. It calls the wires by `letters`."""
    op, name = gate.op, SHORT_NAMES.get(gate.op, gate.name)
    if op == "getitem":
        return formula(gate, ["", *"ijklmn".ljust(len(gate.inputs), "n")])
    if op != "power" and all(x in scene.gates for x in gate.inputs):
        return ON_A_GATE[op].format(*letters) if op in ON_A_GATE else name
    unused = iter(letters)
    operands = [
        next(unused) if x in scene.gates else number(x.raw, scene.digits) for x in gate.inputs
    ]
    if op in INFIX:
        return _short_infix(op, operands, letters[0])
    return f"{name}({', '.join(operands)})"


def _short_infix(op: str, operands: list[str], letter: str) -> str:
    """An operator with no spaces. A wire on its left is left out, so x + 1 becomes +1."""
    left, right = operands
    if op == "power":
        return enclosed(left) + RAISED.get(right, f"^{right}")
    if op in ("add", "multiply") and right == letter:
        left, right = right, left
    if op in ("add", "subtract"):
        right = enclosed(right)
    sign = INFIX[op]
    if left == letter:
        return f"{sign}{right}"
    if op == "divide":
        sign = "/"
    return f"{left}{sign}{right}"
