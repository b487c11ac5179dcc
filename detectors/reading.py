"""Columns of an Arrow table as numbers or text. An absent column reads as all missing."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oddlot.detectors.arrays import Floats, Positions
from oddlot.detectors.errors import DetectorError

_FLOAT = pa.float64()


def column(table: pa.Table, name: str) -> pa.ChunkedArray:
    position = table.schema.get_field_index(name)
    return table.column(position) if position >= 0 else pa.chunked_array([pa.nulls(table.num_rows)])


def numbers(table: pa.Table, names: Sequence[str]) -> Floats:
    """A new (rows, columns) matrix with each column contiguous, and NaN where a value is missing."""
    matrix = np.empty((len(names), table.num_rows))
    for target, name in zip(matrix, names, strict=True):
        start = 0
        for chunk in _cast(column(table, name), _FLOAT, name).chunks:
            target[start : start + len(chunk)] = _floats(chunk)
            start += len(chunk)
    return matrix.T


def texts(table: pa.Table, name: str) -> pa.Array:
    return _cast(column(table, name), pa.string(), name).combine_chunks()


def instants(table: pa.Table, time: str | None) -> Floats | None:
    """Times as numbers in some unit; None unless every row has a timestamp."""
    times = column(table, time or "")
    if not pa.types.is_timestamp(times.type) or times.null_count:
        return None
    return numbers(pa.table({"time": times.cast(pa.int64())}), ["time"])[:, 0]


def group_codes(table: pa.Table, names: Sequence[str]) -> Positions:
    """A small number for each row, equal where the rows agree in all these columns."""
    codes = np.zeros(table.num_rows, np.intp)
    for position, name in enumerate(names):
        encoded = texts(table, name).dictionary_encode(null_encoding="encode")
        codes = codes * len(encoded.dictionary) + np.from_dlpack(encoded.indices)
        if position:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes


def _floats(chunk: pa.Array) -> Floats:
    # `to_numpy` imports pandas, which takes longer than scoring a partition.
    return np.asarray(chunk.to_numpy(zero_copy_only=False) if chunk.null_count else np.from_dlpack(chunk))


def _cast(values: pa.ChunkedArray, target: pa.DataType, name: str) -> pa.ChunkedArray:
    if values.type == target:
        return values
    try:
        return values.cast(target, safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        wanted = "numbers" if target == _FLOAT else "categories"
        raise DetectorError(f"Column {name!r} holds {values.type}, which cannot be read as {wanted}.") from error
