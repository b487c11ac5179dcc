"""The private database of what was ingested, fitted and scored.

DuckDB allows one writer and no reader beside it, so every use is short and holds a file lock.
"""

import dataclasses
import os
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from filelock import FileLock

from oddlot.warehouse.engine import Connection, connect, identifier, literal
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.migrations import migrate
from oddlot.warehouse.storage.locks import reader_lock
from oddlot.warehouse.storage.records import (
    Announced,
    Assessment,
    Fact,
    Notice,
    Record,
    Reported,
    Retired,
    StoredFit,
    StoredMeasurements,
    StoredProfile,
    StoredSummary,
)
from oddlot.warehouse.storage.store import Store

R = TypeVar("R", bound=Record)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PRIVATE_FOLDER = 0o770
# Changes to these never show in the published warehouse.
UNPUBLISHED = (
    Announced,
    Assessment,
    StoredMeasurements,
    StoredProfile,
    Fact,
    Notice,
    Reported,
    Retired,
    StoredFit,
    StoredSummary,
)


@dataclasses.dataclass
class Changes:
    """What one transaction writes. Writing a key replaces all records that had it."""

    written: dict[type[Record], list[Record]] = dataclasses.field(default_factory=lambda: defaultdict(list))
    removed: dict[type[Record], set[Any]] = dataclasses.field(default_factory=lambda: defaultdict(set))
    bulk: dict[type[Record], list[pa.Table]] = dataclasses.field(default_factory=lambda: defaultdict(list))

    def put(self, *records: Record) -> "Changes":
        for record in records:
            self.written[type(record)].append(record)
        return self

    def put_table(self, kind: type[Record], table: pa.Table) -> None:
        """For records too many to make an object of each."""
        if len(table):
            self.bulk[kind].append(table)

    def remove(self, kind: type[Record], keys: Iterable[Any]) -> "Changes":
        for key in keys:
            self.removed[kind].add(key)
        return self

    @property
    def kinds(self) -> set[type[Record]]:
        return {*self.written, *self.removed, *self.bulk}


class Ledger:
    def __init__(self, home: Path, files: Store) -> None:
        self.path, self.published_path = home / "ledger.duckdb", home / "warehouse.duckdb"
        self._files = files
        self._lock = FileLock(home / "ledger.lock", poll_interval=0.01)
        self._is_current = False
        self._engine: Connection | None = None

    def create_home(self) -> None:
        """A new one is private to its owner and group. One that exists keeps the rights that it was given."""
        self.path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)

    def locked(self) -> AbstractContextManager[object]:
        self.create_home()
        return self._lock if os.access(self.path.parent, os.W_OK) else reader_lock(Path(self._lock.lock_file))

    def exists(self) -> bool:
        """A lost ledger is an error: a new one would publish a warehouse without the old rows and labels."""
        # In this order, as a first run makes the ledger first.
        was_published, is_there = self.published_path.exists(), self.path.exists()
        if was_published and not is_there:
            raise OddlotError(
                f"{self.path} is missing. Restore it from a backup, or move {self.published_path.name} away to start "
                "again from the source, without labels or the rows that have left it. Nothing was changed."
            )
        return is_there

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator[Connection]:
        with self.locked():
            if not (self.exists() and self._is_current):
                migrate(self.path)
                self._is_current = True
            # Attaching takes a tenth of the time of starting DuckDB.
            self._engine = self._engine or connect()
            self._engine.execute(f"ATTACH {literal(str(self.path))} AS ledger {'' if write else '(READ_ONLY)'}")
            try:
                with self._engine.cursor() as connection:
                    yield connection.execute("USE ledger")
            finally:
                self._detach()

    def _detach(self) -> None:
        """If a failed write makes that impossible, closing DuckDB lets go of the file too."""
        engine, self._engine = self._engine, None
        if engine:
            try:
                self._engine = engine.execute("DETACH ledger")
            finally:
                if self._engine is None:
                    engine.close()

    def fetch(self, monitor: str, kind: type[R], keys: Iterable[Any] | None = None) -> list[R]:
        with self.open() as connection:
            return select(connection, monitor, kind, keys)

    def revision(self, monitor: str) -> int | None:
        """Differs after every change that readers would see."""
        with self.open() as connection:
            row = connection.execute(f"SELECT revision FROM revisions WHERE monitor = {literal(monitor)}").fetchone()
        return row[0] if row else None

    def commit(self, monitor: str, changes: Changes) -> None:
        if not changes.kinds:
            return
        if any(kind.file_fields for kind in changes.kinds):
            self._files.within(monitor).flush_names()
        with self.open(write=True) as connection:
            connection.begin()
            for kind in changes.kinds:
                _apply(connection, monitor, kind, changes)
            if not changes.kinds.issubset(UNPUBLISHED):
                _advance_revision(connection, monitor)
            connection.commit()


def select(connection: Connection, monitor: str, kind: type[R], keys: Iterable[Any] | None = None) -> list[R]:
    # Times travel as numbers: DuckDB's own conversion needs pytz and is slow.
    names, times = _fields(kind)
    columns = ", ".join(f"epoch_us({name})" if name in times else identifier(name) for name in names)
    rows = connection.execute(f"SELECT {columns} FROM {kind.table} WHERE {_owned(monitor, kind, keys)}").fetchall()
    if not times:
        return [kind(*row) for row in rows]
    is_time = [name in times for name in names]
    return [kind(*(moment(v) if timed else v for v, timed in zip(row, is_time, strict=True))) for row in rows]


def moment(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1)


def _fields(kind: type[Record]) -> tuple[list[str], set[str]]:
    fields = dataclasses.fields(kind)
    return [field.name for field in fields], {field.name for field in fields if field.type is datetime}


def _owned(monitor: str, kind: type[Record], keys: Iterable[Any] | None) -> str:
    condition = f"monitor = {literal(monitor)}"
    if keys is None:
        return condition
    listed = ", ".join(literal(key) if isinstance(key, str) else str(int(key)) for key in keys)
    return f"{condition} AND {kind.key} IN ({listed or 'NULL'})"


def _as_table(kind: type[Record], records: Sequence[Record]) -> pa.Table:
    return pa.table({name: [getattr(record, name) for record in records] for name in _fields(kind)[0]})


def _apply(connection: Connection, monitor: str, kind: type[Record], changes: Changes) -> None:
    if removed := changes.removed.get(kind):
        connection.execute(f"DELETE FROM {kind.table} WHERE {_owned(monitor, kind, removed)}")
    tables = list(changes.bulk.get(kind, []))
    if records := changes.written.get(kind):
        tables.append(_as_table(kind, records))
    if tables:
        connection.register("incoming", pa.concat_tables(tables, promote_options="permissive").combine_chunks())
        connection.execute(
            f"DELETE FROM {kind.table} WHERE monitor = {literal(monitor)} "
            f"AND {kind.key} IN (SELECT {kind.key} FROM incoming); "
            f"INSERT INTO {kind.table} BY NAME SELECT {literal(monitor)} AS monitor, * FROM incoming"
        )
        if kind.file_fields:
            # A file that is used again gets a whole new grace period when it is next let go.
            used = f"SELECT unnest([{', '.join(kind.file_fields)}]::VARCHAR[]) FROM incoming"
            connection.execute(f"DELETE FROM retired WHERE monitor = {literal(monitor)} AND file IN ({used})")
        connection.unregister("incoming")


def _advance_revision(connection: Connection, monitor: str) -> None:
    # Not a counter, which a restored ledger would bring to the published number again with other contents.
    name, revision = literal(monitor), secrets.randbits(63)
    connection.execute(
        f"DELETE FROM revisions WHERE monitor = {name}; INSERT INTO revisions VALUES ({name}, {revision})"
    )
