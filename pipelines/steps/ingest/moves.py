"""Keyed rows that their source has rewritten with a time in another partition.

A key need only identify a row within its partition: `store_id` comes again each day. So a stored row is taken to have
moved only where the data shows that a key stands for one row in all, or nothing but the time has changed.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.steps.ingest.rows import Mask, Rows, found_in, has_key_in
from oddlot.warehouse import columns as col
from oddlot.warehouse.sources import ReadOptions
from oddlot.warehouse.storage.records import SourceFragment
from oddlot.warehouse.storage.store import Store


def keys_recur(partitions: Sequence[Rows]) -> bool | None:
    """Whether two partitions share keys. None if there are not two to compare."""
    return bool(has_key_in(*partitions).any()) if len(partitions) == 2 else None


def key_range(table: pa.Table) -> tuple[float, float]:
    """Bounds on integer keys, which spare a search the fragments that cannot hold them. Rounding keeps their order."""
    if not pa.types.is_integer(table[col.KEY].type):
        return -np.inf, np.inf
    least, greatest = pc.min_max(table[col.KEY]).values()
    return float(least.as_py()), float(greatest.as_py())


def moved_rows(
    store: Store,
    options: ReadOptions,
    arrived: Mapping[int, Rows],
    stored: Mapping[int, SourceFragment],
    staying: Mapping[int, Mask],
    *,
    is_unique: bool,
) -> dict[int, Mask]:
    """By partition, the stored rows that would stay, and whose key has arrived in another partition."""
    if not arrived or not stored:
        return {}
    by_partition = [pc.unique(_keys(rows)) for rows in arrived.values()]
    keys = pa.concat_arrays(by_partition)
    if len(pc.unique(keys)) < len(keys):
        return {}
    ranges = [key_range(table) for rows in arrived.values() for table in rows.read([col.KEY])]
    found, matched = {}, []
    for ordinal, fragment in stored.items():
        least, greatest = fragment.key_range or (-np.inf, np.inf)
        if any(low <= greatest and least <= high for low, high in ranges):
            rows = Rows.stored(store, fragment.file, fragment.columns, options.label)
            own = _keys(rows)
            if (mask := _among(own, keys) & staying.get(ordinal, True)).any():
                found[ordinal] = rows, mask
                matched.append(pc.unique(own.filter(mask)))
    if not found or len(pc.unique(pa.concat_arrays(matched))) < (count := sum(map(len, matched))):
        return {}
    are_few_edits = is_unique and 2 * count <= len(keys) + 1
    if are_few_edits or equal_but_for_time(list(found.values()), list(arrived.values()), options.time or ""):
        return {ordinal: mask for ordinal, (_, mask) in found.items()}
    return {}


def equal_but_for_time(old: Sequence[tuple[Rows, Mask]], new: Sequence[Rows], time: str) -> bool:
    """Whether each of the chosen old rows is among the new ones, if their times are left aside."""
    names = frozenset.intersection(*(rows.names for rows, _ in old), *(rows.names for rows in new)) - {time}
    if not names:
        return False
    before = np.concatenate([rows.hashes(names)[mask] for rows, mask in old])
    return bool(found_in(before, np.concatenate([rows.hashes(names) for rows in new])).all())


def _keys(rows: Rows) -> pa.Array:
    return pa.concat_tables(rows.read([col.KEY]))[col.KEY].cast(pa.large_string()).combine_chunks()


def _among(keys: pa.Array, wanted: pa.Array) -> Mask:
    return np.asarray(pc.is_in(keys, wanted))
