"""The columns that oddlot adds to stored rows, and the kinds of users' columns."""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.decimals import as_floats, loses_digits, whole_digits_if_long
from oddlot.warehouse.misfits import misfit_texts

PREFIX = "__oddlot_"
PARTITION = PREFIX + "partition"
TIME = PREFIX + "time"
KEY = PREFIX + "key"
HASH = PREFIX + "hash"
LABEL = PREFIX + "label"
LINE = PREFIX + "line"
SCORE = PREFIX + "score"
REASON = PREFIX + "reason"
FEATURE = PREFIX + "feature"
SEGMENT = PREFIX + "segment"
ODD_COLUMNS = PREFIX + "odd_columns"

UTC_TIME = pa.timestamp("us", "UTC")
NUMBER, TEXT, BOOLEAN, EMPTY, OTHER = "number", "text", "boolean", "empty", "other"
TYPES = {NUMBER: pa.float64(), TEXT: pa.string(), BOOLEAN: pa.bool_()}
YES, NO = ["true", "yes"], ["false", "no"]
# Enough for any 64-bit integer.
INTEGER_DIGITS = 20


def user_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(PREFIX)]


def free_name(name: str, taken: Collection[str]) -> str:
    """For a column of ours that gives way to the user's."""
    return free_name(f"oddlot_{name}", taken) if name in map(str.casefold, taken) else name


def constant(value: str | float, rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), pa.array([value]), safe=False)


def kind_of(type_: pa.DataType) -> str:
    if pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return NUMBER
    if pa.types.is_string(type_) or pa.types.is_large_string(type_):
        return TEXT
    return BOOLEAN if pa.types.is_boolean(type_) else EMPTY if pa.types.is_null(type_) else OTHER


def describe_schema(schema: pa.Schema) -> str:
    """Name, kind and exact type of each column; files with equal descriptions can be scanned as one."""
    return json.dumps([(field.name, kind_of(field.type), str(field.type)) for field in schema])


@lru_cache(maxsize=1024)
def kinds_in(description: str) -> Mapping[str, str]:
    return {name: kind for name, kind, _ in json.loads(description) if not name.startswith(PREFIX)}


def is_usable_as(found: str, wanted: str) -> bool:
    """Numbers, text and truth values can be read as one another, cell by cell; a cell that cannot is null."""
    return found in (wanted, EMPTY) or (found in TYPES and wanted in TYPES)


def conform(table: pa.Table, kinds: Mapping[str, str]) -> pa.Table:
    """The named columns as the given kinds, and the time. Absent and unusable columns come out as nulls."""
    present = dict(zip(table.column_names, table.columns, strict=True))
    columns, misfits = {TIME: present[TIME]}, misfit_texts(table) if TEXT in kinds.values() else {}
    for name, kind in kinds.items():
        column = present.get(name)
        if column is not None and kind == TEXT and name in misfits:
            columns[name] = pc.coalesce(misfits[name], column.cast(pa.string()))
        elif column is not None and is_usable_as(kind_of(column.type), kind):
            columns[name] = _as_kind(column, kind)
        else:
            columns[name] = pa.nulls(len(table), TYPES.get(kind))
    return pa.table(columns)


def _as_kind(column: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    found = kind_of(column.type)
    if kind == NUMBER and (found == TEXT or _is_wide(column.type)):
        return as_floats(column)
    if kind == BOOLEAN and found == TEXT:
        return pc.less(pc.index_in(pc.ascii_lower(column), pa.array(YES + NO)), len(YES))
    return column if found == kind else column.cast(TYPES[kind])


def _is_wide(type_: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(type_) or type_ == pa.uint64())


def with_floats(table: pa.Table) -> pa.Table:
    """The user's columns for arithmetic: each as it is, but floats in place of decimals and unsigned integers."""
    names = user_columns(table.column_names)
    return pa.table([as_floats(table[name]) if _is_wide(table[name].type) else table[name] for name in names], names)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """A schema that holds every value of each one: the wider type where there is one, else text."""
    types: dict[str, set[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            types.setdefault(field.name, set()).add(field.type)
    return pa.schema((name, _common_type(found)) for name, found in types.items())


def lossless_schema(schemas: Collection[pa.Schema], tables: Iterable[pa.Table]) -> pa.Schema:
    """As `common_schema`, but text where floats meet numbers that they cannot hold. Only then are the tables read."""
    common = common_schema(schemas)
    exact = {field.name for schema in schemas for field in schema if field.type != pa.float64()}
    widened = {field.name for field in common if field.type == pa.float64()} & exact
    lossy: set[str] = set()
    for table in tables if widened else ():
        lossy |= {name for name in widened.intersection(table.column_names) if _would_be_rounded(table[name])}
    return pa.schema(field.with_type(pa.string()) if field.name in lossy else field for field in common)


def _would_be_rounded(values: pa.ChunkedArray) -> bool:
    is_long = whole_digits_if_long(values) is not None
    return is_long and bool(pc.any(loses_digits(values.cast(pa.string()), as_floats(values))).as_py())


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    if len(types - {pa.null()}) > 1 and any(map(_is_wide, types)):
        # Arrow would take a signed integer for both kinds, and leaves a decimal too little room for either.
        types = {pa.decimal128(INTEGER_DIGITS, 0) if pa.types.is_integer(type_) else type_ for type_ in types}
    try:
        common = pa.unify_schemas([pa.schema({"x": type_}) for type_ in types], promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()
    return pa.string() if pa.types.is_decimal256(common) else common


def widen(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    present = set(table.column_names)
    columns = [
        _widened(table[field.name], field.type) if field.name in present else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _widened(column: pa.ChunkedArray, type_: pa.DataType) -> pa.ChunkedArray:
    return as_floats(column) if type_ == pa.float64() else column.cast(type_, safe=False)


def stack(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables whose columns may differ."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(widen(table, schema) for table in tables)
