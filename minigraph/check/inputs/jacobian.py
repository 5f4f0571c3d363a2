"""A Jacobian by hand. It is checked through a weighted sum of its rows, then entry by entry."""

import math
from typing import Any

import numpy as np

from ...core import Array
from ..numeric.compare import Comparison
from ..numeric.differences import RATIO
from ..report.patterns import Table, table_of
from ..report.report import Entry
from .by_hand import ByHand
from .claim import Layout, Unusable, joined
from .forms import real


class ByJacobian(ByHand):
    """Row i of the Jacobian is the gradient of output i."""

    def matrix(self) -> Array:
        """The claimed Jacobian, with the columns of all the arguments side by side."""
        return self._matrix(self.parts(self.layout.x, self.upstream, wide=False))

    def output_sizes(self) -> Array:
        """A row of small slopes must not drown among steep ones."""
        self.gradient(self.layout.x, self.upstream)  # a wrong shape is a finding
        return np.nan_to_num(np.abs(self.matrix())).max(axis=1)

    def _matrix(self, parts: list[Array]) -> Array:
        return np.hstack([part.reshape(self.values.size, -1) for part in parts], dtype=float)

    def _vector(self, parts: list[Array], upstream: Array) -> Array:
        return upstream @ self._matrix(parts)

    def _fits(self, part: Any, i: int) -> bool:
        like, (shape,) = self.arguments.arrays[i], self.shapes
        allowed = [(*shape, *like.shape), (self.values.size, like.size)]
        return _squeezed(real(part).shape) in map(_squeezed, allowed)

    def _wrong_shape(self, name: str, like: Array, part: Array) -> Unusable:
        wanted = (self.values.size, like.size)
        hint = " Is it transposed?" if part.shape[::-1] == wanted else ""
        return Unusable(
            "shape",
            f"The Jacobian has the wrong shape: {part.shape}. It needs a row for each output and a "
            f"column for each entry of {name}: {wanted}.{hint}",
        )

    def table(self, comparison: Comparison) -> tuple[Table, Entry | None]:
        """Each column that was probed on its own, measured row by row; and the worst entry."""
        claimed = self.matrix()
        measured, allowance = np.full((2, *claimed.shape), math.nan)
        sizes = np.abs(self.values) + np.nan_to_num(np.abs(claimed) @ np.abs(self.layout.x))
        table_of(comparison)  # in a large Jacobian, this probes a sample of the columns
        for probe in comparison.probes:
            if probe.line.entries.size == 1 and not probe.measured.gap:
                (j,), step = probe.line.entries, probe.measured.step
                near, far = (self._column(j, h) for h in (step, RATIO * step))
                roundoff = 64 * self.computed_in * sizes / step
                measured[:, j] = near + (near - far) / (RATIO**2 - 1)
                allowance[:, j] = abs(near - far) + roundoff
        allowance += max(1e-6, 100 * self.claimed_in) * np.abs(measured)
        layout = Layout(["J"], [np.zeros(claimed.shape)])
        table = Table(layout, claimed.ravel(), measured.ravel(), allowance.ravel())
        if not table.wrong.any():
            return table, None
        miss = np.nan_to_num(np.abs(table.claimed - table.measured), nan=math.inf)
        worst = int(np.argmax(np.where(table.wrong, miss, 0)))
        numbers = (float(array.flat[worst]) for array in (claimed, measured, allowance))
        return table, Entry("J", layout.locate(worst)[1], *numbers)

    def is_softmax_diagonal(self) -> bool:
        """Whether the outputs p add up to 1, and the claim is p * (1 - p) on a diagonal."""
        p, claimed = self.values, self.matrix()
        square = claimed.shape == (p.size, p.size)
        return bool(square and np.isclose(p.sum(), 1) and np.allclose(claimed, np.diag(p - p * p)))

    def _column(self, j: int, step: float) -> Array:
        offset = np.where(np.arange(self.layout.x.size) == j, step, 0)
        try:
            right, left = (joined(self.results(self.layout.x + h)) for h in (offset, -offset))
        except Exception:  # the step leaves f's domain
            return np.full(self.values.size, math.nan)
        return (right - left) / (2 * step)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)
