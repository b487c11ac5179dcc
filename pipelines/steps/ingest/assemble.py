"""The second half of ingest: merge a partition's fragments, and fingerprint and sample the result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.steps.ingest.duplicates import Selection, select_rows
from oddlot.pipelines.steps.ingest.value_ranges import Ranges, widened
from oddlot.pipelines.steps.partition_input import apply_labels
from oddlot.warehouse import columns as col
from oddlot.warehouse.digest import digest
from oddlot.warehouse.storage import rejects
from oddlot.warehouse.storage.hashing import as_text, content_sum, order_sum
from oddlot.warehouse.storage.records import Label, Partition, SourceFragment
from oddlot.warehouse.storage.store import Store

SAMPLE_ROWS = 1024
DUPLICATE_KEY = "duplicate key: a later line, or a file later by name, has the same key in this partition"


@dataclass(frozen=True)
class AssembleTask:
    """`fragments` are in order of precedence."""

    ordinal: int
    partition_key: str
    inputs: str
    fragments: tuple[SourceFragment, ...]
    labels: tuple[Label, ...]
    keyed: bool


def assemble(store: Store, task: AssembleTask) -> tuple[Partition, Ranges]:
    partition = Partition(task.ordinal, task.partition_key, task.inputs, sources=[])
    by_file: dict[str, SourceFragment] = {}
    for fragment in task.fragments:
        if fragment.file:
            by_file.setdefault(fragment.file, fragment)
    if not by_file:
        return partition, {}
    selection = select_rows(store, list(by_file), keyed=task.keyed)
    first, fragment = next(iter(by_file.items()))
    partition = replace(partition, file=first, columns=fragment.columns, sources=[fragment.source])
    if not selection.is_unchanged:
        partition = _merge(store, task, by_file, selection, partition)
    if selection.rejected.any():
        partition = _reject_duplicates(store, by_file, selection, partition)
    rows = len(selection.hashes)
    copies = sum(fragment.rows for fragment in task.fragments) - rows - partition.rejected
    return _survey(store, task, selection, replace(partition, rows=rows, copies=copies))


def _walk(store: Store, by_file: dict[str, SourceFragment]) -> Iterator[tuple[SourceFragment, pa.Table, slice]]:
    start = 0
    for file, fragment in by_file.items():
        for table in store.batches(file):
            yield fragment, table, slice(start, start + len(table))
            start += len(table)


def _merge(
    store: Store, task: AssembleTask, by_file: dict[str, SourceFragment], selection: Selection, partition: Partition
) -> Partition:
    ends = np.cumsum([fragment.rows for fragment in by_file.values()])
    masks = np.split(selection.kept, ends[:-1])
    used = {file: fragment for (file, fragment), mask in zip(by_file.items(), masks, strict=True) if mask.any()}
    schema, written = col.common_schema(store.schema(file) for file in used), 0
    with store.writer() as writer:
        for _, table, span in _walk(store, by_file):
            if not selection.kept[span].any():
                continue
            table = col.widen(table.filter(selection.kept[span]), schema)
            if not task.keyed:
                hashes = selection.hashes[written : written + len(table)]
                for name, values in ((col.HASH, pa.array(hashes)), (col.KEY, as_text(hashes))):
                    table = table.set_column(schema.get_field_index(name), name, values)
            writer.add(table)
            written += len(table)
        file = writer.finish(f"raw-{task.ordinal}", digest(list(by_file)))
    described = col.describe_schema(pa.schema(field for field in schema if field.name != col.PARTITION))
    return replace(
        partition, file=file, columns=described, sources=sorted(fragment.source for fragment in used.values())
    )


def _reject_duplicates(
    store: Store, by_file: dict[str, SourceFragment], selection: Selection, partition: Partition
) -> Partition:
    with store.writer() as writer:
        for fragment, table, span in _walk(store, by_file):
            writer.add(rejects.from_rows(fragment.source, table.filter(selection.rejected[span]), DUPLICATE_KEY))
        return replace(partition, rejects_file=writer.finish("rejects"), rejected=int(selection.rejected.sum()))


def _survey(store: Store, task: AssembleTask, selection: Selection, partition: Partition) -> tuple[Partition, Ranges]:
    size = min(SAMPLE_ROWS, partition.rows)
    highest_sampled = np.partition(selection.hashes, size - 1)[size - 1]
    wanted = {label.row_key: label.label_id for label in task.labels if label.row_key}
    ranges: Ranges = {}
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
    )
    return surveyed, ranges
