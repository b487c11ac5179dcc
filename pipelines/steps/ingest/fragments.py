"""Ingest: cut one source file into a stored fragment for each partition that it covers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.pipelines.steps.ingest.partitioner import IMPLAUSIBLE_TIME, Partitioner, times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Chunk, SourceFile, read_source
from oddlot.warehouse.storage import rejects
from oddlot.warehouse.storage.hashing import content_sum, order_sum
from oddlot.warehouse.storage.records import Source, SourceFragment
from oddlot.warehouse.storage.spool import Spool
from oddlot.warehouse.storage.store import Store

MOST_PARTITIONS = 50_000
WORD = 1 << 64


@dataclass(frozen=True)
class IngestTask:
    """`files` is the source file itself, or its stored fragments when they are cut anew."""

    name: str
    stamp: str
    files: tuple[SourceFile, ...]
    previous: Source | None = None
    previous_fragments: Mapping[int, SourceFragment] = field(default_factory=dict)
    # The monitor's column names so far: a header that differs from one only in case means the same column.
    spellings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ingested:
    source: Source
    fragments: list[SourceFragment]


@dataclass
class _Tally:
    """Enough about a fragment's rows to name its file before it is written."""

    rows: int = 0
    content: int = 0
    order: int = 0
    schemas: list[pa.Schema] = field(default_factory=list)

    def add(self, table: pa.Table) -> None:
        hashes = table[col.HASH].to_numpy()
        self.rows += len(table)
        self.content = (self.content + content_sum(hashes, table[col.LABEL].to_numpy())) % WORD
        self.order = (self.order + order_sum(hashes, table[col.LINE].to_numpy())) % WORD
        if table.schema not in self.schemas:
            self.schemas.append(table.schema)


def ingest(store: Store, partitioner: Partitioner, task: IngestTask) -> Ingested | OddlotError:
    """A file that cannot be read is returned as its error, so that the others still load."""
    try:
        with Spool() as spool:
            return _Cutter(store, partitioner, task, spool).cut()
    except OddlotError as error:
        return error


class _Cutter:
    def __init__(self, store: Store, partitioner: Partitioner, task: IngestTask, spool: Spool) -> None:
        self.store, self.partitioner, self.task, self.spool = store, partitioner, task, spool
        self.tallies: dict[int, _Tally] = defaultdict(_Tally)

    def cut(self) -> Ingested:
        rejected, rejects_sum = 0, ""
        with self.store.writer() as writer:
            for table in filter(len, self._read_all()):
                writer.add(table)
                rejected += len(table)
                rejects_sum = digest(rejects_sum, table.drop_columns("file").to_pydict())
            rejects_file = writer.finish("rejects") if rejected else None
        rows, covers = sum(tally.rows for tally in self.tallies.values()), sorted(self.tallies)
        begins = min(int(times_of(table).min()) for table in self.spool.tables(covers[0])) if covers else None
        if begins is not None:
            self._keep_rows_that_rolled_off(covers[0], begins)
        source = Source(
            self.task.name, self.task.stamp, True, covers, begins, rows, rejected, rejects_file, rejects_sum
        )
        return Ingested(self._with_earlier_rejects(source), [self._write(ordinal) for ordinal in covers])

    def _read_all(self) -> Iterator[pa.Table]:
        """Spool the good rows, and yield the rejected ones."""
        for file in self.task.files:
            for chunk in read_source(file, self.partitioner.options):
                if chunk.rejects:
                    yield rejects.from_reader(self.task.name, chunk.rejects)
                if len(chunk.rows):
                    yield from self._spool(_respelt(_numbered(chunk), self.task.spellings))

    def _spool(self, rows: pa.Table) -> Iterator[pa.Table]:
        plausible = self.partitioner.is_plausible(rows)
        if not plausible.all():
            yield rejects.from_rows(self.task.name, rows.filter(~plausible), IMPLAUSIBLE_TIME)
            rows = rows.filter(plausible)
        for ordinal, part in self.partitioner.split(self.partitioner.annotate(rows)) if len(rows) else ():
            self._add(ordinal, part)
            if len(self.tallies) > MOST_PARTITIONS:
                raise OddlotError(
                    f"{self.task.name} covers more than {MOST_PARTITIONS:,} partitions; choose a larger `partition`."
                )

    def _add(self, ordinal: int, rows: pa.Table) -> None:
        self.spool.add(ordinal, rows)
        self.tallies[ordinal].add(rows)

    def _keep_rows_that_rolled_off(self, ordinal: int, begins: int) -> None:
        """A rolling window that now begins inside a partition has not deleted that partition's earlier rows."""
        previous, old = self.task.previous, self.task.previous_fragments.get(ordinal)
        if not (previous and old and old.file):
            return
        stored = self.store.read(old.file, [col.TIME, col.HASH])
        overlap = stored[col.HASH].to_numpy()[times_of(stored) >= begins]
        if len(overlap) == len(stored):
            return
        fresh = np.concatenate([table[col.HASH].to_numpy() for table in self.spool.tables(ordinal)])
        has_rolled = len(self.tallies) > 1 and np.isin(overlap, fresh).all() and self._has_advanced()
        if has_rolled or begins == previous.first_time:
            for table in self.store.batches(old.file):
                self._add(ordinal, table.filter(times_of(table) < begins).drop_columns(col.PARTITION))

    def _has_advanced(self) -> bool:
        newest = max(self.task.previous_fragments.values(), key=lambda fragment: fragment.ordinal)
        if not newest.file or max(self.tallies) != newest.ordinal:
            return max(self.tallies) > newest.ordinal
        latest = max(times_of(table).max() for table in self.spool.tables(newest.ordinal))
        return bool(latest > times_of(self.store.read(newest.file, [col.TIME])).max())

    def _with_earlier_rejects(self, source: Source) -> Source:
        """A rolling source keeps its earlier rows, and so its earlier rejects."""
        previous, kept = self.task.previous, self.task.previous_fragments.keys() - self.tallies.keys()
        if not (previous and previous.rejects_file and kept):
            return source
        fresh = self.store.read(source.rejects_file) if source.rejects_file else rejects.SCHEMA.empty_table()
        earlier = self.store.read(previous.rejects_file)
        both = pa.concat_tables([earlier.filter(pc.invert(pc.is_in(earlier["text"], fresh["text"]))), fresh])
        return replace(source, rejects_file=self.store.write("rejects", both))

    def _write(self, ordinal: int) -> SourceFragment:
        tally, key = self.tallies[ordinal], self.partitioner.calendar.key(ordinal)
        schema = tally.schemas[0] if len(tally.schemas) == 1 else col.common_schema(tally.schemas)
        described = col.describe_schema(schema)
        identity = digest(repr(self.partitioner), described, tally.rows, tally.content, tally.order)
        old = self.task.previous_fragments.get(ordinal)
        if old and old.file and identity in old.file:
            return old
        with self.store.writer() as writer:
            for table in self.spool.tables(ordinal):
                writer.add(col.widen(table, schema).append_column(col.PARTITION, col.constant(key, len(table))))
            file = writer.finish(f"raw-{ordinal}", identity)
        name, fingerprint = self.task.name, digest(tally.rows, tally.content)
        return SourceFragment(f"{ordinal} {name}", name, ordinal, key, file, described, tally.rows, fingerprint)


def _numbered(chunk: Chunk) -> pa.Table:
    """Stored fragments remember their rows' first line numbers."""
    rows = chunk.rows
    return rows if col.LINE in rows.column_names else rows.append_column(col.LINE, pa.array(chunk.lines, pa.int64()))


def _respelt(rows: pa.Table, spellings: Sequence[str]) -> pa.Table:
    names = set(rows.column_names)
    absent = {name.casefold(): name for name in spellings if name not in names}
    others = names.difference(spellings)
    return rows.rename_columns([absent.pop(n.casefold(), n) if n in others else n for n in rows.column_names])


def column_names(partitioner: Partitioner, file: SourceFile) -> list[str]:
    with suppress(OddlotError):
        for chunk in read_source(file, partitioner.options):
            return list(chunk.rows.column_names)
    return []
