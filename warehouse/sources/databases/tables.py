"""A table or query in PostgreSQL, SQLite or DuckDB, read over a range of time."""

import csv
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.engine import identifier, literal
from oddlot.warehouse.sources.databases.connections import Address, Dialect
from oddlot.warehouse.sources.files.header import column_names
from oddlot.warehouse.sources.files.paths import missing_column
from oddlot.warehouse.sources.model import (
    CHUNK_ROWS,
    TEXT_CHUNK_ROWS,
    Chunk,
    Database,
    ReadOptions,
    SourceFile,
    numbered,
)
from oddlot.warehouse.sources.parsing.cells import where
from oddlot.warehouse.sources.parsing.conform import RawTable

# Wider than any difference between time zones.
ROUGH_CUT_MARGIN = timedelta(days=2)
# From 2001 to 2030, no count of seconds can be mistaken for digits such as 2024013109.
FIRST_SURE_EPOCH, LAST_SURE_EPOCH = 1_000_000_000, 1_900_000_000
UNITS_IN_A_SECOND = (1, 10**3, 10**6, 10**9)


def list_database(database: Database, base: Path, since: datetime | None, until: datetime | None) -> SourceFile:
    """It has no stamp: `checksums` tells what has changed."""
    relation = database.table or "query " + hashlib.sha256((database.query or "").encode()).hexdigest()[:8]
    return SourceFile(f"{database.public_url} {relation}", "", str(base), database=database, since=since, until=until)


def open_database(file: SourceFile, options: ReadOptions) -> RawTable:
    assert file.database is not None
    address = Address(file.database.url, Path(file.location), file.time_limit)

    def read() -> Iterator[Chunk]:
        with address.cursor() as cursor:
            schema, rows = rows_in_range(cursor, address.dialect, file, options)
            keys = [name in options.key for name in column_names(schema.names, options)]
            values = (_value(field, address.dialect, key) for field, key in zip(schema, keys, strict=True))
            first = 1
            for batch in _batches(cursor, address.dialect, f"SELECT {', '.join(values)} {rows}"):
                columns = batch.columns
                if address.dialect == "sqlite" and batch.num_rows:
                    columns = [where(pc.not_equal(column, ""), column) for column in columns]
                if batch.num_rows:
                    yield numbered(pa.Table.from_arrays(columns, schema.names), first)
                first += batch.num_rows

    return RawTable(read, lambda _: address.dialect == "sqlite")


def within_range(chunk: Chunk, file: SourceFile, options: ReadOptions) -> Chunk:
    """The exact cut; for times held as text or numbers the query could only make a rough one."""
    if options.time is None:
        return chunk
    times = chunk.rows[options.time]
    since, until = _bounds(file, "UTC" if times.type.tz else options.timezone)
    moments = times.to_numpy()
    keep = moments >= np.datetime64(since) if since else np.ones(len(moments), np.bool_)
    if until:
        keep &= moments < np.datetime64(until)
    return chunk if keep.all() else replace(chunk, rows=chunk.rows.filter(keep), lines=chunk.lines[keep])


def _batches(cursor: Any, dialect: Dialect, query: str) -> pa.RecordBatchReader:
    if dialect == "duckdb":
        rows = cursor.sql(query)
        has_text = any(kind.id in ("varchar", "blob", "list", "struct", "map") for kind in rows.types)
        return rows.to_arrow_reader(TEXT_CHUNK_ROWS if has_text else CHUNK_ROWS)
    return cursor.execute(query).fetch_record_batch()


def rows_in_range(cursor: Any, dialect: Dialect, file: SourceFile, options: ReadOptions) -> tuple[pa.Schema, str]:
    """The source's columns, and the FROM and WHERE that select its rows. Rows without a time come too, as rejects."""
    assert file.database is not None
    if file.database.table is not None:
        relation = ".".join(map(identifier, next(csv.reader([file.database.table], delimiter="."))))
    else:
        relation = f"({(file.database.query or '').strip().rstrip(';')}\n)"
    rows = f"FROM {relation} AS oddlot_source"
    schema = _batches(cursor, dialect, f"SELECT * {rows} LIMIT 0").read_all().schema
    if options.time is None:
        return schema, rows
    time = time_field(schema, options)
    conditions = _conditions(time, dialect, file, options)
    return schema, f"{rows} WHERE {identifier(time.name)} IS NULL OR ({' AND '.join(conditions or ['TRUE'])})"


def time_field(schema: pa.Schema, options: ReadOptions) -> pa.Field:
    names = column_names(schema.names, options)
    if options.time not in names:
        raise missing_column(options.time or "", "time", names)
    return schema.field(names.index(options.time))


def _conditions(time: pa.Field, dialect: Dialect, file: SourceFile, options: ReadOptions) -> list[str]:
    column, kind = identifier(time.name), time.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        cast, zone = ("TIMESTAMPTZ", "+00") if getattr(kind, "tz", None) else ("TIMESTAMP", "")
        bounds = zip((">=", "<"), _bounds(file, "UTC" if zone else options.timezone), strict=True)
        return [f"{column} {sign} {cast} {literal(f'{bound}{zone}')}" for sign, bound in bounds if bound]
    if options.date_format and not options.date_format.startswith(("epoch", "%Y-%m-%d")):
        return []
    # Text and numbers are cut roughly: only ISO dates and epoch counts that are surely outside stay behind.
    outside = []
    if dialect == "sqlite" or pa.types.is_string(kind):
        iso = f"{column} LIKE '____-__-__%'"
        if file.since:
            outside.append(f"{iso} AND {column} < '{file.since - ROUGH_CUT_MARGIN:%Y-%m-%d}'")
        if file.until:
            outside.append(f"{iso} AND {column} > '{file.until + ROUGH_CUT_MARGIN:%Y-%m-%d}'")
    if file.since and (dialect == "sqlite" or pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        last = min(int(file.since.timestamp()) - 1, LAST_SURE_EPOCH)
        outside += [f"{column} + 0 BETWEEN {FIRST_SURE_EPOCH * unit} AND {last * unit}" for unit in UNITS_IN_A_SECOND]
    return [f"NOT ({condition})" for condition in outside]


def _bounds(file: SourceFile, timezone: str) -> list[datetime | None]:
    zone = UTC if timezone == "UTC" else ZoneInfo(timezone)
    return [bound and bound.astimezone(zone).replace(tzinfo=None) for bound in (file.since, file.until)]


def _value(field: pa.Field, dialect: Dialect, is_key: bool) -> str:
    """The column as the driver can carry it."""
    column = identifier(field.name)
    if dialect == "sqlite":  # any cell may hold any type; the exponent marks a true number
        whole = f"{column} = round({column}) AND abs({column}) < 1e15"
        real = f"CASE WHEN {whole} THEN CAST({column} AS TEXT) ELSE printf('%!.17e', {column}) END"
        cases = f"WHEN 'real' THEN {real} WHEN 'blob' THEN hex({column}) WHEN 'null' THEN ''"
        return f"CASE typeof({column}) {cases} ELSE CAST({column} AS TEXT) END"
    if pa.types.is_timestamp(field.type) or pa.types.is_date(field.type):
        return f"CASE WHEN isfinite({column}) THEN {column} END"
    if dialect == "postgresql":
        name = (field.metadata or {}).get(b"POSTGRESQL:type")
        if name in (b"numeric", b"money") and not is_key:
            return f"{column}::numeric"  # the driver gives money as a count of cents
        if isinstance(field.type, pa.BaseExtensionType) or pa.types.is_nested(field.type):
            return f"{column}::text"
    return column
