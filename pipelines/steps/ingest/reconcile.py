"""The reconciliation rule: which of a source's stored rows stay when it is read again.

Every row of the new reading is stored. A stored row that the reading has, or has the key of, gives way to it. What
becomes of the others depends on how the source changes; docs/changing-sources.md has the table.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.steps.ingest.comparison import Comparison, compare, identical
from oddlot.pipelines.steps.ingest.file_periods import named_day
from oddlot.pipelines.steps.ingest.moves import equal_but_for_time, keys_recur, moved_rows
from oddlot.pipelines.steps.ingest.partitioner import Partitioner, times_of
from oddlot.pipelines.steps.ingest.rows import AFTER_ALL, BEFORE_ALL, Mask, Rows, Times
from oddlot.pipelines.steps.ingest.task import IngestTask
from oddlot.warehouse import columns as col
from oddlot.warehouse.errors import OddlotError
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


def reconcile(store: Store, partitioner: Partitioner, task: IngestTask, reading: Reading) -> Decision:
    return _Reconciler(store, partitioner, task, reading).decide()


def _most(mask: Mask) -> bool:
    return 2 * int(mask.sum()) > len(mask)


class _Reconciler:
    def __init__(self, store: Store, partitioner: Partitioner, task: IngestTask, reading: Reading) -> None:
        self.store, self.task, self.reading = store, task, reading
        self.calendar, self.options = partitioner.calendar, partitioner.options
        self.keyed = bool(self.options.key)
        self.stored = {o: each for o, each in sorted(task.previous_fragments.items()) if each.file}
        self.kept_until = task.previous.kept_until if task.previous else None
        since, until = (task.files[0].since, task.files[0].until) if task.files else (None, None)
        self.range = microseconds(since) if since else BEFORE_ALL, microseconds(until) if until else AFTER_ALL
        self._comparisons: dict[int, Comparison] = {}

    def decide(self) -> Decision:
        if self.task.changes == "append":
            return Decision({o: ~self._compared(o).present for o in self.stored if o in self.reading.rows})
        if self.task.changes == "replace" or not self.stored:
            return self._replace()
        if self.task.changes == "window" or self.task.is_ranged:
            return self._with_moves(self._window())
        return self._replace() if self._stands_for_a_period() else self._with_moves(self._forward())

    def _replace(self) -> Decision:
        return Decision({o: np.zeros(self.stored[o].rows, np.bool_) for o in self._within(*self.range)}, self.range)

    # A file.

    @cached_property
    def _has_moved_on(self) -> bool:
        """Whether rows are stored that the file no longer had when it was last read."""
        stored = sum(fragment.rows for fragment in self.stored.values())
        return self.task.previous is not None and stored > self.task.previous.rows

    def _stands_for_a_period(self) -> bool:
        if self._has_moved_on:
            return False
        day = named_day(self.task.name, self.calendar)
        if not self.reading.count:
            return not self.reading.rejected and (self.task.in_series or day is not None)
        old, new = self._stored_times, self._new_times
        is_of_its_day = day is not None and _most(_between(new, day))
        if self.task.same_content or (day and is_of_its_day and not _most(_between(old, day))):
            return True
        if (self.task.in_series or is_of_its_day) and not _most(new > old.max()):
            return True
        return self._restates_its_rows() or self._has_only_new_times()

    def _restates_its_rows(self) -> bool:
        """Whether it begins where it began, and tells again of most of what it held."""
        old, new = self._stored_times, self._new_times
        if min(self.reading.rows) > min(self.stored):
            return False
        comparisons = [self._compared(ordinal) for ordinal in self.stored]
        unchanged = np.concatenate([each.unchanged for each in comparisons])
        if unchanged.any():
            first = comparisons[0]
            if new.max() <= old.max():
                return bool(first.times.min() in first.new_times)
            return bool(first.time_covered[first.times.argmin()]) and _most(unchanged)
        earlier = new[new <= old.max()]
        if max(self.reading.rows) > max(self.stored):
            return old.min() < old.max() and np.array_equal(np.sort(earlier), np.sort(old))
        return 2 * len(earlier) > len(old)

    def _has_only_new_times(self) -> bool:
        """Whether it is the same rows with their date put right."""
        if len(self._stored_times) != self.reading.count:
            return False
        if not self.task.in_series and (not self.keyed or self._keys_recur):
            return False
        old = [(self._rows(each), np.ones(each.rows, np.bool_)) for each in self.stored.values()]
        return equal_but_for_time(old, list(self.reading.rows.values()), self.options.time or "")

    def _forward(self) -> Decision:
        touched = {o: self._compared(o) for o in self.stored if o in self.reading.rows}
        staying = {o: ~(each.present | self._corrected(each, touched)) for o, each in touched.items()}
        decision = Decision(staying, kept_until=self.kept_until)
        if not self._has_moved_on:
            return decision
        # Only a row that is missing from among others is news: the rest has rolled off.
        gaps = _joined([each.times[staying[o] & _among_unchanged(each)] for o, each in touched.items()])
        if len(gaps := gaps[gaps > (self.kept_until or BEFORE_ALL)]):
            return replace(decision, kept_until=int(gaps.max()), doubt=_no_longer(len(gaps)))
        return decision

    def _corrected(self, comparison: Comparison, touched: Mapping[int, Comparison]) -> Mask:
        """Without a key, the rows in whose place stands another of the very same time.

        A late row may share a stored row's time by chance, so the reading must show that it tells of the rows again:
        it has others of the partition unchanged, or it has every time from that row to the partition's end.
        """
        if self.keyed:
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
        return has_as_many and self._new_times.max() == self._compared(max(self.stored)).times.max()

    # A table, or a file that is said to be a window.

    def _window(self) -> Decision:
        compared = {o: self._compared(o) for o in self._within(*self._window_reach())}
        standing = {o: ~(each.present | self._corrected(each, compared)) for o, each in compared.items()}
        missing = _joined([each.times[standing[o]] for o, each in compared.items()])
        start, end = self._complete_between(compared, missing)
        # Rows that had rolled off do not come to lie in the middle because a late row arrives before them.
        if self.kept_until is not None and self.task.changes == "auto" and (missing <= self.kept_until).any():
            start = max(start, self.kept_until + 1)
        staying = {o: standing[o] & ~_between(each.times, (start, end)) for o, each in compared.items()}
        kept_until, doubt = self.kept_until, None
        if len(front := missing[missing < start]):
            kept_until = max(int(front.max()), kept_until or BEFORE_ALL)
            doubt = None if self.kept_until else _no_longer(len(front), "oldest ")
        elif kept_until is not None and self.range[0] <= kept_until < self.range[1]:
            kept_until = None
        if back := int((missing >= max(start, end)).sum()):
            doubt = _no_longer(back, "newest ")
        return Decision(staying, (max(start, self.range[0]), min(end, self.range[1])), kept_until, doubt)

    def _window_reach(self) -> tuple[int, int]:
        if self.task.is_ranged:
            return self.range
        return (int(self._new_times.min()), int(self._new_times.max()) + 1) if self.reading.count else (0, 0)

    def _complete_between(self, compared: Mapping[int, Comparison], missing: Times) -> tuple[int, int]:
        """The half-open time in which a row that is missing was deleted."""
        new = self._new_times
        first, last = int(new.min(initial=AFTER_ALL)), int(new.max(initial=BEFORE_ALL))
        if self.task.edited and len(missing) and (earlier := self._span_of_earlier_version()):
            return min(earlier[0], first), max(earlier[1], last) + 1
        if self.task.edited or self.task.changes == "window":
            start = first
        else:
            start = int(_joined([each.times[each.unchanged] for each in compared.values()]).min(initial=AFTER_ALL)) + 1
        end = last + self.task.edited
        newest = compared.get(max(self.reading.rows, default=BEFORE_ALL))
        if newest and len(newest.new_times) > np.count_nonzero(newest.present):
            # It was loaded anew, and now ends earlier in the partition.
            end = microseconds(self.calendar.start(max(self.reading.rows) + 1))
        if self.task.is_ranged and (missing < start).any() and self._has_older_rows():
            start = BEFORE_ALL
        if self.task.is_ranged and (missing >= max(start, end)).any() and self._has_newer_rows():
            end = AFTER_ALL
        return start, end

    def _has_older_rows(self) -> bool:
        """Whether the source still has stored rows just before the range that was read."""
        if (since := self.task.files[0].since) is None:
            return False
        start = since - self.task.margin
        before = self._within(microseconds(start), self.range[0])
        known = _joined([self._rows(self.stored[ordinal]).times() for ordinal in before])
        return any(np.isin(times_of(table), known).any() for table in self._peek(start, since))

    def _has_newer_rows(self) -> bool:
        until = moment(self.range[1])
        return any(len(table) for table in self._peek(until, until + self.task.margin))

    def _span_of_earlier_version(self) -> tuple[int, int] | None:
        """What the old query still gives tells the rows that the new one filters from those that were purged."""
        if self.task.earlier_version is None:
            return None
        try:
            ends = [(times.min(), times.max()) for times in map(times_of, self.reading.peek(self.task.earlier_version))]
        except OddlotError:
            return None
        return (int(np.min(ends)), int(np.max(ends))) if ends else None

    def _peek(self, since: datetime, until: datetime) -> Iterator[pa.Table]:
        return self.reading.peek(replace(self.task.files[0], since=since, until=until))

    # Keys that have gone to another partition.

    @cached_property
    def _keys_recur(self) -> bool | None:
        newest = self.task.newest_partitions
        return keys_recur([Rows.stored(self.store, each.file, each.columns, self.options.label) for each in newest])

    def _with_moves(self, decision: Decision) -> Decision:
        staying = dict(decision.staying)
        if self.keyed and self.reading.count and not self._keys_recur:
            arrived = {o: rows for o, rows in self.reading.rows.items() if not self._is_as_stored(o)}
            others = {o: each for o, each in self.stored.items() if o not in staying or staying[o].any()}
            moved = moved_rows(self.store, self.options, arrived, others, staying, is_unique=self._keys_recur is False)
            if moved and not self._still_has(max(moved), moved[max(moved)]):
                staying |= {o: staying.get(o, True) & ~mask for o, mask in moved.items()}
        decision = replace(decision, staying=staying)
        if self.task.is_ranged or self.task.changes != "auto" or self._has_moved_on:
            return decision
        kept = sum(int(staying[o].sum()) if o in staying else each.rows for o, each in self.stored.items())
        return replace(decision, doubt=_no_longer(kept) if kept else None)

    def _still_has(self, ordinal: int, rows: Mask) -> bool:
        """Whether these stored rows, which lie outside the range that was read, are in the source as before."""
        if not self.task.is_ranged or ordinal in self._within(*self.range):
            return False
        there = self._peek(self.calendar.start(ordinal), self.calendar.start(ordinal + 1))
        keys = pa.array(self._rows(self.stored[ordinal]).array(col.KEY)[rows]).cast(pa.string())
        return any(pc.any(pc.is_in(table[col.KEY].cast(pa.string()), keys)).as_py() for table in there)

    # The stored rows.

    def _within(self, start: int, end: int) -> list[int]:
        first = self.calendar.ordinal(moment(start)) if start > BEFORE_ALL else BEFORE_ALL
        last = self.calendar.ordinal(moment(end - 1)) if end < AFTER_ALL else AFTER_ALL
        return [ordinal for ordinal in self.stored if first <= ordinal <= last and start < end]

    def _rows(self, fragment: SourceFragment) -> Rows:
        return Rows.stored(self.store, fragment.file, fragment.columns, self.options.label)

    def _is_as_stored(self, ordinal: int) -> bool:
        return ordinal in self.stored and self.stored[ordinal].fingerprint == self.reading.fingerprints.get(ordinal)

    def _compared(self, ordinal: int) -> Comparison:
        if ordinal not in self._comparisons:
            new = self.reading.rows.get(ordinal)
            if new and self._is_as_stored(ordinal):
                self._comparisons[ordinal] = identical(new.times())
            else:
                self._comparisons[ordinal] = compare(self._rows(self.stored[ordinal]), new, keyed=self.keyed)
        return self._comparisons[ordinal]

    @cached_property
    def _stored_times(self) -> Times:
        return _joined([self._compared(ordinal).times for ordinal in self.stored])

    @cached_property
    def _new_times(self) -> Times:
        return _joined([rows.times() for rows in self.reading.rows.values()])


def _joined(parts: list[Times]) -> Times:
    return np.concatenate([np.empty(0, np.int64), *parts])


def _between(times: Times, bounds: tuple[int, int] | tuple[datetime, datetime]) -> Mask:
    start, end = (microseconds(bound) if isinstance(bound, datetime) else bound for bound in bounds)
    return (start <= times) & (times < end)


def _among_unchanged(comparison: Comparison) -> Mask:
    """The stored rows that come after the first unchanged one, where most of those are unchanged too."""
    later = comparison.times > int(comparison.times[comparison.unchanged].min(initial=AFTER_ALL))
    return later & _most(comparison.unchanged[later])


def _no_longer(rows: int, which: str = "") -> str:
    return f"no longer has {rows:,} of its {which}rows, and they are kept"
