"""A file that was rewritten either stands for a fixed period, or moves forward as a `latest.csv` does."""

from dataclasses import replace

import numpy as np

from oddlot.pipelines.steps.ingest.comparison import Comparison
from oddlot.pipelines.steps.ingest.file_periods import is_named_as_moving, named_day
from oddlot.pipelines.steps.ingest.moves import equal_but_for_time
from oddlot.pipelines.steps.ingest.revision import Decision, Revision, between, joined, most, no_longer
from oddlot.pipelines.steps.ingest.rows import AFTER_ALL, BEFORE_ALL, Mask


def stands_for_a_period(revision: Revision) -> bool:
    if revision.has_moved_on:
        return False
    day = named_day(revision.task.name, revision.calendar)
    if not revision.reading.count:
        return not revision.reading.rejected and (revision.task.in_series or day is not None)
    old, new = revision.stored_times, revision.new_times
    is_of_its_day = day is not None and most(between(new, day))
    if revision.task.same_content or (day and is_of_its_day and not most(between(old, day))):
        return True
    is_of_its_place = revision.task.in_series and not revision.stored.keys().isdisjoint(revision.reading.rows)
    if (is_of_its_place or is_of_its_day) and not most(new > old.max()):
        return True
    return _restates_its_rows(revision) or _has_only_new_times(revision)


def _restates_its_rows(revision: Revision) -> bool:
    """Whether it begins where it began, and tells again of most of what it held."""
    old, new = revision.stored_times, revision.new_times
    if min(revision.reading.rows) > min(revision.stored):
        return False
    comparisons = [revision.compared(ordinal) for ordinal in revision.stored]
    if old.min() == old.max():
        # With a date alone, the next batch of a day begins and ends where the last one did.
        return most(comparisons[0].present)
    unchanged = np.concatenate([each.unchanged for each in comparisons])
    if unchanged.any():
        first = comparisons[0]
        if not first.unchanged.any() and len(first.new_times) >= len(first.times):
            # Its first partition was loaded anew.
            return most(unchanged[len(first.times) :])
        if new.max() > old.max():
            return bool(first.time_covered[first.times.argmin()]) and most(unchanged)
        # Rows roll off the start only: a file that also lacks rows elsewhere has been cleaned up.
        has_gaps = any((_among_unchanged(each) & ~each.present & ~each.time_covered).any() for each in comparisons)
        return (has_gaps and most(unchanged)) or bool(first.times.min() in first.new_times)
    last = old.max()
    earlier = joined([each.new_times[each.new_times <= last] for each in comparisons])
    if max(revision.reading.rows) > max(revision.stored):
        return np.array_equal(np.sort(earlier), np.sort(old))
    return 2 * len(earlier) > len(old) and not is_named_as_moving(revision.task.name)


def _has_only_new_times(revision: Revision) -> bool:
    """Whether it is the same rows with their date put right."""
    if len(revision.stored_times) != revision.reading.count:
        return False
    if not revision.task.in_series and (not revision.keyed or revision.keys_recur):
        return False
    old = [(revision.rows(each), np.ones(each.rows, np.bool_)) for each in revision.stored.values()]
    return equal_but_for_time(old, list(revision.reading.rows.values()), revision.options.time or "")


def forward(revision: Revision) -> Decision:
    """It adds and corrects rows, and deletes none."""
    touched = {o: revision.compared(o) for o in revision.stored if o in revision.reading.rows}
    staying = {o: ~(each.present | revision.corrected(each, touched)) for o, each in touched.items()}
    decision = Decision(staying, kept_until=revision.kept_until)
    if not revision.has_moved_on:
        return decision
    # Only a row that is missing from among others is news: the rest has rolled off.
    gaps = joined([each.times[staying[o] & _among_unchanged(each)] for o, each in touched.items()])
    if len(gaps := gaps[gaps > (revision.kept_until or BEFORE_ALL)]):
        return replace(decision, kept_until=int(gaps.max()), doubt=no_longer(len(gaps)))
    return decision


def _among_unchanged(comparison: Comparison) -> Mask:
    """The stored rows that come after the first unchanged one, where most of those are unchanged too."""
    later = comparison.times > int(comparison.times[comparison.unchanged].min(initial=AFTER_ALL))
    return later & most(comparison.unchanged[later])
