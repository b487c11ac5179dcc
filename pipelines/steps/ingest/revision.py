"""A new reading of a source beside the rows that are stored from it: the facts that reconciliation asks for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddlot.pipelines.steps.ingest.comparison import Comparison, compare, identical
from oddlot.pipelines.steps.ingest.moves import keys_recur
from oddlot.pipelines.steps.ingest.partitioner import Partitioner
from oddlot.pipelines.steps.ingest.rows import AFTER_ALL, BEFORE_ALL, Mask, Rows, Times
from oddlot.pipelines.steps.ingest.task import IngestTask
from oddlot.warehouse.sources import SourceFile
from oddlot.warehouse.storage.ledger import microseconds, moment
from oddlot.warehouse.storage.records import SourceFragment
from oddlot.warehouse.storage.store import Store


@dataclass(frozen=True)
class Reading:
    """The rows just read, by partition. `peek` reads another range of the source without storing it."""

    rows: Mapping[int, Rows]
    fingerprints: Mapping[int, str]
    count: int
    rejected: int
    peek: Callable[[SourceFile], Iterator[pa.Table]]


@dataclass(frozen=True)
class Decision:
    # For each stored partition that the reading bears on, the rows that stay beside the new ones.
    staying: dict[int, Mask] = field(default_factory=dict)
    # The half-open time in which the reading is the whole truth, also about rejected lines.
    restated: tuple[int, int] = (0, 0)
    kept_until: int | None = None
    doubt: str | None = None


class Revision:
    def __init__(self, store: Store, partitioner: Partitioner, task: IngestTask, reading: Reading) -> None:
        self.store, self.task, self.reading = store, task, reading
        self.calendar, self.options = partitioner.calendar, partitioner.options
        self.keyed = bool(self.options.key)
        self.stored = {o: each for o, each in sorted(task.previous_fragments.items()) if each.file}
        self.kept_until = task.previous.kept_until if task.previous else None
        since, until = (task.files[0].since, task.files[0].until) if task.files else (None, None)
        self.range = microseconds(since) if since else BEFORE_ALL, microseconds(until) if until else AFTER_ALL
        self._comparisons: dict[int, Comparison] = {}

    @cached_property
    def has_moved_on(self) -> bool:
        """Whether rows are stored that the file no longer had when it was last read."""
        stored = sum(fragment.rows for fragment in self.stored.values())
        return self.task.previous is not None and stored > self.task.previous.rows

    @cached_property
    def keys_recur(self) -> bool | None:
        newest = self.task.newest_partitions
        return keys_recur([Rows.stored(self.store, each.file, each.columns, self.options.label) for each in newest])

    def corrected(self, comparison: Comparison, touched: Mapping[int, Comparison]) -> Mask:
        """Without a key, the rows in whose place stands another of the very same time.

        A late row may share a stored row's time by chance, so the reading must show that it tells of the rows again:
        it has others of the partition unchanged, or it has every time from that row to the partition's end.
        """
        is_one_date = len(touched) == 1 and len(comparison.times) > 1 and np.ptp(comparison.times) == 0
        # In another batch of the same date, every row has the time of the stored ones, and a few may equal them.
        is_another_batch = is_one_date and not self.task.is_ranged and not most(comparison.unchanged)
        if self.keyed or is_another_batch:
            return np.zeros(len(comparison.times), np.bool_)
        if comparison.unchanged.any():
            return comparison.time_covered
        overlaps = any(each.unchanged.any() for each in touched.values())
        if not (overlaps or self.task.is_ranged or self._is_issued_again):
            return np.zeros(len(comparison.times), np.bool_)
        return comparison.times > int(comparison.times[~comparison.time_covered].max(initial=BEFORE_ALL))

    @cached_property
    def _is_issued_again(self) -> bool:
        """Whether the file has as many rows as when it was last read, and ends where it ended."""
        has_as_many = self.task.previous is not None and self.task.previous.rows == self.reading.count
        return has_as_many and self.new_times.max() == self.compared(max(self.stored)).times.max()

    def peek(self, since: datetime, until: datetime) -> Iterator[pa.Table]:
        return self.reading.peek(replace(self.task.files[0], since=since, until=until))

    def within(self, start: int, end: int) -> list[int]:
        first = self.calendar.ordinal(moment(start)) if start > BEFORE_ALL else BEFORE_ALL
        last = self.calendar.ordinal(moment(end - 1)) if end < AFTER_ALL else AFTER_ALL
        return [ordinal for ordinal in self.stored if first <= ordinal <= last and start < end]

    def rows(self, fragment: SourceFragment) -> Rows:
        return Rows.stored(self.store, fragment.file, fragment.columns, self.options.label)

    def is_as_stored(self, ordinal: int) -> bool:
        return ordinal in self.stored and self.stored[ordinal].fingerprint == self.reading.fingerprints.get(ordinal)

    def compared(self, ordinal: int) -> Comparison:
        if ordinal not in self._comparisons:
            new = self.reading.rows.get(ordinal)
            if new and self.is_as_stored(ordinal):
                self._comparisons[ordinal] = identical(new.times())
            else:
                self._comparisons[ordinal] = compare(self.rows(self.stored[ordinal]), new, keyed=self.keyed)
        return self._comparisons[ordinal]

    @cached_property
    def stored_times(self) -> Times:
        return joined([self.compared(ordinal).times for ordinal in self.stored])

    @cached_property
    def new_times(self) -> Times:
        return joined([rows.times() for rows in self.reading.rows.values()])


def most(mask: Mask) -> bool:
    return 2 * int(mask.sum()) > len(mask)


def joined(parts: list[Times]) -> Times:
    return np.concatenate([np.empty(0, np.int64), *parts])


def between(times: Times, bounds: tuple[int, int] | tuple[datetime, datetime]) -> Mask:
    start, end = (microseconds(bound) if isinstance(bound, datetime) else bound for bound in bounds)
    return (start <= times) & (times < end)


def no_longer(rows: int, which: str = "") -> str:
    return f"no longer has {rows:,} of its {which}rows, and they are kept"
