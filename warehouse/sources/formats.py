"""Telling a source's format from its content, so that a wrong or missing file ending does no harm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.conform import RawTable
from oddlot.warehouse.sources.delimited import find_layout, read_delimited
from oddlot.warehouse.sources.files import detect_encoding, just_modified, open_bytes, text_blocks
from oddlot.warehouse.sources.model import Chunk, FileNotReady, ReadOptions, SourceFile


def open_table(file: SourceFile, options: ReadOptions) -> RawTable:
    with open_bytes(file) as stream:
        magic = stream.read(4)
    if magic == b"PAR1" or (not magic and file.name.endswith(".parquet") and just_modified(file)):
        from oddlot.warehouse.sources.parquet import read_parquet

        return RawTable(lambda: read_parquet(file), lambda _: False)
    if magic and file.name.lower().endswith((".parquet", ".xlsx")):
        raise OddlotError("its content is not what its name says; it is corrupt, or needs another file ending.")
    return _open_text(file, options)


def _open_text(file: SourceFile, options: ReadOptions) -> RawTable:
    encoding = options.encoding or detect_encoding(file)
    head = next(text_blocks(file, encoding), "")
    if "\0" in head[:1000]:
        raise OddlotError("it is not CSV, Parquet, JSON Lines or a workbook. If it is text, set read.encoding.")
    layout = find_layout(head, options)

    def read() -> Iterator[Chunk]:
        tail = _Tail()
        for chunk in read_delimited(tail.watch(text_blocks(file, encoding)), layout) if layout.names else ():
            if chunk.rejects and chunk.rejects[-1].line == tail.unended_line and just_modified(file):
                raise FileNotReady("its last line is cut short and it has just changed; it may still be being written.")
            yield _without_empty_rows(chunk)

    return RawTable(read, lambda _: True, layout.delimiter)


class _Tail:
    """Keeps the number of the last line seen, if no line break ends it."""

    unended_line: int | None = None

    def watch(self, blocks: Iterator[str]) -> Iterator[str]:
        lines = 1
        for block in blocks:
            lines += block.count("\n")
            self.unended_line = None if block.endswith("\n") else lines
            yield block


def _without_empty_rows(chunk: Chunk) -> Chunk:
    if not all(column.null_count for column in chunk.rows.columns):
        return chunk
    keep = reduce(pc.or_, (column.is_valid() for column in chunk.rows.columns))
    return replace(chunk, rows=chunk.rows.filter(keep), lines=chunk.lines[np.asarray(keep)])
