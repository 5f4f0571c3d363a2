"""The engine. Read node, primitive and sweeps, in that order; the rest supports them."""

from .arrays import Array
from .errors import GraphError, NonFiniteWarning
from .node import Node, constant, variable
from .primitive import Primitive, as_node, as_nodes, primitive
from .tracing import composite

__all__ = [
    "Array",
    "GraphError",
    "Node",
    "NonFiniteWarning",
    "Primitive",
    "as_node",
    "as_nodes",
    "composite",
    "constant",
    "primitive",
    "variable",
]
