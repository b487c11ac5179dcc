"""Rows that could not be ingested, each with where it came from and why."""

import json

import pyarrow as pa

from oddlot.warehouse.columns import LINE, user_columns
from oddlot.warehouse.misfits import misfit_texts
from oddlot.warehouse.sources import Reject
from oddlot.warehouse.zones import cast_to_text

SCHEMA = pa.schema({"file": pa.string(), "line": pa.int64(), "reason": pa.string(), "text": pa.string()})


def from_reader(file: str, rejects: tuple[Reject, ...]) -> pa.Table:
    lines, reasons, texts = ([getattr(reject, part) for reject in rejects] for part in ("line", "reason", "text"))
    return pa.table([[file] * len(rejects), lines, reasons, texts], schema=SCHEMA)


def from_rows(file: str, rows: pa.Table, reason: str) -> pa.Table:
    values, misfits = rows.select(user_columns(rows.column_names)), misfit_texts(rows)
    # Python cannot hold every time that Arrow can.
    columns = [cast_to_text(column) if pa.types.is_temporal(column.type) else column for column in values.columns]
    cells = pa.table(columns, values.column_names).to_pylist()
    for name, kept in misfits.items():
        for row, text in zip(cells, kept.to_pylist(), strict=True):
            row[name] = row[name] if text is None else text
    texts = [json.dumps(row, default=str, ensure_ascii=False) for row in cells]
    return pa.table([[file] * len(rows), rows[LINE], [reason] * len(rows), texts], schema=SCHEMA)
