"""What a detector keeps of its training rows: bounded in size, and merged equals whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Ranks, lowest
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.errors import DetectorError


@dataclass(frozen=True)
class Summary(Stored):
    """`count` is the number of rows that trained. A subclass adds its fields and says how they combine."""

    count: int

    @staticmethod
    def merge(parts: Sequence["Summary"]) -> "Summary":
        if not parts:
            raise DetectorError("There are no training rows.")
        return parts[0] if len(parts) == 1 else type(parts[0]).combine(parts)

    @classmethod
    def combine(cls, parts: Sequence[Self]) -> Self:
        raise NotImplementedError


@dataclass(frozen=True)
class Sample(Stored, tag="sample"):
    """The `size` rows of lowest rank, lowest first."""

    table: pa.Table
    ranks: Ranks
    size: int

    @staticmethod
    def of(table: pa.Table, ranks: Ranks, size: int) -> "Sample":
        rows = lowest(ranks, size)
        return Sample(table.take(rows), ranks[rows], size)

    @staticmethod
    def merge(parts: Sequence["Sample"]) -> "Sample":
        table = pa.concat_tables([part.table for part in parts])
        return Sample.of(table, np.concatenate([part.ranks for part in parts]), parts[0].size)
