"""Which entries of a node's inputs some entries of its value depend on.

The answer comes from the rules themselves, so users' primitives need nothing more. Send NaN
upstream from those entries and 0 from the rest: NaN survives any arithmetic, even a product
with a slope that happens to be 0, and only a rule that selects can stop it.
"""

from collections.abc import Sequence

import numpy as np

from ..core import Array, Node, Primitive
from ..core.arrays import fit_to_input, is_sparse, read_only, to_device_of, unbroadcast

STAND_INS = (0.25, 2.0)  # where stand-in values start: some ops need |x| < 1, and some x > 1


class Dependence:
    """One node's rules, with its values as arrays or, for a symbolic sweep, as nodes."""

    def __init__(self, node: Node, symbolic: bool = False) -> None:
        assert node.op is not None
        self.node, self.symbolic = node, symbolic
        self.op: Primitive = node.op
        nodes = [node, *node.inputs]
        self.values: list[Array] = nodes if symbolic else [each.raw for each in nodes]
        self.with_rules = [
            i
            for i, source in enumerate(node.inputs)
            if node.passes_gradient_to(i) and source.dtype.kind == "f" and not is_sparse(source.raw)
        ]

    def _rule(self, i: int, upstream: Array, values: Sequence[Array]) -> Array:
        return self.op.apply_rule(i, read_only(upstream), values[0], values[1:], self.node.params)

    def _stand_in(self, k: int, low: float = STAND_INS[0]) -> Array:
        """A replacement for `values[k]`, at which a rule is unlikely to be singular."""
        like = self.node.inputs[k - 1] if k else self.node
        random = np.random.default_rng(k).uniform(low, low + 0.5, like.shape)
        stand_in = read_only(to_device_of(np.asarray(random, like.dtype), like.raw))
        return Node(stand_in) if self.symbolic else stand_in

    def _harmless(self, low: float) -> list[Array]:
        replaced = {0, *(i + 1 for i in self.with_rules)}
        return [self._stand_in(k, low) if k in replaced else v for k, v in enumerate(self.values)]

    def reach(self, used: Array) -> dict[int, Array]:
        """For each input, the entries of its rule's result that the `used` outputs depend on."""
        if not self.symbolic and used.all():  # then any NaN is in the right place
            marker = self.values[0] * np.nan
            return {i: np.isnan(self._rule(i, marker, self.values)) for i in self.with_rules}
        nothing = np.zeros_like(self.values[0])
        marker = np.where(used, np.nan, nothing)
        masks = {}
        for i in self.with_rules:
            masks[i] = np.isnan(self._rule(i, marker, self.values))
            # Where a rule gives NaN unprompted, only harmless values can show the way.
            singular = np.isnan(self._rule(i, nothing, self.values))
            if not (self.symbolic or singular.any()):
                continue
            for harmless in map(self._harmless, STAND_INS):
                marked = np.isnan(self._rule(i, marker, harmless))
                # A rule that selects by value may pass nothing here, which proves nothing.
                reachable = np.isnan(self._rule(i, nothing + np.nan, harmless))
                masks[i] = masks[i] & (marked | ~singular | ~reachable)
        return masks

    def used_entries(self, i: int, mask: Array) -> Array:
        """Bring a mask from `reach` to the shape of input i."""
        return unbroadcast(mask, self.node.inputs[i].shape) != 0

    def pull(self, upstream: Array, used: Array) -> dict[int, tuple[Array, Array]]:
        """For each input, its part of the gradient and the mask of its used entries."""
        masks, values = self.reach(used), self.values
        entries = {i: self.used_entries(i, mask) for i, mask in masks.items()}
        if not self.symbolic and used.all() and all(mask.all() for mask in masks.values()):
            parts = {i: self._rule(i, upstream, values) for i in masks}
        else:
            values = self._without_unused({0: used} | {i + 1: mask for i, mask in entries.items()})
            parts = {i: np.where(masks[i], self._rule(i, upstream, values), 0) for i in masks}
        return {i: (fit_to_input(parts[i], values[i + 1]), entries[i]) for i in masks}

    def _without_unused(self, used: dict[int, Array]) -> list[Array]:
        """Replace each inf or NaN that nothing uses: a matrix product would spread it."""
        values = list(self.values)
        for k, mask in used.items():
            keep = mask | np.isfinite(values[k])
            if self.symbolic or not keep.all():
                values[k] = read_only(np.where(keep, values[k], self._stand_in(k)))
        return values
