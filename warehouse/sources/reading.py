"""Reading one listed source: telling its format, naming its columns, and noticing that it is still being written."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.files.access import current_stamp, settled_stamp
from oddlot.warehouse.sources.files.header import column_names
from oddlot.warehouse.sources.files.paths import missing_column, path_columns
from oddlot.warehouse.sources.formats import open_table
from oddlot.warehouse.sources.model import CHUNK_BYTES, CHUNK_ROWS, Chunk, FileNotReady, ReadOptions, SourceFile
from oddlot.warehouse.sources.parsing.conform import RawTable, conform
from oddlot.warehouse.sources.parsing.periods import PeriodsOf


def read_source(file: SourceFile, options: ReadOptions, periods_of: PeriodsOf | None = None) -> Iterator[Chunk]:
    """The source's rows in chunks, whose types may differ. An error can come after some: keep none of them then.

    With `periods_of`, no cell of a text file has a say in the types of an earlier period.
    """
    try:
        stamp = None if file.database or file.is_delta else settled_stamp(file)
        chunks = conform(_named(open_table(file, options), file, options), options, periods_of)
        if file.since or file.until:
            from oddlot.warehouse.sources.databases.tables import within_range

            chunks = (within_range(chunk, file, options) for chunk in chunks)
        for chunk in chunks:
            yield from _bounded(chunk)
        if stamp and stamp != current_stamp(file):
            raise FileNotReady("it changed while it was being read.")
    except OddlotError as error:
        raise type(error)(f"{file.name}: {error}") from None
    except FileNotFoundError:
        raise FileNotReady(f"{file.name}: it was moved or removed before it could be read.") from None
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise OddlotError(f"{file.name}: it cannot be read: {error}") from error


def _bounded(chunk: Chunk) -> Iterator[Chunk]:
    """A block of short lines can hold millions of rows, and a batch of long texts gigabytes."""
    size = max(1, min(CHUNK_ROWS, CHUNK_BYTES * len(chunk.lines) // max(1, chunk.rows.nbytes)))
    for start in range(0, max(len(chunk.lines), 1), size):
        rejects = () if start else chunk.rejects
        yield Chunk(chunk.rows.slice(start, size), chunk.lines[start : start + size], rejects)


def _named(table: RawTable, file: SourceFile, options: ReadOptions) -> RawTable:
    from_path: set[str] = set()

    def read() -> Iterator[Chunk]:
        names: list[str] = []
        for chunk in table.read():
            rows = chunk.rows
            if not names:
                added = path_columns("" if file.database or file.is_delta else file.name, rows.column_names, options)
                names = column_names([*rows.column_names, *added], options)
                from_path.update(names[rows.num_columns :])
                if absent := [key for key in options.key if key not in names]:
                    raise missing_column(absent[0], "key", names)
            constants = [pa.repeat(pa.scalar(value, pa.string()), rows.num_rows) for value in added.values()]
            yield replace(chunk, rows=pa.Table.from_arrays([*rows.columns, *constants], names))

    return RawTable(read, lambda name: name in from_path or table.untyped(name), table.delimiter)
