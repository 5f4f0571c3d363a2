"""Training data, read a block of rows at a time, so that it is never copied or widened whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any

BLOCK_ENTRIES = 2**17  # 1 MB in float64


def blocks(rows: int, width: int, at_least: int = 64) -> Iterator[slice]:
    """Slices that cover the rows of an array with `width` entries in a row."""
    size = max(BLOCK_ENTRIES // width, at_least)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def float_type(X: Array) -> np.dtype[Any]:
    """What to compute in: float32 for float32 or float16 data, and float64 for the rest."""
    return np.dtype(np.float32 if X.dtype.kind == "f" and X.dtype.itemsize <= 4 else np.float64)


@dataclass(frozen=True)
class Samples:
    """Checked rows of features, a target for each, and perhaps a positive weight for each."""

    X: Array
    y: Array
    weights: Array | None

    def __len__(self) -> int:
        return len(self.X)

    def weights_of(self, rows: slice) -> Array:
        """The weights of some rows, which are 1 if none were given."""
        return np.ones(rows.stop - rows.start) if self.weights is None else self.weights[rows]

    def moments(self, columns: Array) -> Moments:
        """The weighted statistics of `X` or of `y`."""
        parts = blocks(len(self), columns[0].size)
        with np.errstate(all="ignore"):
            return reduce(
                Moments.merged, (Moments.of(columns[rows], self.weights_of(rows)) for rows in parts)
            )


@dataclass(frozen=True)
class Moments:
    """Where each column lies and how far it spreads, over all the rows seen so far."""

    count: int
    weight: float
    mean: Array
    variance: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, block: Array, weights: Array) -> Moments:
        """The statistics of one block."""
        block, shares = block.astype(np.float64), weights / weights.sum()
        low, high = block.min(axis=0), block.max(axis=0)
        mean = np.clip(shares @ block, low, high)  # so a constant column has a variance of just 0
        block -= mean
        variance = shares @ np.square(block, out=block)
        return cls(len(block), float(weights.sum()), mean, variance, low, high)

    def merged(self, other: Moments) -> Moments:
        """The statistics of both sets of rows together."""
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.mean - self.mean
        within = (1 - share) * self.variance + share * other.variance
        return Moments(
            self.count + other.count,
            weight,
            self.mean + share * gap,
            within + share * (1 - share) * gap**2,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    @property
    def spread(self) -> Array:
        """The standard deviation, raised where a rare value lies more than ten of them out."""
        reach = np.maximum(self.high - self.mean, self.mean - self.low)
        return np.maximum(np.sqrt(self.variance), reach / 10)
