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
from oddlot.warehouse.misfits import MISFITS, without_unused
from oddlot.warehouse.sources import ReadOptions
from oddlot.warehouse.storage.hashing import as_text, hash_rows
from oddlot.warehouse.storage.ledger import microseconds, moment
from oddlot.warehouse.zones import cast_to_text, from_wall_clock

EARLIEST, LATEST = datetime(1700, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
IMPLAUSIBLE_TIME = f"the time is outside the years {EARLIEST.year} to {LATEST.year - 1}"
# Every zone's partitions begin on a quarter of an hour.
QUARTER_HOUR = 900_000_000


def times_of(table: pa.Table, column: str = col.TIME) -> NDArray[np.int64]:
    times: NDArray[np.int64] = table[column].cast(pa.int64()).to_numpy()
    return times


def _is_plausible(times: NDArray[np.int64]) -> NDArray[np.bool_]:
    return (times >= microseconds(EARLIEST)) & (times < microseconds(LATEST))


@dataclass(frozen=True)
class Partitioner:
    calendar: Calendar
    options: ReadOptions

    def is_plausible(self, rows: pa.Table) -> NDArray[np.bool_]:
        return _is_plausible(times_of(rows, self.options.time or ""))

    def annotate(self, rows: pa.Table) -> pa.Table:
        """Add the stored columns to rows that have their line numbers."""
        names, label = col.user_columns(rows.column_names), self.options.label
        names += [name for name in rows.column_names if name == MISFITS]
        hashes = hash_rows(rows.select([name for name in names if name != label]))
        labels = rows[label].cast(pa.int8()).fill_null(-1) if label in names else np.full(len(rows), -1, np.int8)
        added = {
            col.LINE: rows[col.LINE],
            col.TIME: self._in_utc(rows[self.options.time]),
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
            yield first, without_unused(rows)
            return
        ordinals = self._ordinals(times)
        if (np.diff(ordinals) < 0).any():
            order = np.argsort(ordinals, kind="stable")
            rows, ordinals = rows.take(order), ordinals[order]
        for ordinal, start, count in zip(*np.unique(ordinals, return_index=True, return_counts=True), strict=True):
            yield int(ordinal), without_unused(rows.slice(start, count))

    def periods_of(self, times: pa.Array) -> NDArray[np.int64]:
        """The partition of each time as a source has it. Implausible times come after all others."""
        micros = np.asarray(times.cast(pa.int64()))
        micros = np.where(_is_plausible(micros), micros, microseconds(LATEST))
        return self._ordinals(np.asarray(self._in_utc(pa.array(micros).cast(times.type)).cast(pa.int64())))

    def _ordinals(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        quarters, inverse = np.unique(times // QUARTER_HOUR, return_inverse=True)
        ordinals = [self.calendar.ordinal(moment(quarter * QUARTER_HOUR)) for quarter in quarters.tolist()]
        return np.array(ordinals, np.int64)[inverse]

    def _in_utc(self, times: pa.ChunkedArray) -> pa.ChunkedArray:
        if times.type.tz is None and self.calendar.timezone != "UTC":
            times = from_wall_clock(times, self.calendar.timezone)
        return times.cast(col.UTC_TIME)

    def _keys(self, rows: pa.Table) -> pa.ChunkedArray:
        if len(self.options.key) == 1:
            key = rows[self.options.key[0]]
            return key if pa.types.is_integer(key.type) else cast_to_text(key)
        parts = (cast_to_text(rows[name]) for name in self.options.key)
        escaped = (pc.replace_substring_regex(part, r"[\\|]", r"\\\0") for part in parts)
        return pc.binary_join_element_wise(*escaped, "|")
