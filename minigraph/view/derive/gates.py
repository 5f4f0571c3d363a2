"""A derivation that has a line for each wire of a scene."""

from ...core import Node, graph
from ..algebra.terms import Term, symbol
from .backward import BackwardPass
from .forward import Definition, ForwardPass
from .reading import read
from .wires import LetteredScene


class GateByGate:
    """The lines of a derivation in which each gate is a step, such as u3 = 1 + u2 and f = 1/u3.

    Attributes:
        rows: The forward lines.
        lines: The backward line of each node of the derivation that has one.
        seed: The gradient of the output.
    """

    def __init__(self, scene: LetteredScene, forward: ForwardPass) -> None:
        equations = forward.equations
        self._equations = equations
        self._symbols = dict(equations.symbols)
        for wire, node in scene.derived.items():
            self._symbols[node] = symbol(scene.names[wire], node.shape)
        self.rows: list[Definition] = []
        gates = graph.rewrite(equations.order, self._term)
        backward = BackwardPass(equations, forward.wanted, self._symbols)
        self.lines, self.seed = backward.gate_by_gate(gates), backward.seed

    def _term(self, node: Node, args: list[Term]) -> Term:
        """Read a node, and give it a line if it has a symbol. Return the way to refer to it."""
        if node.op and node in self._equations.on_path:
            meaning = read(node, args)
            term = self._symbols.get(node, meaning)
        else:  # a leaf or some data is written as in the equations, so that 1 - y stays 1 - y
            term = self._equations.terms[node]
            meaning = self._equations.lines.get(node, term)
        if node.op and node in self._symbols:
            self.rows.append((self._symbols[node], meaning))
        return term
