"""Keep a label on its row when a new reading of the row's values gives it another key."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from oddlot.pipelines.planning.inputs import labels_by_partition
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.steps.ingest.successors import SuccessorTask, find_successors
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Partition


def carry_labels(session: Session, before: Mapping[int, Partition]) -> bool:
    """`before` has the partitions as they were before the source was read. Returns whether any label moved."""
    view, tasks = session.view, {}
    for ordinal, labels in labels_by_partition(view.monitor, view.state.labels.values(), set(before)).items():
        old, new = before.get(ordinal), view.state.partitions.get(ordinal)
        if old and new and old.file and new.file and old.file != new.file:
            left = set(old.found_labels) - set(new.found_labels)
            if orphans := tuple(label for label in labels if label.label_id in left):
                tasks[ordinal] = SuccessorTask(old.file, new.file, orphans)
    changes = Changes()
    for ordinal, moved in zip(
        tasks, session.workers.map(partial(find_successors, view.store), tasks.values()), strict=True
    ):
        if moved:
            # The labels keep their ids, so nothing else shows that the partition must be assembled again.
            changes.put(replace(view.state.partitions[ordinal], inputs=""))
            changes.put(*(replace(label, row_key=key) for label, key in moved))
    session.commit(changes)
    return bool(changes.kinds)
