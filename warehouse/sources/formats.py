"""Telling a source's format from its content, so that a wrong or missing file ending does no harm."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.files.access import detect_encoding, just_modified, open_bytes, text_blocks
from oddlot.warehouse.sources.files.delimited import read_delimited, sniff_format
from oddlot.warehouse.sources.files.tidying import tidy
from oddlot.warehouse.sources.model import Chunk, FileNotReady, ReadOptions, SourceFile
from oddlot.warehouse.sources.parsing.conform import RawTable

JSON_START = re.compile(r'\s*(?:(?:#|//|```).*\s+)?(\[\s*)?\{\s*["}]')
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(file: SourceFile, options: ReadOptions) -> RawTable:
    if file.database:
        from oddlot.warehouse.sources.databases.tables import open_database

        return open_database(file, options)
    if file.is_delta:
        from oddlot.warehouse.sources.files.delta import read_delta

        return RawTable(lambda: read_delta(file), lambda _: False)
    with open_bytes(file) as stream:
        magic = stream.read(16)
    if magic.startswith(b"PAR1") or (len(magic) < 4 and file.name.endswith(".parquet") and just_modified(file)):
        from oddlot.warehouse.sources.files.parquet import read_parquet

        return RawTable(lambda: read_parquet(file), lambda _: False)
    if magic.startswith(WORKBOOK_MAGIC):
        from oddlot.warehouse.sources.files.workbook import read_workbook

        return RawTable(lambda: map(tidy, read_workbook(file, options)), lambda _: True)
    if magic.startswith(b"SQLite format") or magic[8:12] == b"DUCK":
        raise OddlotError("it is a database. Give it as sqlite:///PATH or duckdb:///PATH, with a table or a query.")
    if magic and file.name.lower().endswith((".parquet", ".xlsx")):
        raise OddlotError("its content is not what its name says; it is corrupt, or needs another file ending.")
    return _open_text(file, options)


def _open_text(file: SourceFile, options: ReadOptions) -> RawTable:
    blocks = partial(text_blocks, file, options.encoding or detect_encoding(file), strict=bool(options.encoding))
    head = next(blocks(), "")
    if "\0" in head[:1000].partition("\n")[0]:
        raise OddlotError("it is not CSV, Parquet, JSON Lines or a workbook. If it is text, set read.encoding.")
    if start := JSON_START.match(head):
        from oddlot.warehouse.sources.files.json_lines import array_as_lines, read_json_lines

        lines: Callable[[], Iterator[str]] = (lambda: array_as_lines(blocks())) if start[1] else blocks
        return RawTable(lambda: _read_whole_lines(file, lines(), partial(read_json_lines, lines)), lambda _: True)
    csv_format = sniff_format(head, file.name, options)
    if not csv_format.names:
        return RawTable(lambda: iter(()), lambda _: True)
    parse = partial(read_delimited, csv_format)
    return RawTable(lambda: map(tidy, _read_whole_lines(file, blocks(), parse)), lambda _: True, csv_format.delimiter)


def _read_whole_lines(
    file: SourceFile, blocks: Iterator[str], parse: Callable[[Iterator[str]], Iterator[Chunk]]
) -> Iterator[Chunk]:
    """Parses the blocks, unless a fresh file ends in a broken row that no line break follows."""
    unended = False

    def watched() -> Iterator[str]:
        nonlocal unended
        for block in blocks:
            unended = not block.endswith("\n")
            yield block

    ends_broken = False
    for chunk in parse(watched()):
        ends_broken = bool(chunk.rejects) and chunk.rejects[-1].line > chunk.lines.max(initial=0)
        yield chunk
    if unended and ends_broken and just_modified(file):
        raise FileNotReady("its last line is cut short and it has just changed; it may still be being written.")
