"""A table, or a file that is said to be a window: complete in the middle, while rows may roll off its start."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from oddlot.pipelines.steps.ingest.comparison import Comparison
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.pipelines.steps.ingest.revision import Decision, Revision, between, joined, no_longer
from oddlot.pipelines.steps.ingest.rows import AFTER_ALL, BEFORE_ALL, Mask, Times
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import microseconds, moment

# Rows with this many empty partitions after them are strays, such as a time of 1970.
STRAY_GAP = 200


def missing_rows(revision: Revision) -> Decision:
    """What would stay if no row were taken as deleted."""
    compared = _compared(revision)
    return Decision({o: ~(each.present | revision.corrected(each, compared)) for o, each in compared.items()})


def window(revision: Revision, standing: Mapping[int, Mask]) -> Decision:
    """`standing` marks the stored rows that the reading lacks, and that have not moved."""
    compared = _compared(revision)
    missing = joined([each.times[standing[o]] for o, each in compared.items()])
    start, end = _complete_between(revision, compared, missing)
    # Rows that had rolled off do not come to lie in the middle because a late row arrives before them.
    if revision.kept_until is not None and revision.task.changes == "auto" and (missing <= revision.kept_until).any():
        start = max(start, revision.kept_until + 1)
    staying = dict(standing)
    staying |= {o: standing[o] & ~between(each.times, (start, end)) for o, each in compared.items()}
    kept_until, doubt = revision.kept_until, None
    if len(front := missing[missing < start]):
        kept_until = max(int(front.max()), kept_until or BEFORE_ALL)
        doubt = None if revision.kept_until else no_longer(len(front), "oldest ")
    elif kept_until is not None and revision.range[0] <= kept_until < revision.range[1]:
        kept_until = None
    if back := int((missing >= max(start, end)).sum()):
        doubt = no_longer(back, "newest ")
    if revision.task.changes == "window":
        doubt = None
    return Decision(staying, (max(start, revision.range[0]), min(end, revision.range[1])), kept_until, doubt)


def _compared(revision: Revision) -> dict[int, Comparison]:
    return {o: revision.compared(o) for o in revision.within(*_window_reach(revision))}


def _window_reach(revision: Revision) -> tuple[int, int]:
    if revision.task.is_ranged:
        return revision.range
    return (int(revision.new_times.min()), int(revision.new_times.max()) + 1) if revision.reading.count else (0, 0)


def _complete_between(revision: Revision, compared: Mapping[int, Comparison], missing: Times) -> tuple[int, int]:
    """The half-open time in which a row that is missing was deleted."""
    first, last = _oldest(revision, revision.new_times), int(revision.new_times.max(initial=BEFORE_ALL))
    if revision.task.edited and len(missing) and (earlier := _span_of_earlier_version(revision)):
        return min(earlier[0], first), max(earlier[1], last) + 1
    if revision.task.edited or revision.task.changes == "window":
        start = first
    else:
        start = _oldest(revision, joined([each.times[each.unchanged] for each in compared.values()])) + 1
    end = last + 1 if revision.task.edited or revision.task.changes == "window" else last
    newest = compared.get(max(revision.reading.rows, default=BEFORE_ALL))
    if newest and len(newest.new_times) > np.count_nonzero(newest.present):
        # It was loaded anew, and now ends earlier in the partition.
        end = microseconds(revision.calendar.start(max(revision.reading.rows) + 1))
    if revision.task.is_ranged and (missing < start).any() and _has_older_rows(revision):
        start = BEFORE_ALL
    if revision.task.is_ranged and (missing >= max(start, end)).any() and _has_newer_rows(revision):
        end = AFTER_ALL
    return start, end


def _oldest(revision: Revision, times: Times) -> int:
    """Strays aside: one that outlives a purge does not put the purged rows in the middle."""
    ordinals = list(revision.stored)
    after_gaps = [later for earlier, later in pairwise(ordinals) if later - earlier > STRAY_GAP]
    floor = microseconds(revision.calendar.start(after_gaps[-1])) if after_gaps else BEFORE_ALL
    return int(times[times >= floor].min(initial=AFTER_ALL))


def _has_older_rows(revision: Revision) -> bool:
    """Whether the source still has stored rows just before the range that was read."""
    if (since := revision.task.files[0].since) is None:
        return False
    start = since - revision.task.margin
    before = revision.within(microseconds(start), revision.range[0])
    known = joined([revision.rows(revision.stored[ordinal]).times() for ordinal in before])
    return any(np.isin(times_of(table), known).any() for table in revision.peek(start, since))


def _has_newer_rows(revision: Revision) -> bool:
    until = moment(revision.range[1])
    return any(len(table) for table in revision.peek(until, until + revision.task.margin))


def _span_of_earlier_version(revision: Revision) -> tuple[int, int] | None:
    """What the old query still gives tells the rows that the new one filters from those that were purged."""
    if revision.task.earlier_version is None:
        return None
    try:
        batches = map(times_of, revision.reading.peek(revision.task.earlier_version))
        ends = [(_oldest(revision, times), int(times.max())) for times in batches]
    except OddlotError:
        return None
    return (min(first for first, _ in ends), max(last for _, last in ends)) if ends else None
