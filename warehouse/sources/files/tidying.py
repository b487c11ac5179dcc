"""Rows that people leave in a sheet or CSV file which are not data."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from oddlot.warehouse.sources.model import Chunk, Reject

TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}


def tidy(chunk: Chunk) -> Chunk:
    return _without_totals(_without_empty_rows(chunk))


def _without_empty_rows(chunk: Chunk) -> Chunk:
    if not all(column.null_count for column in chunk.rows.columns):
        return chunk
    keep = reduce(pc.or_, (column.is_valid() for column in chunk.rows.columns))
    return replace(chunk, rows=chunk.rows.filter(keep), lines=chunk.lines[np.asarray(keep)])


def _without_totals(chunk: Chunk) -> Chunk:
    """A last row that starts with Total, unless that is a value of other rows too."""
    if len(chunk.lines) < 2:
        return chunk
    last = [column[-1].as_py() or "" for column in chunk.rows.columns]
    if last[0].strip(" :").lower() not in TOTALS or pc.sum(pc.equal(chunk.rows[0], last[0])).as_py() > 1:
        return chunk
    rejects = (*chunk.rejects, Reject(int(chunk.lines[-1]), "a row of totals", ",".join(last)))
    return Chunk(chunk.rows[:-1], chunk.lines[:-1], rejects)
