"""Results go to stdout and remarks to stderr. Users' text is never read as markup or as terminal escapes."""

import io
import json
import logging
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING

from oddlot.pipelines.cli.options import Format

if TYPE_CHECKING:
    import pyarrow as pa

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# When piped, rows of data stay on one line each, for grep. What is meant to be read keeps to a CI log's width.
PIPED_WIDTH, READING_WIDTH = 10_000, 120
NARROWEST_COLUMN = 12


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class _SayHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def show_log() -> Iterator[None]:
    """Within it, what oddlot logs is said on stderr."""
    logger, handler = logging.getLogger("oddlot"), _SayHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_table(table: "pa.Table", format: Format) -> None:
    print_rows(table.to_reader(max_chunksize=65_536), format)


def print_rows(rows: "pa.RecordBatchReader", format: Format) -> None:
    _set_encoding(None if format is Format.TABLE else "utf-8")  # data is UTF-8 in any locale
    if format is Format.TABLE:
        _print_grid(rows.read_all(), _width(PIPED_WIDTH))
    else:
        {Format.CSV: _print_csv, Format.JSON: _print_json}[format](rows)


def print_fitted(table: "pa.Table", format: Format = Format.TABLE) -> None:
    """As `print_table`, but long cells wrap even when piped."""
    if format is Format.TABLE:
        _set_encoding(None)
        _print_grid(table, _width(READING_WIDTH))
    else:
        print_table(table, format)


def print_text(text: str, bullet: str = "") -> None:
    _set_encoding(None)
    wrapper = textwrap.TextWrapper(_width(READING_WIDTH), bullet, " " * len(bullet), break_on_hyphens=False)
    print("\n".join(map(wrapper.fill, printable(text).split("\n"))), flush=True)


def _width(piped: int) -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else piped


def _set_encoding(encoding: str | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _print_csv(rows: "pa.RecordBatchReader") -> None:
    from oddlot.warehouse.publishing.spreadsheet import csv_blocks

    for block in csv_blocks(rows):
        sys.stdout.write(printable(block) if sys.stdout.isatty() else block)
    sys.stdout.flush()


def _print_json(rows: "pa.RecordBatchReader") -> None:
    sys.stdout.write("[")
    for place, row in enumerate(row for batch in rows for row in batch.to_pylist()):
        sys.stdout.write((",\n " if place else "") + json.dumps(_json_value(row)))
    print("]", flush=True)


def _json_value(value: object) -> object:
    """JSON has no NaN or infinity: the first becomes null, the second the text that most parsers of numbers take."""
    match value:
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else ("Infinity" if value > 0 else "-Infinity")
        case None | bool() | int() | float() | str():
            return value
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case date() | time():
            return value.isoformat()
        case dict():
            return {str(name): _json_value(item) for name, item in value.items()}
        case list() | tuple():
            return [_json_value(item) for item in value]
    return str(value)


def _print_grid(table: "pa.Table", width: int) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from oddlot.warehouse.publishing.spreadsheet import is_number

    console = Console(width=width, highlight=False)
    names = [printable(name) for name in table.column_names]
    columns = [_shown(column.combine_chunks()) for column in table.columns]
    least = [min(NARROWEST_COLUMN, max(map(len, [name, *cells]))) for name, cells in zip(names, columns, strict=True)]
    if sum(least) + 2 * len(least) > console.width:  # too many columns to stand side by side
        for row in zip(*columns, strict=True):
            console.print(Text("".join(f"{name}: {cell}\n" for name, cell in zip(names, row, strict=True))))
        return
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, field in zip(names, table.schema, strict=True):
        grid.add_column(Text(name), justify="right" if is_number(field.type) else "left", overflow="fold")
    for row in zip(*columns, strict=True):
        grid.add_row(*map(Text, row))
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(line.rstrip(" ") for line in captured.get().split("\n")), end="", flush=True)


def _shown(values: "pa.Array") -> list[str]:
    import pyarrow as pa

    from oddlot.warehouse.publishing.spreadsheet import as_text

    if pa.types.is_floating(values.type):
        return ["" if value is None else _rounded(value) for value in values.to_pylist()]
    return [printable(value or "") for value in as_text(values).to_pylist()]


def _rounded(value: float) -> str:
    """Six significant digits, but never fewer than an amount of money needs."""
    return f"{value:.2f}".removesuffix(".00") if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
