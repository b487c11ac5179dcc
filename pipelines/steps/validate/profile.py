"""One pass over a stored partition, for its metrics."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.errors import DetectorError
from oddlot.detectors.features.roles import choose_columns
from oddlot.detectors.metrics import Profiler
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.pipelines.steps.validate.retyping import Retyped, kinds_to_restore, with_kinds
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import Hashes, hash_rows
from oddlot.warehouse.storage.records import Partition, StoredProfile
from oddlot.warehouse.storage.store import Store


@dataclass(frozen=True)
class ProfileTask:
    """`partition` is None where no source ever had a line for it."""

    ordinal: int
    inputs: str
    partition: Partition | None
    retyped: tuple[Retyped, ...]


def profile_partition(store: Store, monitor: Monitor, task: ProfileTask) -> StoredProfile:
    partition, profiler = task.partition, Profiler(monitor.metric_settings, monitor.period(task.ordinal))
    if partition is None:
        return StoredProfile(task.ordinal, task.inputs, profiler.finish().dump(), "{}")
    shared_times, hashes = _shared_times(store, partition), [np.zeros(0, np.uint64)]
    for rows, times, ranks in metric_batches(store, monitor, task):
        profiler.add(rows, times, ranks)
        # Only rows that share their time can be equal. A copy may have been given a key and a label of its own.
        if len(shared_times):
            values = rows.select([name for name in rows.column_names if name not in (*monitor.key, monitor.label)])
            hashes.append(hash_rows(values.filter(np.isin(times, shared_times))))
    profile = profiler.finish(len(_repeats(np.concatenate(hashes))), partition.rejected, partition.unreadable)
    return StoredProfile(
        task.ordinal, task.inputs, profile.dump(), json.dumps(_feature_kinds(store, monitor, partition))
    )


def metric_batches(
    store: Store, monitor: Monitor, task: ProfileTask
) -> Iterator[tuple[pa.Table, NDArray[np.int64], Hashes]]:
    """The user's columns, the times and the hashes of each batch of rows."""
    if not (task.partition and (file := task.partition.file)):
        return
    kinds = kinds_to_restore(store, file, task.retyped, monitor.key)
    for table in store.batches(file):
        yield with_kinds(table, kinds), times_of(table), table[col.HASH].to_numpy()


def _shared_times(store: Store, partition: Partition) -> NDArray[np.int64]:
    if not partition.file:
        return np.zeros(0, np.int64)
    return np.unique(_repeats(times_of(store.read(partition.file, [col.TIME]))))


def _repeats(values: np.ndarray) -> np.ndarray:
    """Each value once for every time that it recurs."""
    ordered = np.sort(values)
    return np.asarray(ordered[1:][ordered[1:] == ordered[:-1]])


def _feature_kinds(store: Store, monitor: Monitor, partition: Partition) -> dict[str, str]:
    """The kind of each column that a model of this partition would use, and that has values."""
    if not partition.sample_file:
        return {}
    kinds = {name: kind for name, kind in col.kinds_in(partition.columns).items() if kind in col.TYPES}
    sample = col.conform(store.read(partition.sample_file), kinds)
    names = [name for name in monitor.detector.required_columns if name in kinds]
    with suppress(DetectorError):
        if not monitor.features:
            ignored = {*monitor.bookkeeping_columns, col.TIME}
            chosen = choose_columns(sample, None, ignored, time=col.TIME, timezone=monitor.timezone)
            names += [*chosen.numeric, *chosen.categorical]
    return {name: kinds[name] for name in sorted(names) if sample[name].null_count < len(sample)}
