"""The engine. `engine.py` holds the chain rule, and the other files stand around it."""

from .arrays import Array
from .edge import Edge
from .engine import Gradients, Node, Primitive, Sweep, constant, in_order, tick, variable
from .errors import GraphError, NonFiniteWarning
from .kinds import Kind
from .primitives import as_node, as_nodes, primitive
from .tracing import composite

# fmt: off
__all__ = [
    "Array", "Edge", "Gradients", "GraphError", "Kind", "Node", "NonFiniteWarning", "Primitive",
    "Sweep", "as_node", "as_nodes", "composite", "constant", "in_order", "primitive", "tick",
    "variable",
]
# fmt: on
