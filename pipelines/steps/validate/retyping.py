"""A column of codes may be stored as numbers on one day and as text on the next. The metrics see it as one kind."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse import columns as col
from oddlot.warehouse.decimals import as_floats
from oddlot.warehouse.misfits import misfit_texts
from oddlot.warehouse.storage.records import Partition
from oddlot.warehouse.storage.store import Store

PLAIN_NUMERAL = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$"
# Digits with leading zeros, or with a few letters before or after them.
CODE = r"^(?:[A-Za-z]{1,3}-?)?(\d+)[A-Za-z]{0,3}$"
# With more codes or more other text than this, a column of numbers has really become text.
MOST_CODE_SHARE, MOST_OTHER_SHARE = 0.25, 0.05


@dataclass(frozen=True)
class Retyped:
    """A column that first held another kind. `first_file` has the rows in which it did."""

    name: str
    first_kind: str
    # A profile rests on the repr, and the file's name also changes with the order of its rows.
    first_file: str = field(repr=False)


def retyped_columns(partitions: Iterable[Partition]) -> dict[int, tuple[Retyped, ...]]:
    """By partition, its numbers that were text at first and its text that was numbers. Give them in order of time."""
    first: dict[str, Retyped] = {}
    by_schema: dict[str, tuple[Retyped, ...]] = {}
    found = {}
    for partition in partitions:
        if partition.file and partition.columns not in by_schema:
            kinds = {n: kind for n, kind in col.kinds_in(partition.columns).items() if kind in (col.NUMBER, col.TEXT)}
            first = {name: Retyped(name, kind, partition.file) for name, kind in kinds.items()} | first
            by_schema[partition.columns] = tuple(first[n] for n in sorted(kinds) if first[n].first_kind != kinds[n])
        found[partition.ordinal] = by_schema.get(partition.columns, ())
    return found


def kinds_to_restore(store: Store, file: str, retyped: Iterable[Retyped], keys: Collection[str]) -> dict[str, str]:
    """The first kind of each column that only seems to have changed. A key's kind depends on its file's format."""
    kinds = {}
    for column in retyped:
        if column.first_kind == col.TEXT:
            plain, codes, others = _count_cells(store, column.first_file, column.name)
            is_same = column.name in keys or others < codes < plain
        else:
            plain, codes, others = _count_cells(store, file, column.name)
            cells = plain + codes + others
            has_few = codes <= max(MOST_CODE_SHARE * cells, 1) and others <= max(MOST_OTHER_SHARE * cells, 1)
            # With no odd cell to make it text, the source changed its type.
            is_same = has_few and (column.name in keys or plain < cells)
        if is_same:
            kinds[column.name] = column.first_kind
    return kinds


def with_kinds(table: pa.Table, kinds: dict[str, str]) -> pa.Table:
    """The user's columns. Among numbers a code counts as its digits, so that it is not taken for a missing value."""
    columns, misfits = {name: table[name] for name in col.user_columns(table.column_names)}, misfit_texts(table)
    for name, values in columns.items():
        if kinds.get(name) == col.TEXT:
            columns[name] = col.conform(table, {name: col.TEXT})[name]
        elif name in kinds:
            columns[name] = _digits(values)
        elif name in misfits and pa.types.is_integer(values.type):
            columns[name] = pc.coalesce(as_floats(values), _digits(misfits[name]))
    return pa.table(columns)


def _digits(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return as_floats(pc.replace_substring_regex(cells, CODE, r"\1"))


def _count_cells(store: Store, file: str, name: str) -> tuple[int, int, int]:
    """A text column's plain numerals, codes and other cells."""
    cells = store.read(file, [name])[name].drop_null()
    odd = cells.filter(pc.invert(pc.match_substring_regex(cells, PLAIN_NUMERAL)))
    codes = len(odd.filter(pc.match_substring_regex(odd, CODE)))
    return len(cells) - len(odd), codes, len(odd) - codes
