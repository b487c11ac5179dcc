"""Raw chunks of any source become typed chunks. Only a row without a readable time, key or label is rejected."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.misfits import with_misfits
from oddlot.warehouse.sources.model import Chunk, ReadOptions, Reject
from oddlot.warehouse.sources.parsing.cells import Cells
from oddlot.warehouse.sources.parsing.columns import (
    Column,
    Guessed,
    Label,
    NativeKey,
    NativeTime,
    Text,
    WrittenKey,
    WrittenTime,
)
from oddlot.warehouse.sources.parsing.periods import NO_PERIOD, Periods, PeriodsOf, alike
from oddlot.warehouse.zones import cast_to_text

# A file larger than this is read twice rather than held while its types are worked out.
HELD_BYTES = 64_000_000


@dataclass(frozen=True)
class RawTable:
    """A source that can be read again from its start."""

    read: Callable[[], Iterator[Chunk]]
    untyped: Callable[[str], bool]  # whether a column is text only for want of types, as in CSV
    delimiter: str = ","


@dataclass(frozen=True)
class _RawChunk:
    chunk: Chunk
    cells: list[Cells]


def conform(table: RawTable, options: ReadOptions, periods_of: PeriodsOf | None = None) -> Iterator[Chunk]:
    """A file whose types must be worked out is surveyed to its end first, and read again if too large to hold."""
    raw_chunks: Iterable[_RawChunk] = map(_with_cells, table.read())
    first = next(iter(raw_chunks), None)
    if first is None:
        return
    columns = [_column(field, table.untyped(field.name), options) for field in first.chunk.rows.schema]
    raw_chunks = chain([first], raw_chunks)
    time = next((place for place, column in enumerate(columns) if column.name == options.time), None)

    def periods(raw: _RawChunk) -> Periods:
        assert periods_of is not None and time is not None
        times = columns[time].convert(raw.cells[time])
        found = np.full(len(times), NO_PERIOD)
        found[np.asarray(times.is_valid())] = periods_of(times.drop_null())
        return found

    if any(column.surveys for column in columns):
        held = _survey(raw_chunks, columns)
        mixed = {place: each for place, each in enumerate(columns) if each.is_mixed}
        if mixed and periods_of and time is not None:
            columns[time].settle(None)
            for raw in held or map(_with_cells, table.read()):
                own = periods(raw)
                for place, column in mixed.items():
                    column.survey_periods(raw.cells[place], own)
        _settle(columns, table.delimiter)
        raw_chunks = held or map(_with_cells, table.read())
    for raw in raw_chunks:
        if any(column.text_periods for column in columns) and len(raw.chunk.lines):
            yield from _convert_by_period(raw, columns, periods(raw), options.time)
        else:
            yield _convert(raw, columns, options.time)


def _convert_by_period(raw: _RawChunk, columns: list[Column], periods: Periods, time: str | None) -> Iterator[Chunk]:
    rejects = raw.chunk.rejects
    for rows, as_text in alike(periods, [column.text_periods for column in columns]):
        own = [each.as_text() if text else each for each, text in zip(columns, as_text, strict=True)]
        part = Chunk(raw.chunk.rows.take(rows), raw.chunk.lines[rows], rejects)
        yield _convert(raw if len(rows) == len(periods) else _with_cells(part), own, time)
        rejects = ()


def _with_cells(chunk: Chunk) -> _RawChunk:
    return _RawChunk(chunk, [Cells(values) for values in chunk.rows.columns])


def _column(field: pa.Field, untyped: bool, options: ReadOptions) -> Column:
    name = field.name
    if name == options.time:
        native = pa.types.is_timestamp(field.type) or pa.types.is_date(field.type)
        return (NativeTime if native else WrittenTime)(name, options)
    if name == options.label:
        return Label(name, options)
    if options.types.get(name) == "text" and name not in options.key:
        return Text(name, options)
    if name in options.key:
        return (WrittenKey if untyped and name not in options.types else NativeKey)(name, options)
    wanted_as_number = name in options.types and field.type in (pa.string(), pa.large_string())
    return (Guessed if untyped or wanted_as_number else Column)(name, options)


def _survey(raw_chunks: Iterable[_RawChunk], columns: list[Column]) -> list[_RawChunk]:
    """Gives the chunks back, unless they were too large to hold."""
    held, size = [], 0
    for raw in raw_chunks:
        for column, cells in zip(columns, raw.cells, strict=True):
            column.survey(cells)
        size += raw.chunk.rows.get_total_buffer_size()
        held.append(raw)
        if size > HELD_BYTES:
            held.clear()
    return held


def _settle(columns: list[Column], delimiter: str) -> None:
    """A column of values like 1,234 follows the file's other columns. Only among semicolons is 1.234 in doubt."""
    surveys = {column: column.numbers for column in columns if isinstance(column, Guessed)}
    marks = {survey.mark for survey in surveys.values() if survey.mark and survey.is_numeric}
    for column in columns:
        plain_point = column in surveys and "." in surveys[column].either and delimiter != ";"
        if plain_point and (marks != {","} or delimiter == ","):
            column.settle(".")
        else:
            column.settle(next(iter(marks)) if len(marks) == 1 else None)


def _convert(raw: _RawChunk, columns: list[Column], time: str | None) -> Chunk:
    arrays, reasons, misfits = [], dict[int, str](), {}
    for column, cells in zip(columns, raw.cells, strict=True):
        arrays.append(column.convert(cells))
        reasons = _reject_reasons(column, cells, arrays[-1]) | reasons
        if not column.required and (texts := column.misfits(cells, arrays[-1])) is not None:
            misfits[column.name] = texts
    rows = pa.Table.from_arrays(arrays, [column.name for column in columns])
    chunk = replace(raw.chunk, rows=with_misfits(rows, misfits))
    return _reject(chunk, raw.chunk.rows, reasons, time) if reasons else chunk


def _reject_reasons(column: Column, cells: Cells, converted: pa.Array) -> dict[int, str]:
    """Why each row whose value cannot be converted is rejected, by its position."""
    lost = converted.null_count > (0 if column.required else cells.values.null_count)
    if not lost or not (column.required or column.expected):
        return {}
    unreadable = converted.is_null() if column.required else pc.and_(converted.is_null(), cells.filled.is_valid())
    places = pc.indices_nonzero(unreadable)
    values = cells.filled.take(places).to_pylist() if column.expected else [None] * len(places)
    return {
        place: f"{column.name} is empty" if value is None else f"{column.name}: {value[:80]!r} is not {column.expected}"
        for place, value in zip(places.to_pylist(), values, strict=True)
    }


def _reject(chunk: Chunk, raw: pa.Table, reasons: dict[int, str], time: str | None) -> Chunk:
    places = sorted(reasons)
    rows = zip(*map(_as_text, raw.take(places).columns), strict=True)
    times = chunk.rows[time].take(places) if time in chunk.rows.column_names else [None] * len(places)
    rejects = [
        Reject(int(chunk.lines[place]), reasons[place], ",".join(row), own)
        for place, row, own in zip(places, rows, times, strict=True)
    ]
    keep = np.ones(len(chunk.lines), np.bool_)
    keep[places] = False
    rejects = sorted([*chunk.rejects, *rejects], key=lambda reject: reject.line)
    return Chunk(chunk.rows.filter(keep), chunk.lines[keep], tuple(rejects))


def _as_text(values: pa.ChunkedArray) -> list[str]:
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        values = cast_to_text(values)  # Python's dates end at the year 9999
    return ["" if value is None else str(value) for value in values.to_pylist()]
