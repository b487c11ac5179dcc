"""Rejected lines: the partition that each belongs to, and which of a source's earlier ones stay on record."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.config.calendar import Calendar
from oddlot.pipelines.steps.ingest.partitioner import EARLIEST, LATEST, QUARTER_HOUR, times_of
from oddlot.pipelines.steps.ingest.rows import ALL_TIME, found_in
from oddlot.warehouse import columns as col
from oddlot.warehouse.sources import Reject
from oddlot.warehouse.storage import rejects
from oddlot.warehouse.storage.hashing import hash_rows
from oddlot.warehouse.storage.ledger import microseconds, moment

# In microseconds: the line's own time where that is readable, else its neighbour's. Null if neither is known.
TIME = "time"
SCHEMA = rejects.SCHEMA.append(pa.field(TIME, pa.int64()))


def own_time(reject: Reject, calendar: Calendar) -> int | None:
    if reject.time is None or not reject.time.is_valid:
        return None
    time: int = reject.time.cast(pa.timestamp("us", reject.time.type.tz), safe=False).value
    if not microseconds(EARLIEST) <= time < microseconds(LATEST):
        return None
    return time if reject.time.type.tz else microseconds(calendar.aware(moment(time).replace(tzinfo=None)))


def with_times(lines: pa.Table, own: list[int | None], readable: pa.Table, time_before: int | None) -> pa.Table:
    """A line with no time of its own takes that of the readable line before it, or else of the one after.

    `readable` is the rows of the same chunk, and `time_before` that of the last row before the chunk.
    """
    times = times_of(readable) if len(readable) else np.empty(0, np.int64)
    before = np.searchsorted(readable[col.LINE].to_numpy() if len(readable) else [], lines["line"].to_numpy())
    first = times[0] if time_before is None and len(times) else time_before
    neighbours = pa.concat_arrays([pa.array([first], pa.int64()), pa.array(times)]).take(before)
    return lines.append_column(TIME, pc.coalesce(pa.array(own, pa.int64()), neighbours))


def with_default_time(lines: pa.Table, time: int | None) -> pa.Table:
    return lines.set_column(SCHEMA.get_field_index(TIME), TIME, pc.coalesce(lines[TIME], pa.scalar(time, pa.int64())))


def merged(earlier: pa.Table, fresh: pa.Table, restated: tuple[int, int]) -> tuple[pa.Table, int]:
    """The lines to keep on record, and how many of them are new. Those of a restated time go, unless they came again.

    A line that comes again stays where it was first placed: a table's rows with no time come with every range.
    """
    if TIME not in earlier.column_names:
        earlier = earlier.append_column(TIME, pa.nulls(len(earlier), pa.int64()))
    before, now = (hash_rows(lines.select(["text"])) for lines in (earlier, fresh))
    is_new = ~found_in(now, before)
    start, end = restated
    times = earlier[TIME].fill_null(0).to_numpy()
    is_restated = (start <= times) & (times < end)
    if restated == ALL_TIME:
        return fresh, int(is_new.sum())
    kept = earlier.filter(found_in(before, now) | ~is_restated)
    return pa.concat_tables([kept, fresh.filter(is_new)]), int(is_new.sum())


def count_by_partition(lines: pa.Table, calendar: Calendar) -> Counter[int]:
    counts: Counter[int] = Counter()
    if TIME in lines.column_names:
        quarters, sizes = np.unique(lines[TIME].drop_null().to_numpy() // QUARTER_HOUR, return_counts=True)
        for quarter, size in zip(quarters.tolist(), sizes.tolist(), strict=True):
            counts[calendar.ordinal(moment(quarter * QUARTER_HOUR))] += size
    return counts
