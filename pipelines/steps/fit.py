"""Fit: choose features and transforms from samples, summarise each training partition, and merge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.base import GROUPING_ROWS, PREPARATION_ROWS, Detector, Model, Preparation
from oddlot.detectors.core.batch import Batch, Memory
from oddlot.detectors.core.summary import Summary
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.kinds import load_model
from oddlot.pipelines.steps.partition_input import UNKNOWN, Kinds, PartitionInput, as_batch, read_part, without_spoiled
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import hash_rows
from oddlot.warehouse.storage.records import StoredFit
from oddlot.warehouse.storage.store import Store

MOST_SEGMENTS = 100_000


@lru_cache(maxsize=64)
def _sample(store: Store, file: str) -> pa.Table:
    return store.read(file)


@lru_cache(maxsize=32)
def stored_model(store: Store, file: str) -> Model:
    return load_model(store.read_text(file))


def has_too_many_segments(store: Store, columns: Sequence[str], parts: Sequence[PartitionInput]) -> bool:
    seen = np.zeros(0, np.uint64)
    for part in parts:
        for table in store.batches(part.partition.file or "", columns):
            if len(seen := np.union1d(seen, hash_rows(table))) > MOST_SEGMENTS:
                return True
    return False


def prepare(
    store: Store, detector: Detector, task: tuple[Sequence[PartitionInput], Kinds]
) -> Preparation | DetectorError:
    try:
        return detector.prepare(training_sample(store, *task, GROUPING_ROWS if detector.adapts else PREPARATION_ROWS))
    except DetectorError as error:
        return error


def training_sample(store: Store, parts: Sequence[PartitionInput], kinds: Kinds, size: int = PREPARATION_ROWS) -> Batch:
    """Of whole rows, so a partition with a spoiled column gives none."""
    parts = [part for part in parts if not part.spoiled.columns] or parts
    total = sum(part.rows for part in parts)
    # Samples are in hash order, so any head of one is a fair sample too.
    heads = [_sample(store, part.partition.sample_file or "").slice(0, -(-size * part.rows // total)) for part in parts]
    heads = [without_spoiled(head, part, keep_places=False) for head, part in zip(heads, parts, strict=True)]
    if any(head.schema != heads[0].schema for head in heads):
        heads = [_with_kinds(head, kinds) for head in heads]
    batch = as_batch(col.stack(heads).combine_chunks(), None, kinds)
    hidden = np.repeat([part.hides_labels for part in parts], [len(head) for head in heads])
    return replace(batch, labels=np.where(hidden, np.int8(UNKNOWN), batch.labels))


def _with_kinds(sample: pa.Table, kinds: Kinds) -> pa.Table:
    conformed = col.conform(sample, kinds)
    return conformed.append_column(col.LABEL, sample[col.LABEL]).append_column(col.HASH, sample[col.HASH])


def summarise(
    store: Store, memory: Memory, task: tuple[PartitionInput, Mapping[str, tuple[Preparation, Kinds]]]
) -> dict[str, Summary | DetectorError]:
    """Read a partition once for all the summaries that are wanted of it."""
    part, wanted = task
    columns = [name for _, kinds in wanted.values() for name in kinds]
    summaries: dict[str, Summary] = {}
    try:
        for table, past in read_part(store, part, memory, columns):
            for key, (preparation, kinds) in wanted.items():
                summary = preparation.summarise(replace(as_batch(table, past, kinds), withheld=part.spoiled.columns))
                summaries[key] = Summary.merge([summaries[key], summary]) if key in summaries else summary
    except DetectorError as error:
        return dict.fromkeys(wanted, error)
    return {**summaries}


def fit(store: Store, task: tuple[str, Preparation, Sequence[Summary | DetectorError]]) -> StoredFit | DetectorError:
    fit_id, preparation, summaries = task
    if errors := [summary for summary in summaries if isinstance(summary, DetectorError)]:
        return errors[0]
    try:
        merged = Summary.merge([summary for summary in summaries if isinstance(summary, Summary)])
        model = preparation.fit(merged)
    except DetectorError as error:
        return error
    return StoredFit(
        fit_id, store.write_text("model", model.dump()), int(merged.count), model.memory.duration.total_seconds()
    )
