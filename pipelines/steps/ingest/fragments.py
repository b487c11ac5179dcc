"""Ingest: cut one source file into a stored fragment for each partition that it covers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from oddlot.pipelines.steps.ingest import unreadable
from oddlot.pipelines.steps.ingest.file_periods import named_day
from oddlot.pipelines.steps.ingest.moves import key_range
from oddlot.pipelines.steps.ingest.partitioner import IMPLAUSIBLE_TIME, Partitioner, times_of
from oddlot.pipelines.steps.ingest.reconcile import reconcile
from oddlot.pipelines.steps.ingest.revision import Decision, Reading, Revision
from oddlot.pipelines.steps.ingest.rows import Rows, kept_rows
from oddlot.pipelines.steps.ingest.task import Ingested, IngestTask
from oddlot.warehouse import columns as col
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Chunk, Reject, SourceFile, read_source
from oddlot.warehouse.storage import rejects
from oddlot.warehouse.storage.hashing import content_sum, order_sum
from oddlot.warehouse.storage.ledger import microseconds
from oddlot.warehouse.storage.records import Source, SourceFragment
from oddlot.warehouse.storage.spool import Spool
from oddlot.warehouse.storage.store import Store

MOST_PARTITIONS = 50_000
WORD = 1 << 64


@dataclass
class _Tally:
    """Enough about a fragment's rows to name its file before it is written."""

    rows: int = 0
    content: int = 0
    order: int = 0
    schemas: list[pa.Schema] = field(default_factory=list)
    keys: tuple[float, float] = (np.inf, -np.inf)

    def add(self, table: pa.Table) -> None:
        hashes = table[col.HASH].to_numpy()
        self.rows += len(table)
        self.content = (self.content + content_sum(hashes, table[col.LABEL].to_numpy())) % WORD
        self.order = (self.order + order_sum(hashes, table[col.LINE].to_numpy())) % WORD
        least, greatest = key_range(table)
        self.keys = min(self.keys[0], least), max(self.keys[1], greatest)
        if table.schema not in self.schemas:
            self.schemas.append(table.schema)

    @property
    def fingerprint(self) -> str:
        return digest(self.rows, self.content)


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
        # That of the last readable line so far.
        self.last_time: int | None = None

    def cut(self) -> Ingested:
        rejected, rejects_sum = 0, ""
        with self.store.writer() as writer:
            for table in filter(len, self._read_all()):
                writer.add(table)
                rejected += len(table)
                rejects_sum = digest(rejects_sum, table.drop_columns(["file", unreadable.TIME]).to_pydict())
            rejects_file = writer.finish("rejects") if rejected else None
        rows, covers = sum(tally.rows for tally in self.tallies.values()), sorted(self.tallies)
        for ordinal in covers:
            if self.tallies[ordinal].fingerprint in self.task.forgotten:
                del self.tallies[ordinal]
        decision = reconcile(Revision(self.store, self.partitioner, self.task, self._reading(rejected)))
        fragments = self._fragments(decision)
        source = Source(
            self.task.name,
            self.task.stamp,
            True,
            covers,
            decision.kept_until,
            rows,
            rejected,
            rejects_file,
            rejects_sum,
        )
        return self._with_rejects(Ingested(source, list(fragments.values()), rejected, decision.doubt), decision)

    def _read_all(self) -> Iterator[pa.Table]:
        """Spool the good rows, and yield the rejected ones."""
        for file in self.task.files:
            for chunk in self._chunks(file):
                rows, lines = self._annotated(chunk)
                if chunk.rejects or len(lines):
                    yield self._placed(chunk.rejects, lines, rows)
                if len(rows):
                    self._spool(rows)

    def _chunks(self, file: SourceFile) -> Iterator[Chunk]:
        return read_source(file, self.partitioner.options, self.partitioner.periods_of)

    def _annotated(self, chunk: Chunk) -> tuple[pa.Table, pa.Table]:
        """The rows to store, and as rejects those whose time is implausible."""
        rows, lines = _respelt(_numbered(chunk), self.task.spellings), rejects.SCHEMA.empty_table()
        if len(rows) and not (plausible := self.partitioner.is_plausible(rows)).all():
            lines = rejects.from_rows(self.task.name, rows.filter(~plausible), IMPLAUSIBLE_TIME)
            rows = rows.filter(plausible)
        return self.partitioner.annotate(rows) if len(rows) else rows, lines

    def _placed(self, unread: tuple[Reject, ...], implausible: pa.Table, rows: pa.Table) -> pa.Table:
        lines = pa.concat_tables([rejects.from_reader(self.task.name, unread), implausible])
        own = [unreadable.own_time(reject, self.partitioner.calendar) for reject in unread] + [None] * len(implausible)
        return unreadable.with_times(lines, own, rows, self.last_time)

    def _spool(self, rows: pa.Table) -> None:
        self.last_time = int(times_of(rows[-1:])[0])
        for ordinal, part in self.partitioner.split(rows):
            self._add(ordinal, part)
            if len(self.tallies) > MOST_PARTITIONS:
                raise OddlotError(
                    f"{self.task.name} covers more than {MOST_PARTITIONS:,} partitions; choose a larger `partition`."
                )

    def _add(self, ordinal: int, rows: pa.Table) -> None:
        self.spool.add(ordinal, rows)
        self.tallies[ordinal].add(rows)

    def _schema(self, ordinal: int) -> pa.Schema:
        schemas = self.tallies[ordinal].schemas
        return schemas[0] if len(schemas) == 1 else col.lossless_schema(schemas, self.spool.tables(ordinal))

    def _reading(self, rejected: int) -> Reading:
        def spooled(ordinal: int) -> Rows:
            schema = self._schema(ordinal)

            def read(names: Sequence[str] | None) -> Iterator[pa.Table]:
                return (col.widen(table, schema).select(names or schema.names) for table in self.spool.tables(ordinal))

            return Rows(read, col.describe_schema(schema), self.partitioner.options.label)

        def peek(file: SourceFile) -> Iterator[pa.Table]:
            return filter(len, (self._annotated(chunk)[0] for chunk in self._chunks(file)))

        tallies = dict(sorted(self.tallies.items()))
        fingerprints = {ordinal: tally.fingerprint for ordinal, tally in tallies.items()}
        count = sum(tally.rows for tally in tallies.values())
        return Reading({ordinal: spooled(ordinal) for ordinal in tallies}, fingerprints, count, rejected, peek)

    def _fragments(self, decision: Decision) -> dict[int, SourceFragment]:
        """The new rows, each partition's with those of its stored rows that stay."""
        cleared = {}
        for ordinal, mask in decision.staying.items():
            old = self.task.previous_fragments[ordinal]
            if ordinal not in self.tallies and not mask.any():
                cleared[ordinal] = self._without_rows(ordinal)
            elif mask.any() and (ordinal in self.tallies or not mask.all()):
                for table in kept_rows(Rows.stored(self.store, old.file, old.columns, None), mask):
                    self._add(ordinal, table.drop_columns(col.PARTITION))
        return cleared | {ordinal: self._write(ordinal) for ordinal in sorted(self.tallies)}

    def _without_rows(self, ordinal: int) -> SourceFragment:
        name, key = self.task.name, self.partitioner.calendar.key(ordinal)
        return SourceFragment(f"{ordinal} {name}", name, ordinal, key, None, "[]", 0, "")

    def _write(self, ordinal: int) -> SourceFragment:
        tally, blank = self.tallies[ordinal], self._without_rows(ordinal)
        schema = self._schema(ordinal)
        described = col.describe_schema(schema)
        identity = digest(repr(self.partitioner), described, tally.rows, tally.content, tally.order)
        old = self.task.previous_fragments.get(ordinal)
        if old and old.file and identity in old.file:
            return old
        with self.store.writer() as writer:
            for table in self.spool.tables(ordinal):
                partition = col.constant(blank.partition_key, len(table))
                writer.add(col.widen(table, schema).append_column(col.PARTITION, partition))
            file = writer.finish(f"raw-{ordinal}", identity)
        keys = list(tally.keys) if np.isfinite(tally.keys).all() else None
        return replace(
            blank, file=file, columns=described, rows=tally.rows, fingerprint=tally.fingerprint, key_range=keys
        )

    def _with_rejects(self, ingested: Ingested, decision: Decision) -> Ingested:
        """A source that keeps earlier rows keeps its earlier rejects too. Each fragment counts its own."""
        source, earlier = ingested.source, self.task.previous.rejects_file if self.task.previous else None
        if not (source.rejects_file or earlier):
            return ingested
        fresh = self.store.read(source.rejects_file) if source.rejects_file else unreadable.SCHEMA.empty_table()
        lines, new = unreadable.with_default_time(fresh, self._default_time(source)), len(fresh)
        if earlier:
            lines, new = unreadable.merged(self.store.read(earlier), lines, decision.restated)
        if not lines.equals(fresh):
            source = replace(source, rejects_file=self.store.write("rejects", lines) if len(lines) else None)
        counts = unreadable.count_by_partition(lines, self.partitioner.calendar)
        fragments = {o: self._without_rows(o) for o in counts} | dict(self.task.previous_fragments)
        fragments |= {fragment.ordinal: fragment for fragment in ingested.fragments}
        counted = [replace(fragment, unreadable=counts[ordinal]) for ordinal, fragment in fragments.items()]
        return Ingested(source, counted, new, ingested.doubt)

    def _default_time(self, source: Source) -> int | None:
        """For lines with no readable one near them: the file's first partition, or the date in its name."""
        calendar = self.partitioner.calendar
        if source.covers:
            return microseconds(calendar.start(source.covers[0]))
        day = None if self.task.is_ranged else named_day(source.name, calendar)
        return microseconds(day[0]) if day else None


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
