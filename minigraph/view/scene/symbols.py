"""How the views write an op: its sign, and the keywords that go with it."""

from .numerals import one_line
from .scene import Gate

INFIX = {
    "add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^", "matmul": "@",
    "remainder": "%", "floor_divide": "//", "less": "<", "less_equal": "≤", "greater": ">",
    "greater_equal": "≥", "equal": "==", "not_equal": "≠", "bitwise_and": "&", "bitwise_or": "|",
}  # fmt: skip


def enclosed(term: str) -> str:
    """A negative term in brackets, so that it can follow a sign."""
    return f"({term})" if term.startswith("-") else term


def settings(gate: Gate) -> str:
    """The keywords of a primitive that its wires do not give away, such as an axis."""
    node, words = gate.outputs[0], []
    for key, value in () if gate.box else node.params.items():
        if key == "axis" and isinstance(value, tuple):
            if len(value) < node.inputs[0].ndim:
                words.append(f"axis={value[0] if len(value) == 1 else value}")
        elif key not in ("key", "keys", "shape", "edges", "keepdims", "axes", "classes", "rows"):
            words.append(str(value) if key == "subscripts" else f"{key}={value}")
    return one_line(", ".join(words), limit=40)
