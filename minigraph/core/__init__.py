"""The engine. `engine.py` holds the chain rule, and the other files stand around it."""

from .arrays import Array
from .edge import Edge
from .engine import Gradients, Node, Primitive, Sweep, in_order, tick
from .errors import GraphError, NonFiniteWarning
from .kinds import Kind
from .leaves import constant, variable
from .primitives import as_node, as_nodes, primitive
from .tracing import composite

# fmt: off
__all__ = [
    "Array", "Edge", "Gradients", "GraphError", "Kind", "Node", "NonFiniteWarning", "Primitive",
    "Sweep", "as_node", "as_nodes", "composite", "constant", "in_order", "primitive", "tick",
    "variable",
]
# fmt: on
