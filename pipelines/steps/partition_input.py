"""A stored partition as the batches that detectors take."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddlot.detectors.core.batch import ANOMALOUS, Batch, Memory
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.pipelines.steps.spoiled import Spoiled
from oddlot.warehouse import columns as col
from oddlot.warehouse.misfits import MISFITS
from oddlot.warehouse.storage.ledger import microseconds
from oddlot.warehouse.storage.records import Label, Partition
from oddlot.warehouse.storage.store import BATCH_ROWS, Store

Kinds = Mapping[str, str]
UNKNOWN = -1


@dataclass(frozen=True)
class PartitionInput:
    """A partition as one step's input. `identity` changes with anything that the step could see."""

    partition: Partition
    identity: str
    labels: tuple[Label, ...] = ()
    labels_digest: str = ""
    past: tuple["PartitionInput", ...] = ()
    hides_labels: bool = False
    only_anomalies: bool = False
    # Set where the step learns from the partition.
    spoiled: Spoiled = field(default_factory=Spoiled)
    follows_level: bool = False  # its model reads `past`, though the detector does not ask for it

    @property
    def anomalies(self) -> int:
        return 0 if self.hides_labels else self.partition.labelled_anomalies

    @property
    def rows(self) -> int:
        return self.anomalies if self.only_anomalies else self.partition.rows


def apply_labels(table: pa.Table, labels: Sequence[Label]) -> NDArray[np.int8]:
    """The source's labels under the user's: a row's own label beats a range's, and a short range a long one's."""
    verdicts: NDArray[np.int8] = table[col.LABEL].to_numpy()
    if not labels:
        return verdicts
    verdicts, times = verdicts.copy(), times_of(table)
    ranges = [label for label in labels if label.row_key is None]
    for label in sorted(ranges, key=lambda label: (label.starts_at - label.ends_at, label.starts_at)):
        verdicts[(times >= microseconds(label.starts_at)) & (times < microseconds(label.ends_at))] = label.is_anomaly
    for verdict in (False, True):
        if keys := [label.row_key for label in labels if label.row_key and label.is_anomaly == verdict]:
            verdicts[pc.is_in(table[col.KEY].cast(pa.string()), pa.array(keys)).to_numpy()] = verdict
    return verdicts


def anomalous_keys(store: Store, part: PartitionInput) -> pa.ChunkedArray:
    """As text, the keys of the rows that are labelled anomalous."""
    tables = store.batches(part.partition.file or "", [col.KEY, col.TIME, col.LABEL]) if part.anomalies else ()
    keys = [table[col.KEY].filter(apply_labels(table, part.labels) == ANOMALOUS).cast(pa.string()) for table in tables]
    return pa.chunked_array([chunk for each in keys for chunk in each.chunks], pa.string())


def read_part(
    store: Store, part: PartitionInput, memory: Memory, columns: Sequence[str] | None
) -> Iterator[tuple[pa.Table, pa.Table | None]]:
    """Stored rows with their effective labels, each table beside the rows that came just before it."""
    wanted = columns and [
        *dict.fromkeys([*columns, *part.spoiled.tested_columns]),
        col.TIME,
        col.HASH,
        col.LABEL,
        MISFITS,
        *([col.KEY] if part.labels or part.past else []),
    ]
    stored = store.batches(part.partition.file or "", wanted)
    if part.follows_level:
        yield _beside_recent_rows(store, part, pa.concat_tables(stored), wanted)
        return
    tables = (without_spoiled(_labelled(table, part), part, keep_places=bool(memory)) for table in stored)
    if not memory:
        yield from ((table, None) for table in tables if len(table))
        return
    rows = pa.concat_tables(tables).sort_by(col.TIME)
    past = rows.slice(0, 0)
    for earlier in part.past:
        before = _labelled(store.read(earlier.partition.file or "", wanted), earlier)
        past = memory.trim(col.stack([past, before.sort_by(col.TIME)]), col.TIME)
    step = max(len(rows), 1) if memory.whole else BATCH_ROWS
    for start in range(0, len(rows), step):
        table = rows.slice(start, step)
        yield table, past
        if start + step < len(rows):
            past = memory.trim(col.stack([past, table]), col.TIME)


def _beside_recent_rows(
    store: Store, part: PartitionInput, stored: pa.Table, columns: Sequence[str] | None
) -> tuple[pa.Table, pa.Table]:
    """A moving level takes what came before each row from all rows at hand, in any order, scored or not."""
    rows = without_spoiled(_labelled(stored, part), part, keep_places=False)
    others = stored.filter(pc.invert(pc.is_in(stored[col.HASH], rows[col.HASH].combine_chunks())))
    return rows, col.stack([*(store.read(each.partition.file or "", columns) for each in part.past), others])


def _labelled(table: pa.Table, part: PartitionInput) -> pa.Table:
    if not (part.labels or part.hides_labels or part.only_anomalies):
        return table
    labels = np.full(len(table), UNKNOWN, np.int8) if part.hides_labels else apply_labels(table, part.labels)
    table = table.set_column(table.schema.get_field_index(col.LABEL), col.LABEL, pa.array(labels))
    return table.filter(labels == 1) if part.only_anomalies else table


def without_spoiled(table: pa.Table, part: PartitionInput, *, keep_places: bool) -> pa.Table:
    """Spoiled rows go, unless labelled anomalous. With `keep_places` they stay as anomalies, which never train."""
    if not part.spoiled.rows:
        return table
    labels = table[col.LABEL].to_numpy()
    spoiled = part.spoiled.mask(table)
    if not keep_places:
        return table.filter(~spoiled | (labels == ANOMALOUS))
    marked = pa.array(np.where(spoiled, np.int8(ANOMALOUS), labels))
    return table.set_column(table.schema.get_field_index(col.LABEL), col.LABEL, marked)


def only(kinds: Kinds, columns: Iterable[str]) -> dict[str, str]:
    return {name: kinds[name] for name in columns if name in kinds}


def as_batch(table: pa.Table, past: pa.Table | None, kinds: Kinds) -> Batch:
    batch = Batch(col.conform(table, kinds), table[col.LABEL].to_numpy(), table[col.HASH].to_numpy())
    return (
        batch if past is None else replace(batch, past=col.conform(past, kinds), past_labels=past[col.LABEL].to_numpy())
    )
