"""How a partition differs from what it was, and the rows that have left it, which go to `replaced`."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from oddlot.pipelines.steps.ingest.rows import Mask, Rows, found_in, has_key_in, kept_rows
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import Hashes, mix
from oddlot.warehouse.storage.records import Partition, Replaced
from oddlot.warehouse.storage.store import Store


@dataclass(frozen=True)
class Difference:
    """A `changed` row has its key, or all its earlier values, and is otherwise new. `replaced` counts what left."""

    added: int = 0
    changed: int = 0
    replaced: int = 0
    # All of the partition's records in `replaced` from now on.
    records: list[Replaced] = field(default_factory=list)


@dataclass(frozen=True)
class Departures:
    store: Store
    label: str | None
    keyed: bool
    now: datetime

    def between(self, old: Partition | None, new: Partition, earlier: tuple[Replaced, ...]) -> Difference:
        if old and old.fingerprint == new.fingerprint:
            return Difference(records=list(earlier))
        left, arrived = np.ones(old.rows if old else 0, np.bool_), np.ones(new.rows, np.bool_)
        added, changed = new.rows, 0
        if old and old.file and new.file:
            before, after = self._rows(old), self._rows(new)
            old_words, new_words = self._words(before, before), self._words(after, before)
            left, arrived = ~found_in(old_words, new_words), ~found_in(new_words, old_words)
            is_added = ~has_key_in(after, before) if self.keyed else arrived
            is_as_it_was = ~arrived if after.names <= before.names else found_in(self._words(after, after), old_words)
            added, changed = int(is_added.sum()), int(np.count_nonzero(~is_added & ~is_as_it_was))
        records = [each for record in earlier for each in self._without_returned(record, new, arrived)]
        if old and old.file:
            sources = old.sources if len(old.sources) == 1 else list(set(old.sources) - set(new.sources))
            source = sources[0] if len(sources) == 1 else ""
            records += self._narrowed(Replaced(old.file, source, old.columns, self.now, old.ordinal, None), left)
        return Difference(added, changed, int(left.sum()), records)

    def _without_returned(self, record: Replaced, new: Partition, arrived: Mask) -> list[Replaced]:
        """A row that has come back is no longer one that left."""
        if record.rows is None or not arrived.any():
            return [record]
        gone = Rows.stored(self.store, record.file, record.columns, self.label)
        words = self._words(self._rows(new), gone)
        return self._narrowed(record, ~found_in(self._words(gone, gone), words[arrived]))

    def _narrowed(self, record: Replaced, mask: Mask) -> list[Replaced]:
        if not mask.any():
            return []
        if mask.all():
            return [replace(record, rows=len(mask))]
        with self.store.writer() as writer:
            for table in kept_rows(Rows.stored(self.store, record.file, record.columns, self.label), mask):
                writer.add(table)
            return [replace(record, file=writer.finish(f"raw-{record.ordinal}"), rows=int(mask.sum()))]

    def _rows(self, partition: Partition) -> Rows:
        return Rows.stored(self.store, partition.file, partition.columns, self.label)

    def _words(self, rows: Rows, like: Rows) -> Hashes:
        """Each row's label, and its values in the columns of `like`. A row that only gained a column has not left."""
        if self.keyed and rows.names == like.names:
            hashes = rows.hashes()
        else:
            # Without a key, the stored hash of an equal row depends on how many came before it.
            hashes = rows.hashes_of_values(like.names & rows.names)
        return mix(hashes + rows.array(col.LABEL).astype(np.uint64))
