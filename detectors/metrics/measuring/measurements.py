"""A partition's metric values, in the form in which they are stored."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Flags, Floats
from oddlot.detectors.metrics.metric import Reading
from oddlot.detectors.metrics.packing import pack, unpack

Label = tuple[str, str | None, str | None]


@dataclass(frozen=True, eq=False)
class Measurements:
    # As in the profile.
    day: int
    # A hash of each label, by which a metric is followed through the partitions.
    ids: NDArray[np.int64]
    # The rows are each reading's value, size, unit, slack and headroom.
    numbers: Floats
    judged: Flags
    # JSON, which stays unparsed while the partition is only history.
    label_bytes: NDArray[np.uint8]

    @classmethod
    def of(cls, day: int, readings: Sequence[Reading]) -> "Measurements":
        labels = [reading.label for reading in readings]
        numbers = [(each.value, each.size, each.unit, each.slack, each.headroom) for each in readings]
        return cls(
            day,
            np.array([_id_of(label) for label in labels], np.int64),
            np.array(numbers, float).T.copy(),
            np.array([reading.judged for reading in readings]),
            np.frombuffer(json.dumps(list(zip(*labels, strict=True))).encode(), np.uint8),
        )

    def labels(self) -> list[list[str | None]]:
        """The metric names, the columns and the segments."""
        labels: list[list[str | None]] = json.loads(self.label_bytes.tobytes())
        return labels

    def dump(self) -> bytes:
        return pack(self.day, [self.ids, self.numbers, self.judged, self.label_bytes])

    @classmethod
    def load(cls, data: bytes) -> "Measurements":
        day, arrays = unpack(data)
        return cls(day, *arrays)


@lru_cache(1 << 16)
def _id_of(label: Label) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(label).encode(), digest_size=8).digest(), "little", signed=True)
