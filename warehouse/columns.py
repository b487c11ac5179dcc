"""The columns that oddlot adds to stored rows, and the kinds of users' columns."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa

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

UTC_TIME = pa.timestamp("us", "UTC")
NUMBER, TEXT, BOOLEAN, EMPTY, OTHER = "number", "text", "boolean", "empty", "other"
TYPES = {NUMBER: pa.float64(), TEXT: pa.string(), BOOLEAN: pa.bool_()}


def user_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(PREFIX)]


def constant(value: str | float, rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), pa.array([value]), safe=False)


def kind_of(type_: pa.DataType) -> str:
    if pa.types.is_integer(type_) or pa.types.is_floating(type_):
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
    """Digits can be read as a category, but text cannot be read as a number."""
    return found in (wanted, EMPTY) or (found != OTHER and wanted == TEXT) or {found, wanted} == {NUMBER, BOOLEAN}


def conform(table: pa.Table, kinds: Mapping[str, str]) -> pa.Table:
    """The named columns as the given kinds, and the time. Absent and unusable columns come out as nulls."""
    present = dict(zip(table.column_names, table.columns, strict=True))
    columns = {TIME: present[TIME]}
    for name, kind in kinds.items():
        column = present.get(name)
        if column is not None and kind_of(column.type) == kind:
            columns[name] = column
        elif column is not None and is_usable_as(kind_of(column.type), kind):
            columns[name] = column.cast(TYPES[kind])
        else:
            columns[name] = pa.nulls(len(table), TYPES[kind])
    return pa.table(columns)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """A schema that holds every value of each one: the wider type where there is one, else text."""
    types: dict[str, set[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            types.setdefault(field.name, set()).add(field.type)
    return pa.schema((name, _common_type(found)) for name, found in types.items())


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema({"x": type_}) for type_ in types], promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()


def widen(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    present = set(table.column_names)
    columns = [
        table[field.name].cast(field.type, safe=False) if field.name in present else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def stack(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables whose columns may differ."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(widen(table, schema) for table in tables)
