"""Counts by hash, which merge exactly until they reach their bound."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats, Ranks
from oddlot.detectors.core.serialisation import Stored

MAX_KEYS = 200_000


@dataclass(frozen=True)
class Tally(Stored, tag="tally"):
    """`keys` are sorted. Past the bound the rarest go, all of a count together, so names decide nothing."""

    keys: Ranks
    counts: Floats

    @staticmethod
    def of(keys: Ranks) -> "Tally":
        distinct, counts = np.unique(keys, return_counts=True)
        return Tally(distinct, counts.astype(float)).commonest(MAX_KEYS)

    @staticmethod
    def merge(parts: Sequence["Tally"]) -> "Tally":
        distinct, slots = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
        counts = np.bincount(slots, np.concatenate([part.counts for part in parts]), len(distinct))
        return Tally(distinct, counts.astype(float)).commonest(MAX_KEYS)

    def commonest(self, limit: int) -> "Tally":
        if len(self.keys) <= limit:
            return self
        keep = self.counts > np.partition(self.counts, -limit - 1)[-limit - 1]
        return Tally(self.keys[keep], self.counts[keep])

    def __getitem__(self, keys: Ranks) -> Floats:
        if not len(self.keys):
            return np.zeros(keys.shape)
        slots = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[slots] == keys, self.counts[slots], 0.0)
