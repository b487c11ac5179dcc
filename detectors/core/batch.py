"""The rows that a detector is given, and how much of their past it needs."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Labels, Positions, Ranks, lowest
from oddlot.detectors.core.reading import group_codes
from oddlot.detectors.core.serialisation import Stored

ANOMALOUS, NORMAL, UNKNOWN = 1, 0, -1


@dataclass(frozen=True)
class Batch:
    """Rows with their labels (1 anomalous, 0 normal, -1 unknown).

    `ranks` are uniform hashes, distinct even for equal rows. Bounded samples keep the lowest, so they
    merge and ignore row order. `past` holds the rows just before these, for detectors with memory,
    and `past_labels` their labels, so that a window holding a labelled anomaly never trains.

    `withheld` columns are spoiled in these rows. Parameters of a single feature are still learned from the other
    columns, and whatever needs whole rows is not.
    """

    table: pa.Table
    labels: Labels
    ranks: Ranks
    past: pa.Table | None = None
    past_labels: Labels | None = None
    withheld: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Positions) -> "Batch":
        return Batch(self.table.take(rows), self.labels[rows], self.ranks[rows])

    def slice(self, start: int, length: int) -> "Batch":
        end = start + length
        return Batch(self.table.slice(start, length), self.labels[start:end], self.ranks[start:end])

    def sample(self, size: int) -> "Batch":
        return self if len(self) <= size else self.take(lowest(self.ranks, size))


@dataclass(frozen=True)
class Memory(Stored, tag="memory"):
    """A score rests on the last `rows` rows of the same entity, and on all rows within `duration`."""

    rows: int = 0
    duration: timedelta = timedelta(0)
    entity: tuple[str, ...] = ()
    whole: bool = False  # it also rests on the later rows of its partition, which must therefore be one batch

    def __bool__(self) -> bool:
        return bool(self.rows or self.duration)

    @property
    def echo(self) -> int:
        """The rows that one odd value may flag, as each of them looks back at it."""
        return 1 if self.whole else self.rows + 1

    def trim(self, table: pa.Table, time: str) -> pa.Table:
        """Of rows in time order, just those that a later batch needs as its past."""
        if not table.num_rows:
            return table
        keep = self._rows_after(table) < self.rows
        if self.duration:
            times = table[time].to_numpy()
            keep |= times >= times[-1] - np.timedelta64(self.duration)
        return table.filter(keep)

    def _rows_after(self, table: pa.Table) -> Positions:
        codes = group_codes(table, self.entity)
        order = np.argsort(codes, kind="stable")
        after = np.empty(len(codes), np.intp)
        after[order] = np.cumsum(np.bincount(codes))[codes[order]] - np.arange(len(codes)) - 1
        return after
