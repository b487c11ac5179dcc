"""Whether a database has changed, and when in time, told without fetching its rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddlot.warehouse.engine import identifier
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.databases.connections import Address, Dialect
from oddlot.warehouse.sources.databases.tables import rows_in_range, time_field
from oddlot.warehouse.sources.model import Database, ReadOptions, SourceFile
from oddlot.warehouse.sources.reading import read_source
from oddlot.warehouse.sources.stamps import local_stamp

# A sum of row hashes also notices rows that were corrected or labelled in place, which a count would miss.
ROW_HASH = {"postgresql": "hashtextextended(oddlot_source::text, 0)", "duckdb": "hash(oddlot_source)"}
# Every zone's partitions begin on a quarter of an hour.
QUARTER = timedelta(minutes=15)
EARLIEST_QUARTER = (datetime(1700, 1, 1) - datetime(1970, 1, 1)) // QUARTER
# SQLite limits an expression's depth to 1,000.
COLUMNS_IN_A_TERM = 100


class Checksum(NamedTuple):
    """Of the rows in a quarter of an hour. `start` has a zone if the column has, and is None for rows with no time."""

    start: datetime | None
    rows: int
    total: int


def file_stamp(database: Database, base: Path) -> str | None:
    """Changes when a SQLite or DuckDB file is written, and takes no lock on it. None for a server."""
    address = Address(database.url, base)
    if address.dialect == "postgresql":
        return None
    paths = (Path(f"{address.path}{ending}") for ending in ("", "-wal", ".wal"))
    written = [path.stat() for path in paths if path.exists()]
    return " ".join(local_stamp(status) for status in written if status.st_size)


def checksums(file: SourceFile, options: ReadOptions, *, counts_only: bool = False) -> list[Checksum] | None:
    """Over the file's range. Times held as text or numbers must be fetched to be counted: `counts_only` gives None."""
    assert file.database is not None
    try:
        address = Address(file.database.url, Path(file.location), file.time_limit)
        with address.cursor() as cursor:
            schema, rows = rows_in_range(cursor, address.dialect, file, options)
            time = time_field(schema, options)
            column = identifier(time.name)
            if pa.types.is_timestamp(time.type) or pa.types.is_date(time.type):
                seconds = f"extract(epoch FROM CASE WHEN isfinite({column}) THEN {column} END)"
                total = "0" if counts_only else f"sum({ROW_HASH[address.dialect]})"
                query = f"SELECT floor({seconds} / {QUARTER.seconds})::BIGINT, count(*), CAST({total} AS TEXT) {rows}"
                found = cursor.execute(f"{query} GROUP BY 1").fetchall()
                return [Checksum(_start(quarter, time.type), count, int(total)) for quarter, count, total in found]
    except OddlotError as error:
        raise OddlotError(f"{file.name}: {error}") from None
    if counts_only:
        return None
    query = f"SELECT {column} AS time, {_row_text(schema, address.dialect)} AS content {rows}"
    narrow = ReadOptions("time", timezone=options.timezone, date_format=options.date_format, types={"content": "text"})
    return list(_fetched(replace(file, database=Database(file.database.url, query=query)), narrow))


def _start(quarter: int | None, kind: pa.DataType) -> datetime | None:
    if quarter is None or quarter < EARLIEST_QUARTER:
        return None
    return datetime(1970, 1, 1, tzinfo=UTC if getattr(kind, "tz", None) else None) + quarter * QUARTER


def _row_text(schema: pa.Schema, dialect: Dialect) -> str:
    if dialect != "sqlite":
        return f"CAST({ROW_HASH[dialect]} AS TEXT)"
    values = [f"quote({identifier(name)}) || ','" for name in schema.names]
    terms = (values[start : start + COLUMNS_IN_A_TERM] for start in range(0, len(values), COLUMNS_IN_A_TERM))
    return " || ".join(f"({' || '.join(term)})" for term in terms)


def _fetched(file: SourceFile, options: ReadOptions) -> Iterator[Checksum]:
    from pandas.util import hash_array

    for chunk in read_source(file, options):
        if chunk.rejects:
            yield Checksum(None, len(chunk.rejects), 0)
        times = chunk.rows["time"]
        quarters = times.cast(pa.int64()).to_numpy() // (QUARTER // timedelta(microseconds=1))
        distinct, inverse, counts = np.unique(quarters, return_inverse=True, return_counts=True)
        totals = np.zeros(len(distinct), np.uint64)
        np.add.at(totals, inverse, hash_array(chunk.rows["content"].to_numpy(), categorize=False))
        for quarter, count, total in zip(distinct.tolist(), counts.tolist(), totals.tolist(), strict=True):
            yield Checksum(_start(quarter, times.type), count, total)
