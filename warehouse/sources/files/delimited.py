"""CSV and its kin as columns of text, with the true line of every row."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.files.header import ABOVE_HEADER, FIGURE, HEAD_ROWS, find_header, without_trailing_blanks
from oddlot.warehouse.sources.model import MAX_LINE, Chunk, ReadOptions, Reject, numbered

# The header is looked for in this much of the file.
HEAD_CHARACTERS = 200_000
# The delimiter is guessed from less, as CleverCSV is slow: whole lines up to the first limit, cut at the second.
SNIFFED_LINES = 30
SNIFFED_CHARACTERS, MOST_SNIFFED_CHARACTERS = 10_000, 30_000
# Without figures to go by, a few lines of prose may have as many commas as a row by chance.
LEAST_SWALLOWED_TEXT_ROWS = 5
LONE_DECIMAL_COLUMN = re.compile(r"[^,;\t|\n]+(?=\n[^,]*,)(\n(-?[\d.]+(,\d+)?)?)+")


@dataclass(frozen=True)
class CsvFormat:
    delimiter: str
    names: list[str]
    lines_above_data: int
    rejects: tuple[Reject, ...] = ()


def sniff_format(text: str, name: str, options: ReadOptions) -> CsvFormat:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    head = _first_lines(text, HEAD_CHARACTERS)
    delimiter = _delimiter(head, name, options)
    reader = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    header = find_header([row for row, _ in rows], options)
    above = rows[header.rows_above_data - 1][1] if header.rows_above_data else 0
    strays = tuple(Reject(rows[at][1], ABOVE_HEADER, delimiter.join(rows[at][0])) for at in header.strays)
    return CsvFormat(delimiter, header.names, above, strays)


def _first_lines(text: str, characters: int) -> str:
    """Up to the end of the line that holds the given character."""
    end = text.find("\n", characters)
    return text if end < 0 else text[: end + 1]


def _delimiter(head: str, name: str, options: ReadOptions) -> str:
    if options.delimiter is not None:
        delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter, options.delimiter)
        if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
            raise OddlotError(f"read.delimiter must be one plain character or 'tab', not {delimiter!r}.")
        return delimiter
    lines = _first_lines(head, SNIFFED_CHARACTERS).split("\n")
    sample = "\n".join(lines[:SNIFFED_LINES])[:MOST_SNIFFED_CHARACTERS]
    if ".tsv" in name.lower() and "\t" in sample:
        return "\t"
    if LONE_DECIMAL_COLUMN.fullmatch(sample):
        return ";"
    return _sniff(sample) if re.search("[;\t|]", sample) else ","


def _sniff(sample: str) -> str:
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=list(",;\t|"))
    if dialect is None:
        raise OddlotError("more than one character could be what separates its fields. Set read.delimiter.")
    return dialect.delimiter or ","


def read_delimited(csv_format: CsvFormat, blocks: Iterable[str]) -> Iterator[Chunk]:
    line, pending = 1, ""
    if csv_format.rejects:
        yield Chunk(text_table([], csv_format.names), np.array([], np.int64), csv_format.rejects)
    for block in blocks:
        if line == 1 and csv_format.lines_above_data:
            block = "".join(block.split("\n", csv_format.lines_above_data)[csv_format.lines_above_data :])
            line += csv_format.lines_above_data
        text, pending = pending + block, ""
        if text:
            chunk = _read_regular(text, line, csv_format)
            if chunk is None:
                chunk, pending = _read_irregular(text, line, csv_format, final=False)
            line += text.count("\n") - pending.count("\n")
            yield chunk
    if pending:
        yield _read_irregular(pending, line, csv_format, final=True)[0]


def _read_regular(text: str, first: int, csv_format: CsvFormat) -> Chunk | None:
    """Arrow's fast parser, for a block in which every line is one whole row; otherwise None."""
    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    if last_line.count('"') % 2 or ('"' in text and f'{csv_format.delimiter} "' in text):
        return None
    places = [str(place) for place in range(len(csv_format.names))]
    data = text.encode()
    try:
        rows = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=places, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=csv_format.delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if rows.num_rows != data.count(b"\n") + (not text.endswith("\n")):
        return None
    return numbered(rows.rename_columns(csv_format.names), first)


def _read_irregular(text: str, first: int, csv_format: CsvFormat, *, final: bool) -> tuple[Chunk, str]:
    """Row by row, for values that span lines and for broken rows. Also gives back an unfinished last row."""
    lines = io.StringIO(text).readlines()
    width = len(csv_format.names)
    rows, numbers, rejects, pending = [], [], [], ""
    for start, end, row in _records(lines, csv_format.delimiter, width):
        if row is None and end == len(lines) and not final and sum(map(len, lines[start:])) < MAX_LINE:
            pending = "".join(lines[start:])
            break
        if row is None:
            rejects.append(Reject(first + start, "a quote is not closed", lines[start].rstrip("\n")))
        elif len(row := without_trailing_blanks(row, keep=width)) == width:
            rows.append(row)
            numbers.append(first + start)
        elif "".join(row).strip():
            reason = f"expected {width} fields but found {len(row)}"
            rejects.append(Reject(first + start, reason, "".join(lines[start:end]).rstrip("\n")))
    return Chunk(text_table(rows, csv_format.names), np.array(numbers, np.int64), tuple(rejects)), pending


def _records(lines: list[str], delimiter: str, width: int) -> Iterator[tuple[int, int, list[str] | None]]:
    """Each record with its range of lines. A stray quote costs its own line (None), not those that follow."""
    start = 0
    while start < len(lines):
        offset = start
        remaining = map(lines.__getitem__, range(offset, len(lines)))
        reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                end = offset + reader.line_num
                if end - start > 1 and _swallows_rows(lines[start:end], delimiter, width):
                    yield start, start + 1, None
                    start += 1
                    break
                yield start, end, row
                start = end
        except csv.Error:
            loose = next(csv.reader([lines[start]], delimiter=delimiter, skipinitialspace=True))
            closed = lines[start].count('"') % 2 == 0 and not loose[-1].endswith("\n")
            yield start, start + 1 if closed else offset + reader.line_num, loose if closed else None
            start += 1


def _swallows_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether a quoted value that spans these lines is two stray quotes: its lines are shaped like its own row."""
    first, *others = (line.rstrip("\n").split(delimiter) for line in lines)
    if len(first) < width or width < 2:
        return False
    figures = [at for at in range(width) if FIGURE.fullmatch(first[at].strip('" '))]
    whole = [cells for cells in others if len(cells) == width]
    if figures:
        whole = [cells for cells in whole if any(FIGURE.fullmatch(cells[at].strip('" ')) for at in figures)]
    return 2 * len(whole) > len(others) and (bool(figures) or len(whole) >= LEAST_SWALLOWED_TEXT_ROWS)


def text_table(rows: list[list[str]], names: list[str]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.Table.from_arrays([pa.array([cell or None for cell in cells], pa.string()) for cells in columns], names)
