"""Counts, means and co-moments that merge exactly (Chan, Golub and LeVeque's update)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, ratio
from oddlot.detectors.core.serialisation import Stored

CONSTANT_SPREAD = 1e-9


@dataclass(frozen=True)
class Moments(Stored, tag="moments"):
    """Of each feature's present values. Every field has shape (features,)."""

    count: Floats
    mean: Floats
    squares: Floats
    low: Floats
    high: Floats

    @staticmethod
    def of(values: Floats) -> "Moments":
        """From (rows, features), with NaN for a missing value."""
        count, total = np.full(values.shape[1], float(len(values))), values.sum(axis=0)
        if gaps := np.isnan(total).any():
            count, total = count - np.isnan(values).sum(axis=0), np.nansum(values, axis=0)
        mean = ratio(total, count)
        centred = np.nan_to_num(values - mean) if gaps else values - mean
        low, high = np.fmin.reduce(values, axis=0, initial=np.inf), np.fmax.reduce(values, axis=0, initial=-np.inf)
        return Moments(count, mean, np.vecdot(centred.T, centred.T), low, high)

    @staticmethod
    def merge(parts: Sequence["Moments"]) -> "Moments":
        stacked = np.array([(part.count, part.mean, part.squares, part.low, part.high) for part in parts])
        counts, means, squares, lows, highs = stacked.transpose(1, 0, 2)
        count = counts.sum(axis=0)
        mean = ratio((counts * means).sum(axis=0), count)
        between = counts * (means - mean) ** 2
        return Moments(count, mean, (squares + between).sum(axis=0), lows.min(axis=0), highs.max(axis=0))

    @cached_property
    def constant(self) -> Flags:
        """True also where values differ by rounding alone."""
        return np.asarray((self.high - self.low <= 1e-15 * np.abs(self.mean)) | (self.squares == 0))

    @cached_property
    def centre(self) -> Floats:
        return np.where(self.low == self.high, self.low, self.mean)

    @cached_property
    def variance(self) -> Floats:
        """Maximum likelihood: over n, not n - 1."""
        return np.where(self.constant, 0.0, ratio(self.squares, self.count))

    @cached_property
    def spread(self) -> Floats:
        """The standard deviation; for a constant, so small that any change stands out."""
        return np.where(self.constant, CONSTANT_SPREAD * (np.abs(self.mean) + (self.mean == 0)), np.sqrt(self.variance))


@dataclass(frozen=True)
class Comoments(Stored, tag="comoments"):
    """Of the rows that miss no value."""

    count: int
    mean: Floats
    products: Floats

    @staticmethod
    def of(values: Floats) -> "Comoments":
        if np.isnan(values.sum()):
            values = values[~np.isnan(values).any(axis=1)]
        mean = values.sum(axis=0) / max(len(values), 1)
        centred = values - mean
        return Comoments(len(values), mean, centred.T @ centred)

    @staticmethod
    def merge(parts: Sequence["Comoments"]) -> "Comoments":
        counts, means = np.array([part.count for part in parts]), np.array([part.mean for part in parts])
        mean = counts @ means / max(counts.sum(), 1)
        between = (means - mean).T * counts @ (means - mean)
        return Comoments(int(counts.sum()), mean, sum((part.products for part in parts), between))
