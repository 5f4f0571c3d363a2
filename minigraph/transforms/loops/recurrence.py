"""A loop as the graph of one step, and what in that graph depends on what."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from ...core import Array, Node, in_order
from ...core.graph import downstream
from ...core.tracing import leads_to
from ...ops.elementwise import argument, is_differentiated
from ..replay import Scalar

BATCH = 1 << 21  # entries that one value may always have over all the steps
SMALL = 16  # entries that it may always have in one step


@dataclass(frozen=True)
class Recurrence:
    """The graph of one step starts at stand-ins: one for each carry, and one for each sequence.

    Any other node that it reads is the same in every step, and is called an invariant.
    """

    init: dict[Node, Node]  # each carry's stand-in, and its value before the first step
    update: dict[Node, Node]  # the same stand-ins, and their values after this step
    xs: dict[Node, Node]  # each sequence's stand-in, and the sequence
    ys: list[Node]  # what each step gives, to be stacked
    length: int
    reverse: bool

    def outputs(self) -> list[Node]:
        """The new carries, and then the ys."""
        return [*self.update.values(), *self.ys]

    def started(self) -> int:
        """When the first stand-in was born. No step is older."""
        return min((x.born for x in (*self.init, *self.xs)), default=0)

    def steps(self) -> list[Node]:
        """The nodes that are computed anew in each step, in order."""
        return downstream(in_order(self.outputs(), self.started()), [*self.init, *self.xs])

    def behind(self, ends: Iterable[Node], through: Collection[Node]) -> list[Node]:
        """The ends and what they are computed from, in this step or an earlier one.

        The search goes on only from the nodes in `through`.
        """
        found = dict.fromkeys(ends)
        for node in (queue := list(found)):  # the list grows as we go
            sources = [self.update[node]] if node in self.update else node.inputs
            found |= (new := {x: None for x in sources if node in through and x not in found})
            queue += new
        return queue

    def pruned(self, finals: list[Node], ys: list[Node]) -> "Recurrence":
        """The loop for other ys, without the stand-ins that neither they nor `finals` need."""
        needed = set(self.behind([*finals, *ys], {*self.steps(), *self.init}))
        parts = (self.init, self.update, self.xs)
        init, update, xs = ({x: part[x] for x in part if x in needed} for part in parts)
        return Recurrence(init, update, xs, [*dict.fromkeys(ys)], self.length, self.reverse)

    def split(self) -> tuple[list[Node], list[Node], list[Node]]:
        """The steps that can run before the loop, what the loop must stack, and the steps after it.

        Steps outside the loop run once, on a batch with an example for each step. That is far
        faster, but a value that is larger than the sequences stays inside to save memory.
        """
        steps = self.steps()
        varying = {*steps, *self.init, *self.xs}
        limit = max(BATCH // self.length, SMALL, *(x.size for x in (*self.xs, *self.ys)))
        large = {x for x in varying if x.size > limit}
        pinned = {x for x in steps if not large.isdisjoint((x, *x.inputs))}
        late = {*self.init, *pinned, *downstream(steps, [*self.init, *pinned])}
        inside = late.intersection(self.behind([*self.init, *pinned], late))
        # Masks and positions are computed again, since each type takes a loop of its own.
        kept = {x for x in inside if x.dtype.kind == "f" or x in pinned or x in self.init}
        read = self.behind(self.ys, late - kept)
        after = (late - kept).intersection(read)
        before = [x for x in steps if x not in late]
        return before, [x for x in read if x in kept], [x for x in steps if x in after]


def may_get_gradient(node: Node) -> bool:
    """Whether a node holds floats that depend on a variable, or on a transform's argument."""
    return node.dtype.kind == "f" and leads_to(node, is_differentiated, by_any_edge=True)


def stand_in(raw: Array, gets_gradient: bool = True) -> Node:
    """A node for one step's value. Unless it is marked, a careful sweep takes it for a constant."""
    leaf = (Node if raw.ndim else Scalar)(raw)
    leaf.is_constant = True  # so that it never turns into a plain array
    return argument(leaf) if gets_gradient and leaf.dtype.kind == "f" else leaf


def first_of(sequence: Node, reverse: bool) -> Node:
    """A stand-in with the entry of a sequence that the loop starts on, or zeros if it has none."""
    raw = sequence.raw
    entry = raw[-1 if reverse else 0, ...] if len(raw) else np.zeros_like(raw, shape=raw.shape[1:])
    return stand_in(entry[()], may_get_gradient(sequence))
