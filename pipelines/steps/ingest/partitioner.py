"""Gives each source row its time, key, hash, label and partition."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.pipelines.config.calendar import Calendar
from oddlot.warehouse import columns as col
from oddlot.warehouse.sources import ReadOptions
from oddlot.warehouse.storage.hashing import as_text, hash_rows
from oddlot.warehouse.storage.ledger import microseconds, moment

EARLIEST, LATEST = datetime(1700, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
IMPLAUSIBLE_TIME = f"the time is outside the years {EARLIEST.year} to {LATEST.year - 1}"
# Every zone's partitions begin on a quarter of an hour.
QUARTER_HOUR = 900_000_000


def times_of(table: pa.Table, column: str = col.TIME) -> NDArray[np.int64]:
    times: NDArray[np.int64] = table[column].cast(pa.int64()).to_numpy()
    return times


@dataclass(frozen=True)
class Partitioner:
    calendar: Calendar
    options: ReadOptions

    def is_plausible(self, rows: pa.Table) -> NDArray[np.bool_]:
        times = times_of(rows, self.options.time or "")
        return (times >= microseconds(EARLIEST)) & (times < microseconds(LATEST))

    def annotate(self, rows: pa.Table) -> pa.Table:
        """Add the stored columns to rows that have their line numbers."""
        names, label = col.user_columns(rows.column_names), self.options.label
        hashes = hash_rows(rows.select([name for name in names if name != label]))
        labels = rows[label].cast(pa.int8()).fill_null(-1) if label in names else np.full(len(rows), -1, np.int8)
        added = {
            col.LINE: rows[col.LINE],
            col.TIME: self._times(rows),
            col.KEY: self._keys(rows) if self.options.key else as_text(hashes),
            col.HASH: hashes,
            col.LABEL: labels,
        }
        return pa.table({name: rows[name] for name in names} | added)

    def split(self, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        """Annotated rows by partition, each in its source order."""
        times = times_of(rows)
        first, last = (self.calendar.ordinal(moment(int(time))) for time in (times.min(), times.max()))
        if first == last:
            yield first, rows
            return
        quarters, inverse = np.unique(times // QUARTER_HOUR, return_inverse=True)
        ordinals = np.array([self.calendar.ordinal(moment(q * QUARTER_HOUR)) for q in quarters.tolist()])[inverse]
        if (np.diff(ordinals) < 0).any():
            order = np.argsort(ordinals, kind="stable")
            rows, ordinals = rows.take(order), ordinals[order]
        for ordinal, start, count in zip(*np.unique(ordinals, return_index=True, return_counts=True), strict=True):
            yield int(ordinal), rows.slice(start, count)

    def _times(self, rows: pa.Table) -> pa.ChunkedArray:
        times = rows[self.options.time]
        if times.type.tz is None and self.calendar.timezone != "UTC":
            times = pc.assume_timezone(times, self.calendar.timezone, ambiguous="earliest", nonexistent="latest")
        return times.cast(col.UTC_TIME)

    def _keys(self, rows: pa.Table) -> pa.ChunkedArray:
        if len(self.options.key) == 1:
            key = rows[self.options.key[0]]
            return key if pa.types.is_integer(key.type) else key.cast(pa.string())
        parts = (rows[name].cast(pa.string()) for name in self.options.key)
        escaped = (pc.replace_substring_regex(part, r"[\\|]", r"\\\0") for part in parts)
        return pc.binary_join_element_wise(*escaped, "|")
