"""Users' SQL conditions on rows that are held in memory."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import duckdb
import pyarrow as pa

from oddlot.warehouse.engine import connect, identifier, literal


def equalities(values: Mapping[str, str]) -> str:
    return " AND ".join(f"{identifier(name)}::VARCHAR = {literal(value)}" for name, value in values.items())


def predicate_columns(predicate: str) -> list[str]:
    """The columns that it names. Raises ValueError unless it is one SQL expression."""
    try:
        expression = duckdb.SQLExpression(predicate)
    except duckdb.Error as error:
        raise ValueError(f"{predicate!r} is not a SQL condition: {str(error).splitlines()[0]}") from None
    with connect() as connection:
        (tree,) = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()[0]
    return list(dict.fromkeys(_column_references(json.loads(tree))))


def _column_references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("class") == "COLUMN_REF":
        yield node["column_names"][0]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _column_references(child)


def share_matching(rows: pa.Table, predicate: str) -> float:
    """No row meets a condition that cannot be applied to it, as when its column is missing or has another type."""
    with connect(enable_external_access="false") as connection:
        try:
            matching = connection.from_arrow(rows).filter(duckdb.SQLExpression(predicate)).count("*").fetchall()[0][0]
        except (duckdb.BinderException, duckdb.ConversionException):
            return 0.0
    return float(matching / len(rows)) if len(rows) else 0.0
