"""The reconciliation rule: which of a source's stored rows stay when it is read again.

Every row of the new reading is stored. A stored row that the reading has, or has the key of, gives way to it. What
becomes of the others depends on how the source changes; docs/changing-sources.md has the table.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.steps.ingest.moves import moved_rows
from oddlot.pipelines.steps.ingest.revision import Decision, Revision, no_longer
from oddlot.pipelines.steps.ingest.rewritten_files import forward, stands_for_a_period
from oddlot.pipelines.steps.ingest.rows import AFTER_ALL, Mask
from oddlot.pipelines.steps.ingest.windows import missing_rows, window
from oddlot.warehouse import columns as col


def reconcile(revision: Revision) -> Decision:
    if revision.task.changes == "append":
        return Decision({o: ~revision.compared(o).present for o in revision.stored if o in revision.reading.rows})
    if revision.task.changes == "replace" or not revision.stored:
        return _replace(revision)
    if revision.task.changes == "auto" and any(file.is_delta for file in revision.task.files):
        # Its log says what was deleted. Only the loss of its oldest partitions is taken for retention.
        has_retention = min(revision.reading.rows, default=AFTER_ALL) > min(revision.stored)
        return _window(revision) if has_retention else _replace(revision)
    if revision.task.changes == "window" or revision.task.is_ranged:
        return _window(revision)
    if stands_for_a_period(revision):
        return _replace(revision)
    return _with_notice(revision, _with_moves(revision, forward(revision)))


def _replace(revision: Revision) -> Decision:
    staying = {o: np.zeros(revision.stored[o].rows, np.bool_) for o in revision.within(*revision.range)}
    return Decision(staying, revision.range)


def _window(revision: Revision) -> Decision:
    return window(revision, _with_moves(revision, missing_rows(revision)).staying)


def _with_moves(revision: Revision, decision: Decision) -> Decision:
    staying = dict(decision.staying)
    if revision.keyed and revision.reading.count and not revision.keys_recur:
        arrived = {o: rows for o, rows in revision.reading.rows.items() if not revision.is_as_stored(o)}
        others = {o: each for o, each in revision.stored.items() if o not in staying or staying[o].any()}
        moved = moved_rows(
            revision.store, revision.options, arrived, others, staying, is_unique=revision.keys_recur is False
        )
        if moved and not _still_has(revision, max(moved), moved[max(moved)]):
            staying |= {o: staying.get(o, True) & ~mask for o, mask in moved.items()}
    return replace(decision, staying=staying)


def _with_notice(revision: Revision, decision: Decision) -> Decision:
    """The user is told once, when a file is first taken to move forward."""
    staying = decision.staying
    if revision.has_moved_on:
        return decision
    kept = sum(int(staying[o].sum()) if o in staying else each.rows for o, each in revision.stored.items())
    return replace(decision, doubt=no_longer(kept) if kept else None)


def _still_has(revision: Revision, ordinal: int, rows: Mask) -> bool:
    """Whether these stored rows, which lie outside the range that was read, are in the source as before."""
    if not revision.task.is_ranged or ordinal in revision.within(*revision.range):
        return False
    there = revision.peek(revision.calendar.start(ordinal), revision.calendar.start(ordinal + 1))
    keys = pa.array(revision.rows(revision.stored[ordinal]).array(col.KEY)[rows]).cast(pa.string())
    return any(pc.any(pc.is_in(table[col.KEY].cast(pa.string()), keys)).as_py() for table in there)
