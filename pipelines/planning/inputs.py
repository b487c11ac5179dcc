"""Each partition's fragments and labels, and whether its merged rows still reflect them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.ingest.assemble import AssembleTask
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage.records import Label, Replaced, SourceFragment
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
    replaced: dict[int, list[Replaced]] = defaultdict(list)
    for record in state.replaced.values():
        replaced[record.ordinal].append(record)
    labels = labels_by_partition(monitor, state.labels.values(), set(fragments))
    tasks = []
    for ordinal, own in sorted(fragments.items()):
        own_labels, stored = labels.get(ordinal, ()), state.partitions.get(ordinal)
        gone = frozenset(fragment.source for fragment in own if not state.sources[fragment.source].present)
        inputs = _assembly_inputs(monitor, own, gone, own_labels)
        if stored is None or stored.inputs != inputs:
            counted, left = _with_rejects_once(state, own), tuple(replaced[ordinal])
            tasks.append(AssembleTask(ordinal, own[0].partition_key, inputs, counted, gone, own_labels, stored, left))
    return tasks


def _assembly_inputs(
    monitor: Monitor, fragments: Sequence[SourceFragment], gone: Set[str], labels: tuple[Label, ...]
) -> str:
    inputs = digest([(fragment.source, fragment.file) for fragment in fragments], labels_digest(labels))
    if len(fragments) == 1 and not fragments[0].unreadable:
        return inputs
    # That a file has gone matters only while others exist, and while it has rows that they might take over.
    is_gone = [each.source in gone and len(gone) < len(fragments) for each in fragments if each.file]
    return digest(inputs, [fragment.unreadable for fragment in fragments], is_gone, monitor.changes == "window")


def _with_rejects_once(state: State, fragments: list[SourceFragment]) -> tuple[SourceFragment, ...]:
    """A file of nothing but rejected lines has no rows by which to tell that it is a copy."""
    seen, counted = set(), []
    for fragment in fragments:
        lines = state.sources[fragment.source].rejects_digest
        counted.append(replace(fragment, unreadable=0) if not fragment.rows and lines in seen else fragment)
        seen.add(lines)
    return tuple(counted)
