"""Writing rows out as CSV, Parquet or a table in the user's own DuckDB file, whole or not at all."""

import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from oddlot.warehouse.engine import Connection, connect, identifier
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing.spreadsheet import csv_blocks

BATCH_ROWS = 65_536
DATABASE_ENDINGS = (".duckdb", ".db", ".ddb")


@dataclass(frozen=True)
class Range:
    """Whole partitions, from the key `first` to the key `last`, which span the half-open time from start to end."""

    first: str | None = None
    last: str | None = None
    start: datetime | None = None
    end: datetime | None = None


def select_rows(connection: Connection, schema: str, relation: str, within: Range) -> pa.RecordBatchReader:
    listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY 1"
    relations = [name for (name,) in connection.execute(listing, [schema]).fetchall()]
    if relation not in relations:
        raise OddlotError(f"{schema} has no relation {relation!r}. Choose from: {', '.join(relations)}.")
    rows = connection.sql(f"SELECT * FROM {identifier(schema)}.{identifier(relation)}")
    for condition in _conditions(relation, rows.columns, within):
        rows = rows.filter(condition)
    return rows.to_arrow_reader(BATCH_ROWS)


def _conditions(relation: str, columns: list[str], within: Range) -> Iterator[duckdb.Expression]:
    """Rows of the range's partitions; or, for what lasts a while, those that overlap its time."""
    if within == Range():
        return
    spans = [("partition_key",) * 2, ("first_partition",) * 2, ("started_at", "ended_at"), ("starts_at", "ends_at")]
    if not (span := next((span for span in spans if set(span) <= set(columns)), None)):
        raise OddlotError(f"{relation} has no partition or time to cut it by; export it without --from and --to.")
    begins, ends = map(duckdb.ColumnExpression, span)
    keyed = span[0] == span[1]
    if within.first:
        yield ends >= duckdb.ConstantExpression(within.first if keyed else within.start)
    if within.last:
        yield (
            begins <= duckdb.ConstantExpression(within.last)
            if keyed
            else begins < duckdb.ConstantExpression(within.end)
        )


def export_rows(
    rows: pa.RecordBatchReader, target: Path, table: str, *, force: bool, sources: Collection[Path] = ()
) -> int:
    """Gives the number of rows written. Not even `force` replaces one of `sources`, or anything under one."""
    target = _outside(target, sources)
    written = 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal written
        for batch in rows:
            written += batch.num_rows
            yield batch

    try:
        _write(pa.RecordBatchReader.from_batches(rows.schema, counted()), target, table, force)
    except (OSError, duckdb.Error) as error:
        raise OddlotError(f"Cannot write {target}: {getattr(error, 'strerror', None) or error}") from error
    return written


def export_text(text: str, target: Path, *, force: bool, sources: Collection[Path] = ()) -> None:
    with _draft_of(_outside(target, sources), force) as draft:
        draft.write_text(text, encoding="utf-8")


def _outside(target: Path, sources: Collection[Path]) -> Path:
    target = target.resolve()
    if any(target.is_relative_to(source.resolve()) for source in sources):
        raise OddlotError(f"{target} belongs to a source or to oddlot's own storage. Write somewhere else.")
    return target


def _write(rows: pa.RecordBatchReader, target: Path, table: str, force: bool) -> None:
    ending = target.suffix.lower()
    writers: dict[str, Callable[[pa.RecordBatchReader, Path], None]] = {".csv": _write_csv, ".parquet": _write_parquet}
    if ending in DATABASE_ENDINGS:
        _write_table(rows, target, table, force)
    elif ending not in writers:
        raise OddlotError(f"End the name {target.name!r} in .csv, .parquet or .duckdb, which sets the format.")
    else:
        with _draft_of(target, force) as draft:
            writers[ending](rows, draft)


@contextmanager
def _draft_of(target: Path, force: bool) -> Iterator[Path]:
    if target.exists() and not force:
        raise OddlotError(f"{target} exists. Choose another name, or replace it with --force.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(target.stat().st_mode & 0o777 | 0o200 if target.exists() else 0o666)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_csv(rows: pa.RecordBatchReader, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(csv_blocks(rows))


def _write_parquet(rows: pa.RecordBatchReader, path: Path) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(path, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)


def _write_table(rows: pa.RecordBatchReader, path: Path, table: str, force: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with connect(path) as connection:
        listing = "SELECT 1 FROM information_schema.tables WHERE table_schema = 'main' AND lower(table_name) = lower(?)"
        if connection.execute(listing, [table]).fetchall() and not force:
            raise OddlotError(f"{path} has a table {table!r}. Name another with --table, or replace it with --force.")
        connection.register("__oddlot_rows", rows)
        connection.execute(f"CREATE OR REPLACE TABLE {identifier(table)} AS SELECT * FROM __oddlot_rows")
