"""One partition's rows, stored or just read, as the arrays by which they are compared."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.misfits import MISFITS
from oddlot.warehouse.storage.hashing import Hashes, distinguish, hash_rows
from oddlot.warehouse.storage.store import Store

Mask = NDArray[np.bool_]
Times = NDArray[np.int64]
# In microseconds, as all times are here.
ALL_TIME = BEFORE_ALL, AFTER_ALL = -(1 << 62), 1 << 62


@dataclass(frozen=True)
class Rows:
    """`read` gives the named columns, or all, a batch at a time. The label column is no part of a row's identity."""

    read: Callable[[Sequence[str] | None], Iterable[pa.Table]]
    described: str
    label: str | None

    @classmethod
    def stored(cls, store: Store, file: str | None, described: str, label: str | None) -> Self:
        return cls(partial(store.batches, file or ""), described, label)

    @property
    def names(self) -> frozenset[str]:
        """The columns that hold values."""
        kinds = col.kinds_in(self.described)
        return frozenset(name for name, kind in kinds.items() if kind != col.EMPTY and name != self.label)

    def array(self, name: str) -> NDArray[np.generic]:
        return np.concatenate([table[name].to_numpy() for table in self.read([name])])

    def times(self) -> Times:
        return np.concatenate([times_of(table) for table in self.read([col.TIME])])

    def hashes(self, names: frozenset[str] | None = None) -> Hashes:
        """Of the whole rows, or of some of their columns."""
        if names is None or names == self.names:
            return self.array(col.HASH).astype(np.uint64, copy=False)
        return self.hashes_of_values(names)

    def hashes_of_values(self, names: frozenset[str]) -> Hashes:
        misfits = [MISFITS] if MISFITS in self.described else []
        return np.concatenate([hash_rows(table) for table in self.read([*sorted(names), *misfits])])


def key_words(versions: Sequence[Rows]) -> list[Hashes]:
    """Each one's keys as 64 bits that compare with the others'. One file may hold as text what another does not."""
    keys = [pa.concat_tables(rows.read([col.KEY])) for rows in versions]
    if all(pa.types.is_integer(table[col.KEY].type) for table in keys):
        return [table[col.KEY].to_numpy().astype(np.uint64) for table in keys]
    return [hash_rows(table.cast(pa.schema({col.KEY: pa.string()}))) for table in keys]


def has_key_in(rows: Rows, others: Rows) -> Mask:
    own, theirs = key_words([rows, others])
    return np.isin(own, theirs)


def found_in(values: Hashes, others: Hashes) -> Mask:
    """Which values are among the others, each of which answers for one only."""
    return np.isin(distinguish(values), distinguish(others))


def kept_rows(rows: Rows, mask: Mask) -> Iterable[pa.Table]:
    start = 0
    for table in rows.read(None):
        if (part := mask[start : start + len(table)]).any():
            yield table.filter(part)
        start += len(table)
