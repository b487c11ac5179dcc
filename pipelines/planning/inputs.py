"""Each partition's fragments and labels, and whether its merged rows still reflect them."""

from collections import defaultdict
from collections.abc import Iterable

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.ingest.assemble import AssembleTask
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage.records import Label, SourceFragment
from oddlot.warehouse.storage.state import State


def labels_by_partition(monitor: Monitor, labels: Iterable[Label], held: set[int]) -> dict[int, tuple[Label, ...]]:
    placed: dict[int, list[Label]] = defaultdict(list)
    for label in sorted(labels, key=lambda label: label.label_id):
        if label.row_key and label.key_digest != monitor.key_digest:
            continue
        covered = monitor.calendar.covering(label.starts_at, label.ends_at)
        for ordinal in covered if len(covered) < len(held) else filter(covered.__contains__, held):
            placed[ordinal].append(label)
    return {ordinal: tuple(found) for ordinal, found in placed.items()}


def labels_digest(labels: tuple[Label, ...]) -> str:
    return digest([(label.label_id, label.is_anomaly) for label in labels]) if labels else ""


def unassembled(monitor: Monitor, state: State) -> list[AssembleTask]:
    fragments: dict[int, list[SourceFragment]] = defaultdict(list)
    # Where files disagree, one that still exists beats one that is gone, and then the later name wins.
    for fragment in sorted(
        state.fragments.values(), key=lambda p: (state.sources[p.source].present, p.source), reverse=True
    ):
        fragments[fragment.ordinal].append(fragment)
    labels = labels_by_partition(monitor, state.labels.values(), set(fragments))
    tasks = []
    for ordinal, own in sorted(fragments.items()):
        own_labels = labels.get(ordinal, ())
        inputs = digest([(fragment.source, fragment.file) for fragment in own], labels_digest(own_labels))
        if (stored := state.partitions.get(ordinal)) is None or stored.inputs != inputs:
            tasks.append(AssembleTask(ordinal, own[0].partition_key, inputs, tuple(own), own_labels, bool(monitor.key)))
    return tasks
