"""Which row of a partition is a labelled one, after some of its columns were read as another type."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse import columns as col
from oddlot.warehouse.decimals import as_floats
from oddlot.warehouse.errors import DamagedFile
from oddlot.warehouse.storage.hashing import hash_rows
from oddlot.warehouse.storage.records import Label
from oddlot.warehouse.storage.store import Store
from oddlot.warehouse.zones import cast_to_text


@dataclass(frozen=True)
class SuccessorTask:
    old_file: str
    new_file: str
    labels: tuple[Label, ...]


def find_successors(store: Store, task: SuccessorTask) -> list[tuple[Label, str]]:
    """Each label that has one, with the key of the new row that has the same time and the same other values.

    Among several, it is the one whose retyped numbers round to the old ones, and then the one on the same line.
    """
    try:
        old = _having(store, task.old_file, col.KEY, pa.array([label.row_key for label in task.labels]))
    except DamagedFile:
        return []
    new = _having(store, task.new_file, col.TIME, cast_to_text(old[col.TIME]).combine_chunks())
    shared = [name for name in col.user_columns(old.column_names) if name in new.column_names]
    # A wide key has always been stored as text, once of the rounded number.
    retyped = [name for name in shared if old[name].type != new[name].type or _are_rounded(old[name])]
    if not retyped:
        return []
    same = [col.TIME, *(name for name in shared if name not in retyped)]
    numbers = [name for name in retyped if all(col.kind_of(rows[name].type) in col.TYPES for rows in (old, new))]
    was, now = (
        [
            hash_rows(rows.select(same)),
            hash_rows(pa.table({col.TIME: rows[col.TIME]} | {name: as_floats(rows[name]) for name in numbers})),
            rows[col.LINE].to_numpy(),
        ]
        for rows in (old, new)
    )
    places = {key: place for place, key in enumerate(old[col.KEY].cast(pa.string()).to_pylist())}
    found = []
    for label in task.labels:
        candidates = np.arange(len(new))
        for before, after in zip(was, now, strict=True):
            candidates = candidates[after[candidates] == before[places[label.row_key]]]
            if len(candidates) == 1:
                found.append((label, str(new[col.KEY][int(candidates[0])].as_py())))
                break
    return found


def _are_rounded(values: pa.ChunkedArray) -> bool:
    return values.type == pa.string() and bool(pc.any(pc.match_substring_regex(values, r"^\d(\.\d+)?e\+\d+$")).as_py())


def _having(store: Store, file: str, column: str, texts: pa.Array) -> pa.Table:
    return pa.concat_tables(rows.filter(pc.is_in(cast_to_text(rows[column]), texts)) for rows in store.batches(file))
