"""Columns of an Arrow table as numbers or text. An absent column reads as all missing."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats, Positions
from oddlot.detectors.core.packed import is_packed, unpack
from oddlot.detectors.errors import DetectorError

_FLOAT = pa.float64()


def column(table: pa.Table, name: str) -> pa.ChunkedArray:
    position = table.schema.get_field_index(name)
    return table.column(position) if position >= 0 else pa.chunked_array([pa.nulls(table.num_rows)])


def numbers(table: pa.Table, names: Sequence[str]) -> Floats:
    """A new (rows, columns) matrix with each column contiguous, and NaN where a value is missing."""
    if is_packed(table):
        return unpack(table)
    if not (names and table.num_rows):
        return np.empty((table.num_rows, len(names)), order="F")
    return np.asarray(_floats(table, names).to_tensor(null_to_nan=True, row_major=False))


def texts(table: pa.Table, name: str) -> pa.Array:
    return _cast(column(table, name), pa.string(), name).combine_chunks()


def instants(table: pa.Table, time: str | None) -> Floats | None:
    """In seconds; None unless every row has a timestamp."""
    if not time:
        return None
    times = seconds(table, time)
    return None if np.isnan(times).any() else times


def seconds(table: pa.Table, time: str | None) -> Floats:
    """Times in seconds since 1970; NaN where a row has no timestamp."""
    times = column(table, time or "")
    if not (pa.types.is_timestamp(times.type) or pa.types.is_date(times.type)):
        return np.full(table.num_rows, np.nan)
    instant = times.cast(pa.timestamp("us", getattr(times.type, "tz", None)), safe=False)
    return numbers(pa.table({"time": instant.cast(pa.int64())}), ["time"])[:, 0] / 1e6


def group_codes(table: pa.Table, names: Sequence[str]) -> Positions:
    """A small number for each row, equal where the rows agree in all these columns."""
    codes = np.zeros(table.num_rows, np.intp)
    for position, name in enumerate(names):
        encoded = texts(table, name).dictionary_encode(null_encoding="encode")
        codes = codes * len(encoded.dictionary) + np.from_dlpack(encoded.indices)
        if position:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes


def _floats(table: pa.Table, names: Sequence[str]) -> pa.Table:
    positions = list(map(table.schema.get_field_index, names))
    if min(positions) >= 0 and all(map(_FLOAT.equals, (chosen := table.select(positions)).schema.types)):
        return chosen
    return pa.Table.from_arrays([_cast(column(table, name), _FLOAT, name) for name in names], list(names))


def _cast(values: pa.ChunkedArray, target: pa.DataType, name: str) -> pa.ChunkedArray:
    if values.type == target:
        return values
    try:
        return values.cast(target, safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        wanted = "numbers" if target == _FLOAT else "categories"
        raise DetectorError(f"Column {name!r} holds {values.type}, which cannot be read as {wanted}.") from error


def wall_clock(moments: pa.Array | pa.ChunkedArray, timezone: str) -> pa.Array:
    """Zoned times as a clock in `timezone` shows them. Unlike Arrow, pandas needs no zone files on the system."""
    import pandas as pd

    utc = pd.DatetimeIndex(np.asarray(moments.cast(pa.timestamp(moments.type.unit))), tz="UTC")
    return pa.array(utc.tz_convert(timezone).tz_localize(None))
