"""A second backward sweep, in which an entry that has no effect adds exactly zero.

The plain sweep sends 0 into the branch that `where` or an index passed over, and 0 × inf is
NaN. This one also carries, for each node, a mask of the entries that the output really uses.
It is several times slower, so it runs only after the plain sweep met an inf or a NaN.
"""

from collections.abc import Iterator

import numpy as np

from ..core import Array, Edge, Gradients, Kind, Node, Sweep
from ..core.arrays import read_only
from ..core.kinds import MOVES_ENTRIES
from .constants import ConstantEntries
from .dependence import Dependence


class CarefulSweep(Sweep):
    """The engine's sweep, with each node's step limited to the entries in use."""

    def run(
        self, seeds: Gradients, keep_all: bool = False, edges: list[Edge] | None = None
    ) -> Gradients:
        """As `Sweep.run`. An entry whose seed is 0 is not in use."""
        self._constants = ConstantEntries(list(seeds), self.sources, self.view)
        self._used = {node: seed != 0 for node, seed in seeds.items()}
        return super().run(seeds, keep_all, edges)

    def passed_on(self, node: Node, upstream: Array) -> Array:
        """A gradient without the entries that are constant, and so pass nothing on."""
        varies = self._constants.varies.get(node)
        return upstream if varies is None else np.where(varies, upstream, np.zeros_like(upstream))

    def parts(self, node: Node, upstream: Array) -> Iterator[tuple[int, Array]]:
        """Each input's part of the gradient. Its used entries are added up in the same way."""
        if self.on_path.isdisjoint(node.inputs):
            return
        used = self.passed_on(node, read_only(self._used.pop(node))) != 0
        for i, (part, mask) in self._pulled(node, self.passed_on(node, upstream), used).items():
            if (source := node.inputs[i]) in self.on_path:
                self._used[source] = self._used[source] + mask if source in self._used else mask
                yield i, part

    def _pulled(self, node: Node, upstream: Array, used: Array) -> dict[int, tuple[Array, Array]]:
        assert node.op is not None
        if node.op.kind in MOVES_ENTRIES:  # its rule multiplies nothing, and moves a mask as well
            masks = dict(super().parts(node, used.astype(node.dtype)))
            return {i: (part, masks[i]) for i, part in super().parts(node, upstream)}
        pulled = Dependence(node, self.symbolic).pull(upstream, used)
        if node.op.kind is Kind.PRODUCT:
            for i, (part, mask) in pulled.items():
                if node.inputs[i] in self.on_path:
                    pulled[i] = part, mask & self._constants.meets_a_factor(node, i, used)
        return pulled
