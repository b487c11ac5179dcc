"""One sheet of a workbook as columns of text, so that its cells are typed by the same rules as CSV."""

import io
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.files.access import just_modified, open_bytes
from oddlot.warehouse.sources.files.delimited import text_table
from oddlot.warehouse.sources.files.formulas import uncomputed_cell
from oddlot.warehouse.sources.files.header import ABOVE_HEADER, FIGURE, HEAD_ROWS, find_header, fold
from oddlot.warehouse.sources.model import Chunk, FileNotReady, ReadOptions, Reject, SourceFile, check_width, numbered

BLOCK_ROWS = 50_000


def read_workbook(file: SourceFile, options: ReadOptions) -> Iterator[Chunk]:
    with open_bytes(file) as stream:
        content = stream.read()
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            sheet = _choose_sheet(book, options)
    except CalamineError as error:
        fault = FileNotReady if just_modified(file) else OddlotError
        raise fault(f"it does not open as a workbook ({error}). It may be cut short, locked or corrupt.") from error
    if sheet is None or sheet.start is None:
        return
    if cell := uncomputed_cell(content, sheet.name):
        raise OddlotError(
            f"cell {cell} of sheet {sheet.name!r} holds a formula with no stored value. "
            "Open and save the workbook in a spreadsheet program, or export values."
        )
    check_width(sheet.width)
    header = find_header(head := _head(sheet), options)
    names = header.names + [""] * (sheet.width - len(header.names))
    if strays := tuple(Reject(sheet.start[0] + at + 1, ABOVE_HEADER, ",".join(head[at])) for at in header.strays):
        yield replace(numbered(text_table([], names), 1), rejects=strays)
    rows, first = iter(sheet.to_python()[header.rows_above_data :]), sheet.start[0] + header.rows_above_data + 1
    while block := [list(map(_text, row)) for row in islice(rows, BLOCK_ROWS)]:
        yield numbered(text_table(block, names), first)
        first += len(block)


def _choose_sheet(book: CalamineWorkbook, options: ReadOptions) -> CalamineSheet | None:
    """Sheets of notes are passed over; between several sheets of data the user must choose."""
    if options.sheet is not None:
        if options.sheet not in book.sheet_names:
            raise OddlotError(f"it has no sheet {options.sheet!r}. Set read.sheet to one of {book.sheet_names}.")
        return book.get_sheet_by_name(options.sheet, load_merged_cells=False)
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
    sheets = [sheet for sheet in sheets if sheet.height]
    cells = {sheet.name: {fold(cell) for row in _head(sheet) for cell in row} for sheet in sheets}
    if options.time is not None:
        sheets = [sheet for sheet in sheets if fold(options.time) in cells[sheet.name]] or sheets
    sheets = [sheet for sheet in sheets if any(map(FIGURE.fullmatch, cells[sheet.name]))] or sheets
    if len(sheets) > 1:
        raise OddlotError(f"several sheets hold data. Set read.sheet to one of {[sheet.name for sheet in sheets]}.")
    return sheets[0] if sheets else None


def _head(sheet: CalamineSheet) -> list[list[str]]:
    return [list(map(_text, row)) for row in sheet.to_python(nrows=HEAD_ROWS)]


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        # The exponent marks a true number: 1.234e0 cannot be taken for a thousand and more.
        text = repr(cell)
        return text.removesuffix(".0") if cell.is_integer() or "e" in text else f"{text}e0"
    return str(cell)
