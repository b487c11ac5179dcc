"""Parquet files, in batches."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from oddlot.warehouse.sources.files.access import open_bytes
from oddlot.warehouse.sources.model import (
    CHUNK_BYTES,
    CHUNK_ROWS,
    TEXT_CHUNK_ROWS,
    Chunk,
    FileNotReady,
    SourceFile,
    check_width,
    numbered,
)

MAGIC = b"PAR1"
CHUNK_CELLS = 16_000_000
MEASURED_ROWS = 64


def read_parquet(file: SourceFile) -> Iterator[Chunk]:
    with open_bytes(file) as stream:
        if stream.size() < 3 * len(MAGIC) or stream.read_at(len(MAGIC), stream.size() - len(MAGIC)) != MAGIC:
            raise FileNotReady("its Parquet footer is missing; it is cut short or still being written.")
        # Spark's 96-bit times overflow nanoseconds outside the years 1677 to 2262.
        reader = parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, pre_buffer=False)
        check_width(len(reader.schema_arrow))
        first = 1
        for batch in reader.iter_batches(_batch_rows(reader), use_threads=False):
            if first == 1:
                empty = [place for place in range(batch.num_columns) if _is_empty(stream, batch, place)]
            for place in empty:
                batch = batch.set_column(place, batch.schema.names[place], pa.nulls(batch.num_rows))
            yield numbered(pa.Table.from_batches([batch]), first)
            first += batch.num_rows


def _batch_rows(reader: parquet.ParquetFile) -> int:
    metadata = reader.metadata
    size = min(CHUNK_ROWS, CHUNK_CELLS // max(1, metadata.num_columns))
    if all(column.physical_type != "BYTE_ARRAY" for column in metadata.schema):
        return int(size)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_bytes = [group.total_byte_size / group.num_rows for group in groups if group.num_rows]
    # Repeated text is stored once, so the footer's sizes can be far too small.
    if metadata.num_rows > TEXT_CHUNK_ROWS:
        head = next(reader.iter_batches(MEASURED_ROWS, use_threads=False))
        row_bytes.append(head.nbytes / len(head))
    return max(1, int(min(size, CHUNK_BYTES // max([1, *row_bytes]))))


def _is_empty(stream: pa.NativeFile, first: pa.RecordBatch, place: int) -> bool:
    """An empty column's type is often a writer's guess, and must not clash with that in other files."""
    if first.column(place).null_count < first.num_rows:
        return False
    batches = parquet.ParquetFile(stream).iter_batches(
        TEXT_CHUNK_ROWS, columns=[first.schema.names[place]], use_threads=False
    )
    return all(column.null_count == len(column) for batch in batches for column in batch.columns)
