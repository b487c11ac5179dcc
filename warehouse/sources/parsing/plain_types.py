"""The few types that the rest of oddlot handles, for the many that Parquet and databases have."""

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.decimals import MOST_DIGITS, as_decimals, as_floats
from oddlot.warehouse.sources.parsing.dates import NAIVE
from oddlot.warehouse.sources.parsing.times import ABSOLUTE


def is_exact(kind: pa.DataType) -> bool:
    """A decimal, or PostgreSQL's `numeric`, which its driver gives as text."""
    return pa.types.is_decimal(kind) or (isinstance(kind, pa.OpaqueType) and kind.type_name == "numeric")


def as_numerals(values: pa.Array) -> pa.Array:
    return values.storage if isinstance(values.type, pa.OpaqueType) else values.cast(pa.string())


def _exact(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_decimal(kind) and kind.precision <= MOST_DIGITS and 0 <= kind.scale <= kind.precision:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    numerals = as_numerals(values)
    decimals = as_decimals(numerals) if isinstance(kind, pa.OpaqueType) else None
    return as_floats(numerals) if decimals is None else decimals


def plainest(values: pa.Array) -> pa.Array:
    kind, types = values.type, pa.types
    if kind in (pa.float64(), pa.int64(), pa.uint64(), pa.string()):
        return values
    if types.is_dictionary(kind):
        return plainest(values.dictionary_decode())
    if kind == pa.uuid():
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    if is_exact(kind):
        return _exact(values)
    if isinstance(kind, pa.BaseExtensionType):
        return plainest(values.storage)
    if types.is_floating(kind):
        return values.cast(pa.float64(), safe=False)
    if types.is_integer(kind):
        return values.cast(pa.int64())
    if types.is_timestamp(kind):
        return values.cast(ABSOLUTE if kind.tz else NAIVE, safe=False)
    if types.is_duration(kind):
        return pc.divide(values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), False), 1e6)
    if types.is_large_string(kind) or types.is_string_view(kind) or types.is_time(kind):
        return values.cast(pa.string())
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return pa.array([None if value is None else value.hex() for value in values.to_pylist()], pa.string())
    if types.is_interval(kind):
        spans = values.to_pylist()
        seconds = [span and (span.months * 30 + span.days) * 86_400 + span.nanoseconds / 1e9 for span in spans]
        return pa.array(seconds, pa.float64())
    return values
