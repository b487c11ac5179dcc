"""In how many earlier partitions a value, a shape or a pair of values was seen."""

from collections.abc import Mapping

import numpy as np

from oddlot.detectors.core.arrays import Positions
from oddlot.detectors.metrics.profiling.columns import Keys

_SHIFT = np.uint64(32)


class Memory:
    """Each key is packed with its partition into one sorted array, so any window is two binary searches away."""

    def __init__(self, keys: Mapping[int, Keys]) -> None:
        self._first = min(keys)
        positions = np.repeat(np.array(list(keys)) - self._first, [len(each) for each in keys.values()])
        packed = np.sort(np.concatenate(list(keys.values())).astype(np.uint64) << _SHIFT | positions.astype(np.uint64))
        distinct = np.ones(len(packed), bool)
        distinct[1:] = packed[1:] != packed[:-1]
        self._packed = packed[distinct]

    def count(self, keys: Keys, start: int, end: int) -> Positions:
        """For each key, how many of the partitions from `start` up to but not including `end` held it."""
        order = np.argsort(keys)  # searches in order are several times faster
        shifted = keys[order].astype(np.uint64) << _SHIFT
        first, last = (self._packed.searchsorted(shifted | np.uint64(max(at - self._first, 0))) for at in (start, end))
        counts = np.empty(len(keys), np.intp)
        counts[order] = last - first
        return counts
