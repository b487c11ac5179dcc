"""NumPy arrays, lists, pandas and Arrow as batches, for the Python interface."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Labels, Ranks, column_major
from oddlot.detectors.core.batch import UNKNOWN, Batch
from oddlot.detectors.core.packed import pack, positional_names
from oddlot.detectors.errors import DetectorError

_HASHED_AT_ONCE = 1 << 15  # so that they stay in the cache


def as_batch(rows: Any, labels: Any = None, names: Sequence[str] = (), packed: bool = False) -> Batch:
    """`names` are those that a model was fitted on: a bare array takes them by position, or else is `packed`."""
    if isinstance(rows, Batch):
        return rows
    table = as_table(rows, names, packed)
    return Batch(table, _as_labels(labels, table.num_rows), position_ranks(table.num_rows))


def as_table(rows: Any, names: Sequence[str] = (), packed: bool = False) -> pa.Table:
    try:
        if isinstance(rows, pa.Table):
            return rows
        if hasattr(rows, "iloc") and rows.ndim == 2:
            return pa.Table.from_pandas(rows.rename(columns=str), preserve_index=False, nthreads=1)
        if isinstance(rows, Mapping | pa.RecordBatch):
            return pa.table(rows)
        return _from_array(np.asarray(rows), names, packed)
    except DetectorError:
        raise
    except (ValueError, TypeError, pa.ArrowNotImplementedError) as error:
        raise DetectorError(f"These rows cannot be read as a table: {error}") from error


def position_ranks(count: int) -> Ranks:
    """Distinct, evenly scattered ranks (the SplitMix64 hash of each position)."""
    ranks = np.arange(1, count + 1, dtype=np.uint64)
    for start in range(0, count, _HASHED_AT_ONCE):
        block = ranks[start : start + _HASHED_AT_ONCE]
        block *= 0x9E3779B97F4A7C15
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            block ^= block >> shift
            block *= factor
    return ranks


def _from_array(array: Any, names: Sequence[str], packed: bool) -> pa.Table:
    if array.ndim < 2:
        array = array.reshape(1, -1) if len(names) > 1 else array.reshape(-1, 1)
    if array.ndim != 2:
        raise DetectorError(f"Rows must have one or two dimensions, not {array.ndim}.")
    if names and len(names) != array.shape[1]:
        raise DetectorError(f"The model was fitted on {len(names)} columns, and these rows have {array.shape[1]}.")
    numeric = array.dtype.kind in "iufb"
    if packed and numeric and array.size and array.flags.c_contiguous:
        return pack(array)
    names = list(names or positional_names(array.shape[1]))
    if not numeric:
        return pa.table([pa.array(values.tolist(), from_pandas=True) for values in array.T], names)
    return pa.table([pa.array(values) for values in column_major(array).T], names)


def _as_labels(labels: Any, count: int) -> Labels:
    if labels is None:
        return np.full(count, UNKNOWN, np.int8)
    try:
        values = np.nan_to_num(np.asarray(labels, dtype=float).ravel(), nan=UNKNOWN)
    except (ValueError, TypeError) as error:
        raise DetectorError(f"Labels must be 1, 0, or -1 or missing for unknown: {error}") from error
    if len(values) != count:
        raise DetectorError(f"There are {count} rows and {len(values)} labels.")
    if not np.isin(values, (-1, 0, 1)).all():
        raise DetectorError("Labels must be 1 (anomalous), 0 (normal), or -1 or missing (unknown).")
    return np.asarray(values, np.int8)
