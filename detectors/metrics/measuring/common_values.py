"""A column's common values, and how they have come and gone over a run of partitions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.metrics.profiling.columns import Keys
from oddlot.detectors.metrics.profiling.profile import Tally

# A value is regular if this share of the partitions hold it. One of working days alone must count.
REGULAR = 0.65
# A value came to stay if it was absent from this many partitions and then in nearly all of as many or more,
# and if chance cannot explain the absence, as this many rows would have been due.
LEAST_STAY, NEARLY_ALL, LEAST_DUE = 4, 0.9, 20


class CommonValues(NamedTuple):
    keys: Keys
    shares: Floats
    regular: Flags
    # The rise in share that some value has shown in three partitions.
    burst: float
    # Whether values keep coming to stay, or leaving for good, like campaigns or versions.
    turns_over: bool

    @classmethod
    def of(cls, keys: Keys, shares: Floats, tallies: Sequence[Tally]) -> "CommonValues":
        """`keys` are sorted, and `tallies` are in time order."""
        counts = np.array([counts_of(keys, tally) for tally in tallies])
        each = counts / np.array([max(tally.counts.sum(), 1) for tally in tallies])[:, None]
        bursts = np.sort((each - np.median(each, axis=0)).max(axis=1))
        changes = _arrivals(counts) | {len(counts) - at for at in _arrivals(counts[::-1])}
        # A rename is one change, though a value leaves and another comes.
        turns_over = bool(changes) and max(changes) - min(changes) > 1
        return cls(keys, shares, (counts > 0).mean(axis=0) >= REGULAR, float(bursts[-3:][0]), turns_over)


def counts_of(keys: Keys, tally: Tally) -> Floats:
    """The rows that hold each of the sorted keys."""
    positions = keys.searchsorted(tally.keys) % len(keys)
    return np.bincount(positions, tally.counts * (keys[positions] == tally.keys), len(keys)).astype(float)


def _arrivals(counts: Floats) -> set[int]:
    """The partitions in which a value came to stay. `counts` is (partitions, values)."""
    before = (counts > 0).argmax(axis=0)
    since = len(counts) - before
    stayed = (np.minimum(before, since) >= LEAST_STAY) & ((counts > 0).sum(axis=0) >= NEARLY_ALL * since)
    return set(before[stayed & (counts.sum(axis=0) / since * before >= LEAST_DUE)].tolist())
