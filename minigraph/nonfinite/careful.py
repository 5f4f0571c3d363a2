"""A second backward sweep, in which an entry that has no effect adds exactly zero.

The plain sweep sends 0 into the branch that `where` or an index passed over, and 0 × inf is
NaN. This one also carries, for each node, a mask of the entries that the output really uses.
It is several times slower, so it runs only after the plain sweep met an inf or a NaN.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core import Array, Gradients, Kind, Node, Sweep
from ..core.arrays import read_only
from ..core.kinds import MOVES_ENTRIES
from .constants import ConstantEntries
from .dependence import Dependence


class CarefulSweep(Sweep):
    """The engine's sweep, with each node's step limited to the entries in use."""

    def run(
        self, seeds: Gradients, keep_all: bool = False, edges: Any = None, used: Any = None
    ) -> Gradients:
        """As `Sweep.run`. An entry whose seed is 0 is not in use, unless `used` gives the masks."""
        self._constants = ConstantEntries(list(seeds), self.sources, self.view)
        self.used = used or {node: seed != 0 for node, seed in seeds.items()}
        return super().run(seeds, keep_all, edges)

    def passed_on(self, node: Node, upstream: Array) -> Array:
        """A gradient without the entries that are constant, and so pass nothing on."""
        varies = self._constants.varies.get(node)
        return upstream if varies is None else np.where(varies, upstream, np.zeros_like(upstream))

    def parts(self, node: Node, upstream: Array) -> Iterator[tuple[int, Array]]:
        """Each input's part of the gradient. Its used entries are added up in the same way."""
        if self.on_path.isdisjoint(node.inputs):
            return
        used = self.passed_on(node, read_only(self.used.pop(node))) != 0
        for i, (part, mask) in self._pulled(node, self.passed_on(node, upstream), used).items():
            if (source := node.inputs[i]) in self.on_path:
                self.used[source] = self.used[source] + mask if source in self.used else mask
                yield i, part

    def _pulled(self, node: Node, upstream: Array, used: Array) -> dict[int, tuple[Array, Array]]:
        assert node.op is not None
        if node.op.kind in MOVES_ENTRIES:  # its rule multiplies nothing, and moves a mask as well
            masks = dict(super().parts(node, used.astype(node.dtype)))
            return {i: (part, masks[i]) for i, part in super().parts(node, upstream)}
        if node.op.kind is Kind.LOOP:  # it carries the mask beside the gradient, step by step
            both = super().parts(node, np.stack([upstream, used], axis=-1))
            return {i: (part[..., 0], part[..., 1] != 0) for i, part in both}
        pulled = Dependence(node, self.symbolic).pull(upstream, used)
        if node.op.kind is Kind.PRODUCT:
            for i, (part, mask) in pulled.items():
                if node.inputs[i] in self.on_path:
                    pulled[i] = part, mask & self._constants.meets_a_factor(node, i, used)
        return pulled
