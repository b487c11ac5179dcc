"""Merge the fragments of each partition whose fragments or labels have changed, and count what that changes."""

import json
from dataclasses import replace
from functools import partial

from oddlot.pipelines.planning.inputs import unassembled
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.ingest.assemble import Assembled, AssembleSettings, AssembleTask, assemble
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Partition, Replaced, ValueRanges


def assemble_partitions(session: Session) -> IngestResult:
    view, monitor, changes, result = session.view, session.view.monitor, Changes(), IngestResult()
    settings = AssembleSettings(bool(monitor.key), monitor.label, monitor.changes == "window", view.now)
    tasks, emptied = unassembled(monitor, view.state), set()
    for task, done in zip(tasks, session.map("assemble", partial(assemble, view.store, settings), tasks), strict=True):
        changes.put(done.partition, ValueRanges(task.ordinal, json.dumps(done.ranges)))
        if list(task.replaced) != done.difference.records:
            changes.remove(Replaced, [record.file for record in task.replaced])
            changes.put(*{record.file: record for record in done.difference.records}.values())
        changes.put(*(replace(fragment, file=None, unreadable=0) for fragment in done.taken_over))
        emptied |= {fragment.source for fragment in done.taken_over}
        result += _counted(view, task, done)
    # If such a file comes back, it is read again.
    session.commit(changes.put(*(replace(view.state.sources[name], stamp="") for name in emptied)))
    # Without the fragments that were taken over, the same rows rest on other inputs.
    return result + assemble_partitions(session) if emptied else result


def _counted(view: MonitorView, task: AssembleTask, done: Assembled) -> IngestResult:
    new, difference = done.partition, done.difference
    old = task.previous or Partition(task.ordinal, task.partition_key, "", [])
    is_changed = task.previous is None or old.fingerprint != new.fingerprint
    return IngestResult(
        added=difference.added,
        edited=difference.changed,
        replaced=difference.replaced,
        rejected=max(new.rejected + new.superseded - old.rejected - old.superseded, 0),
        copies=max(new.copies - old.copies, 0),
        changed=frozenset([task.ordinal] if is_changed else []),
        equal_across_files=done.equal_across_files if is_changed and view.monitor.changes == "auto" else 0,
        gone_and_overlapped=frozenset(done.doubtful),
    )
