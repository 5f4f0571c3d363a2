"""Write a derivation as the body of a backward pass in NumPy."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import ClassVar

import numpy as np

from ..core import Array, Node
from .algebra.terms import Rational, Term
from .algebra.writing import Binds, TableWriter
from .derive.backward import BackwardPass
from .derive.forward import ForwardPass
from .derive.names import users_name

# NumPy lacks these functions, so the code comes with those that it calls.
HELPERS = {
    "relu": "def relu(z):\n    return np.maximum(z, 0)",
    "sigmoid": "def sigmoid(z):\n    return 1 / (1 + np.exp(-z))",
    "softmax": "def softmax(z, axis=-1):\n"
    "    e = np.exp(z - z.max(axis, keepdims=True))\n"
    "    return e / e.sum(axis, keepdims=True)",
    "one_hot": "def one_hot(labels, classes):\n    return np.eye(classes)[labels]",
    "scatter_add": "def scatter_add(values, index, shape):\n"
    "    total = np.zeros(shape)\n"
    "    np.add.at(total, index, values)\n"
    "    return total",
}
FUNCTIONS = {name: name for name in HELPERS} | {"tr": "np.trace", "det": "np.linalg.det"}
CONSTANTS = {"π": "np.pi", "∞": "np.inf", "NaN": "np.nan"}
TAKE_LENGTHS = ("ones", "zeros", "reshape", "scatter_add", "one_hot", "arange")


def backward_in_numpy(result: Node, wanted: Sequence[str]) -> tuple[str, str]:
    """Statements that return the gradients of some named leaves, and the helpers that they call.

    They read each named leaf by its name, and a layer's upstream gradient as `upstream`. An op that
    has no short formula gives code that does not run, so the caller must test it.
    """
    order = result.history()
    leaves = {node.name: node for node in order if node.name and not node.op}
    forward = ForwardPass(order, [leaves[name] for name in wanted])
    values = _assignments(forward, NumPyWriter(order, leaves))
    returned = f"return {', '.join(f'd{name}' for name in wanted)}"
    body = _needed_by(returned, values)
    if any(node.ndim > 2 for node in order):  # .T would reverse all the axes of a stack
        body = body.replace(".T", ".mT")
    return body, "".join(f"\n\n{text}\n" for name, text in HELPERS.items() if f"{name}(" in body)


def _assignments(forward: ForwardPass, write: "NumPyWriter") -> dict[str, str]:
    """The code for each name: the constants, then the forward lines, then the gradients."""
    equations, values = forward.equations, {}
    backward = BackwardPass(equations, forward.wanted, equations.symbols)
    lines = backward.in_short()
    forward.name_parts(chain(*forward.rows, *lines.values()))
    write.names = equations.names
    for term, value in forward.inputs.items():
        name = write(term)
        if name not in write.leaves:
            values[name] = write.value(value)
    for symbol, meaning in forward.with_definitions(forward.rows):
        values[write(symbol)] = write.meaning(symbol, meaning)
    for node, line in lines.items():
        name = "upstream"
        if line.name != backward.seed:
            name = f"d{write(equations.symbols[node])}"
            values[name] = write(min(line.step, line.closed, key=lambda form: form.size))
        write.names[line.name] = name
    return values


def _needed_by(last_line: str, values: dict[str, str]) -> str:
    """A last line, after the assignments that it depends on. The loss itself is seldom one."""
    code = last_line
    for name, text in reversed(values.items()):
        if name in re.findall(r"[\w\u0300-\u036f]+", code):
            code = f"{name} = {text}\n{code}"
    return code


class NumPyWriter(TableWriter):
    """Writes a term as an expression. It writes a length as `X.shape[0]`, to suit other shapes."""

    names: dict[Term, str]
    MINUS, TIMES, EACH, OVER = " - ", " * ", " * ", " / "
    FORMS: ClassVar[dict[str, str]] = {
        **TableWriter.FORMS, "≤": "<=", "≥": ">=", "≠": "!=",
        "root": "np.sqrt({})", "root of a number": "np.sqrt({})", "T": "{}.T", "abs": "np.abs({})",
        "inv": "np.linalg.inv({})", "T inv": "np.linalg.inv({}).T", "norm": "np.linalg.norm({})",
        "Σ": "np.sum", "mean": "np.mean",
    }  # fmt: skip

    def __init__(self, order: list[Node], leaves: dict[str, Node]) -> None:
        super().__init__({})
        self.leaves = leaves
        self.spellings = CONSTANTS | {users_name(node): node.name for node in order if node.name}
        self.lengths: dict[str, str] = {}
        for name, leaf in leaves.items():
            for axis, length in enumerate(leaf.shape):
                self.lengths.setdefault(str(length), f"{name}.shape[{axis}]")
        self.lengths["1"] = "1"

    def value(self, value: Array) -> str:
        """Write a count, or the entries of a constant."""
        if np.shape(value):
            return f"np.array({np.asarray(value).tolist()})"
        return self._with_lengths(str(value))

    def _with_lengths(self, text: str) -> str:
        return re.sub(r"\d+", lambda digits: self.lengths.get(digits[0], digits[0]), text)

    def name(self, name: str) -> str:
        """Write a name as the program spells it."""
        return self.spellings.get(name, name.replace("#", "_"))

    def word(self, text: str) -> str:
        """An index that is an argument needs `np.s_`."""
        return "np.s_" if text == "at" else text

    def number(self, value: Rational) -> str:
        """Write a number with all of its digits."""
        return repr(float(value)).removesuffix(".0")

    def power(self, base: str, exponent: Term) -> str:
        """Write x**2."""
        return f"{base}**{self(exponent, Binds.ATOM)}"

    def row(self, vector: Term) -> str:
        """Write a vector as a matrix with one row."""
        return f"{self(vector, Binds.ATOM)}[None, :]"

    def call(self, name: str, *args: Term, keywords: str | None = None) -> str:
        """Write a call of NumPy's function or of a helper."""
        listed = list(map(self, args))
        if keywords:
            listed.append(f"({keywords})" if name in ("ones", "zeros") else keywords)
        if name in TAKE_LENGTHS:
            listed[-1] = self._with_lengths(listed[-1])
        return f"{FUNCTIONS.get(name, f'np.{name}')}({', '.join(listed)})"
