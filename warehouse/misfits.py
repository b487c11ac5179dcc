"""The text of cells that their column's type cannot hold, such as `11.0.1` among numbers.

Such a cell is null in its column, or the nearest float if it only has too many digits. Its text is in one more column,
a map from column name to text, which a table has only if some row needs it.
"""

import json
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISFITS = "__oddlot_misfits"
TYPE = pa.map_(pa.string(), pa.string())
# Among numbers and times these say that there is no value. They are kept, but are no fault and change no row's hash.
MISSING_WORDS = ["none", "nil", "missing", "unknown"]
MISSING_MARKS = ["na", "n.a.", "-", "--", "–", "—", "?", "."]
QUOTED_CHARACTERS = 80


def with_misfits(table: pa.Table, texts: Mapping[str, pa.Array]) -> pa.Table:
    """`texts` has, for some columns, the text to keep of each row, or null."""
    texts = {name: text for name, text in texts.items() if text.null_count < len(text)}
    if not texts:
        return table
    if MISFITS in table.column_names:
        earlier = misfit_texts(table)
        texts = earlier | {name: pc.coalesce(text, earlier.get(name, text)) for name, text in texts.items()}
        table = table.drop_columns(MISFITS)
    places = [np.flatnonzero(text.is_valid()) for text in texts.values()]
    rows = np.concatenate(places)
    order = np.argsort(rows, kind="stable")
    names = pa.array(list(texts)).take(np.repeat(np.arange(len(texts)), list(map(len, places)))[order])
    kept = pa.concat_arrays([text.drop_null() for text in texts.values()]).take(order)
    counts = np.bincount(rows, minlength=len(table))
    offsets = np.r_[0, counts.cumsum()].astype(np.int32)
    return table.append_column(MISFITS, pa.MapArray.from_arrays(offsets, names, kept, TYPE, mask=pa.array(counts == 0)))


def misfit_texts(table: pa.Table) -> dict[str, pa.Array]:
    """For each column that has any, the kept text of each row, or null."""
    if MISFITS not in table.column_names:
        return {}
    misfits = table[MISFITS].combine_chunks()
    # A column may have been given another file's spelling since it was read.
    spellings = {name.casefold(): name for name in table.column_names}
    texts: dict[str, pa.Array] = {}
    for key in pc.unique(misfits.keys).to_pylist():
        text = pc.map_lookup(misfits, pa.scalar(key), "first")
        if (name := spellings.get(key.casefold())) and text.null_count < len(text):
            texts[name] = pc.coalesce(text, texts.get(name, text))
    return texts


def misfits_as_json(table: pa.Table) -> pa.Array:
    rows = table[MISFITS].to_pylist()
    return pa.array([json.dumps(dict(row), ensure_ascii=False) if row else None for row in rows], pa.string())


def without_missing_words(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS + MISSING_MARKS)), None, text)


def without_unused(table: pa.Table) -> pa.Table:
    """Some rows of a table may have no misfit, and must be stored as if they had been read alone."""
    is_unused = MISFITS in table.column_names and table[MISFITS].null_count == len(table)
    return table.drop_columns(MISFITS) if is_unused else table


def describe_misfits(stored: pa.Table, seen: pa.Table, features: Iterable[str]) -> dict[int, str]:
    """By row, a quotation of each feature's text that is null in `seen`, the same rows as a detector got them."""
    kept, remarks = misfit_texts(stored), dict[int, str]()
    for name in features:
        if name not in stored.column_names or name not in seen.column_names or not seen[name].null_count:
            continue
        text = stored[name].combine_chunks() if pa.types.is_string(stored[name].type) else kept.get(name)
        if text is None:
            continue
        rows = np.flatnonzero(pc.and_(text.is_valid(), seen[name].is_null()))
        expected = "true or false" if pa.types.is_boolean(seen[name].type) else "a number"
        for row, cell in zip(rows.tolist(), text.take(rows).to_pylist(), strict=True):
            remark = f"{name} is {cell[:QUOTED_CHARACTERS]!r}, which is not {expected}"
            remarks[row] = f"{remarks[row]}; {remark}" if row in remarks else remark
    return remarks
