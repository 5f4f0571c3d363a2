"""One step of the chain rule, as a sweep reports it."""

from dataclasses import dataclass

from .arrays import AnyNode, Array, read_only


@dataclass(frozen=True, eq=False, slots=True)
class Edge:
    """What `node` adds to the gradient of its input number `index`."""

    node: AnyNode
    index: int
    part: Array  # as the rule gave it, which may be deferred

    @property
    def contribution(self) -> Array:
        """The part as an array of the input's shape."""
        return read_only(self.part)
