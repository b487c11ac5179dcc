"""Rows that could not be ingested, each with where it came from and why."""

import json

import pyarrow as pa

from oddlot.warehouse.columns import LINE, user_columns
from oddlot.warehouse.sources import Reject

SCHEMA = pa.schema({"file": pa.string(), "line": pa.int64(), "reason": pa.string(), "text": pa.string()})


def from_reader(file: str, rejects: tuple[Reject, ...]) -> pa.Table:
    lines, reasons, texts = ([getattr(reject, part) for reject in rejects] for part in ("line", "reason", "text"))
    return pa.table([[file] * len(rejects), lines, reasons, texts], schema=SCHEMA)


def from_rows(file: str, rows: pa.Table, reason: str) -> pa.Table:
    values = rows.select(user_columns(rows.column_names))
    # Python cannot hold every time that Arrow can.
    columns = [column.cast(pa.string()) if pa.types.is_temporal(column.type) else column for column in values.columns]
    texts = [
        json.dumps(row, default=str, ensure_ascii=False) for row in pa.table(columns, values.column_names).to_pylist()
    ]
    return pa.table([[file] * len(rows), rows[LINE], [reason] * len(rows), texts], schema=SCHEMA)
