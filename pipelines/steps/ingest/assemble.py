"""The second half of ingest: merge a partition's fragments, and fingerprint and sample the result."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.steps.ingest.departures import Departures, Difference
from oddlot.pipelines.steps.ingest.duplicates import Selection, select_rows
from oddlot.pipelines.steps.ingest.rows import Rows
from oddlot.pipelines.steps.ingest.value_ranges import Ranges, widened
from oddlot.pipelines.steps.partition_input import apply_labels
from oddlot.warehouse import columns as col
from oddlot.warehouse.decimals import whole_digits_if_long
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage import rejects
from oddlot.warehouse.storage.hashing import as_text, content_sum, order_sum
from oddlot.warehouse.storage.records import Label, Partition, Replaced, SourceFragment
from oddlot.warehouse.storage.store import Store

SAMPLE_ROWS = 1024
REPEATED_KEY = "duplicate key: a later line of the file has the same key in this partition"
SUPERSEDED_KEY = "duplicate key: a file later by name has other values for the same key in this partition"


@dataclass(frozen=True)
class AssembleTask:
    """`fragments` are in order of precedence. `gone` names those of their sources that no longer exist."""

    ordinal: int
    partition_key: str
    inputs: str
    fragments: tuple[SourceFragment, ...]
    gone: frozenset[str]
    labels: tuple[Label, ...]
    previous: Partition | None
    replaced: tuple[Replaced, ...]


@dataclass(frozen=True)
class AssembleSettings:
    keyed: bool
    label: str | None
    # Equal rows in two files are one.
    overlapping: bool
    now: datetime


@dataclass(frozen=True)
class Assembled:
    partition: Partition
    ranges: Ranges
    difference: Difference
    # Fragments of files that are gone, whose rows a file that exists has taken over.
    taken_over: tuple[SourceFragment, ...] = ()
    # Files that are gone and still count, though one that exists tells of the same time.
    doubtful: tuple[str, ...] = ()
    equal_across_files: int = 0


def assemble(store: Store, settings: AssembleSettings, task: AssembleTask) -> Assembled:
    departures = Departures(store, settings.label, settings.keyed, settings.now)
    partition = Partition(task.ordinal, task.partition_key, task.inputs, sources=[])
    by_file: dict[str, SourceFragment] = {}
    for fragment in task.fragments:
        if fragment.file:
            by_file.setdefault(fragment.file, fragment)
    unreadable = sum(fragment.unreadable for fragment in task.fragments if not fragment.rows)
    if not by_file:
        partition = replace(partition, unreadable=unreadable)
        return Assembled(partition, {}, departures.between(task.previous, partition, task.replaced))
    fragments = list(by_file.values())
    files = [Rows.stored(store, fragment.file, fragment.columns, settings.label) for fragment in fragments]
    overlapping = [settings.overlapping or bool(fragment.overlaps_others) for fragment in fragments]
    selection = select_rows(files, keyed=settings.keyed, overlapping=overlapping)
    partition = replace(partition, file=fragments[0].file, columns=fragments[0].columns, sources=[fragments[0].source])
    if not selection.is_unchanged:
        partition = _merge(store, task, by_file, selection, partition, keyed=settings.keyed)
    if selection.repeated.any() or selection.superseded.any():
        partition = _reject_duplicates(store, by_file, selection, partition)
    rows = len(selection.hashes)
    copies = sum(fragment.rows for fragment in task.fragments) - rows - partition.rejected - partition.superseded
    unreadable += sum(each.unreadable for number, each in enumerate(fragments) if number not in selection.containers)
    partition, ranges = _survey(store, task, selection, replace(partition, rows=rows, copies=copies))
    return Assembled(
        replace(partition, unreadable=unreadable),
        ranges,
        departures.between(task.previous, partition, task.replaced),
        _taken_over(task, fragments, selection),
        _doubtful(task, dict(zip((each.source for each in fragments), files, strict=True)), partition),
        selection.equal_across_files,
    )


def _taken_over(
    task: AssembleTask, fragments: list[SourceFragment], selection: Selection
) -> tuple[SourceFragment, ...]:
    """A file that was renamed or compacted lives on in its successor, and must not bring back what that corrects."""
    counted = {fragment.file: number for number, fragment in enumerate(fragments)}

    def has_successor(fragment: SourceFragment) -> bool:
        number: int | None = counted[fragment.file]
        while number is not None and fragments[number].source in task.gone:
            number = selection.containers.get(number)
        return number is not None

    return tuple(each for each in task.fragments if each.file and each.source in task.gone and has_successor(each))


def _doubtful(task: AssembleTask, files: dict[str, Rows], partition: Partition) -> tuple[str, ...]:
    gone = task.gone.intersection(partition.sources)
    if not gone or not files.keys() - task.gone:
        return ()
    times = {name: rows.times() for name, rows in files.items()}
    spans = [(each.min(), each.max()) for name, each in times.items() if name not in task.gone]
    middles = {name: np.median(times[name]) for name in sorted(gone)}
    return tuple(name for name, middle in middles.items() if any(first <= middle <= last for first, last in spans))


def _walk(store: Store, by_file: dict[str, SourceFragment]) -> Iterator[tuple[SourceFragment, pa.Table, slice]]:
    start = 0
    for file, fragment in by_file.items():
        for table in store.batches(file):
            yield fragment, table, slice(start, start + len(table))
            start += len(table)


def _merge(
    store: Store,
    task: AssembleTask,
    by_file: dict[str, SourceFragment],
    selection: Selection,
    partition: Partition,
    *,
    keyed: bool,
) -> Partition:
    ends = np.cumsum([fragment.rows for fragment in by_file.values()])
    masks = np.split(selection.kept, ends[:-1])
    used = {file: fragment for (file, fragment), mask in zip(by_file.items(), masks, strict=True) if mask.any()}
    tables = (table for file in used for table in store.batches(file))
    schema, written = col.lossless_schema([store.schema(file) for file in used], tables), 0
    with store.writer() as writer:
        for _, table, span in _walk(store, by_file):
            if not selection.kept[span].any():
                continue
            table = col.widen(table.filter(selection.kept[span]), schema)
            if not keyed:
                hashes = selection.hashes[written : written + len(table)]
                for name, values in ((col.HASH, pa.array(hashes)), (col.KEY, as_text(hashes))):
                    table = table.set_column(schema.get_field_index(name), name, values)
            writer.add(table)
            written += len(table)
        file = writer.finish(
            f"raw-{task.ordinal}", digest(list(by_file), content_sum(selection.hashes, np.zeros(1, np.int8)))
        )
    described = col.describe_schema(pa.schema(field for field in schema if field.name != col.PARTITION))
    return replace(
        partition, file=file, columns=described, sources=sorted(fragment.source for fragment in used.values())
    )


def _reject_duplicates(
    store: Store, by_file: dict[str, SourceFragment], selection: Selection, partition: Partition
) -> Partition:
    with store.writer() as writer:
        for fragment, table, span in _walk(store, by_file):
            for mask, reason in ((selection.repeated, REPEATED_KEY), (selection.superseded, SUPERSEDED_KEY)):
                writer.add(rejects.from_rows(fragment.source, table.filter(mask[span]), reason))
        repeated, superseded = int(selection.repeated.sum()), int(selection.superseded.sum())
        return replace(partition, rejects_file=writer.finish("rejects"), rejected=repeated, superseded=superseded)


def _survey(store: Store, task: AssembleTask, selection: Selection, partition: Partition) -> tuple[Partition, Ranges]:
    size = min(SAMPLE_ROWS, partition.rows)
    highest_sampled = np.partition(selection.hashes, size - 1)[size - 1]
    wanted = {label.row_key: label.label_id for label in task.labels if label.row_key}
    ranges: Ranges = {}
    long_numbers: dict[str, int] = {}
    samples, found = [], []
    content = order = anomalies = seen = 0
    for table in store.batches(partition.file or ""):
        hashes = table[col.HASH].to_numpy()
        content += content_sum(hashes, table[col.LABEL].to_numpy())
        order += order_sum(hashes, np.arange(seen, seen + len(table)))
        seen += len(table)
        labels = apply_labels(table, task.labels)
        table = table.set_column(table.schema.get_field_index(col.LABEL), col.LABEL, pa.array(labels))
        anomalies += int(np.count_nonzero(labels == 1))
        ranges = widened(ranges, table, labels < 0)
        for name in col.user_columns(table.column_names):
            if digits := whole_digits_if_long(table[name]):
                long_numbers[name] = max(digits, long_numbers.get(name, 0))
        samples.append(table.take(np.flatnonzero(hashes <= highest_sampled)))
        if wanted:
            keys = table[col.KEY].cast(pa.string())
            found += [wanted[key] for key in keys.filter(pc.is_in(keys, pa.array(list(wanted)))).to_pylist()]
    sample = pa.concat_tables(samples).drop_columns([col.KEY, col.LINE, col.PARTITION]).sort_by(col.HASH)
    surveyed = replace(
        partition,
        sample_file=store.write("sample", sample),
        labelled_anomalies=anomalies,
        fingerprint=digest(partition.rows, content % (1 << 64), dict(col.kinds_in(partition.columns))),
        order_fingerprint=digest(order % (1 << 64)),
        found_labels=found,
        long_numbers=json.dumps(long_numbers),
    )
    return surveyed, ranges
