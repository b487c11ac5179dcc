"""warehouse.duckdb: a read-only snapshot that is replaced by rename, so readers never block or see half a run."""

import glob
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from oddlot.warehouse.engine import Connection, connect, identifier, literal
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing.relations import create_relations
from oddlot.warehouse.storage.drafts import replacing
from oddlot.warehouse.storage.ledger import Ledger
from oddlot.warehouse.storage.store import Store

# Old enough for DuckDB 1.x clients to open.
STORAGE_VERSION = "v1.0.0"


class Snapshot(NamedTuple):
    revision: int
    root: str


class Warehouse:
    def __init__(self, ledger: Ledger, files: Store) -> None:
        self._ledger, self._files = ledger, files
        self.path = ledger.published_path

    def publish(self, monitor: str) -> bool:
        """Show what the ledger holds of this monitor, if that has changed. Others stay as they were."""
        with self._ledger.locked():
            revision, shown = self._ledger.revision(monitor), self._snapshots()
            if revision is None or shown.get(monitor) == (revision, self._files.root):
                return False
            with self._next(keep=bool(shown.keys() - {monitor})) as connection:
                connection.execute(f"ATTACH {literal(str(self._ledger.path))} AS ledger (READ_ONLY)")
                cache = self.path.with_name("warehouse-parts") / monitor
                create_relations(connection, monitor, self._files.within(monitor), cache)
                self._record(connection, monitor, revision)
            return True

    def follow_move(self, monitors: Sequence[str]) -> None:
        """Point the views at the files' new place. The ledger is not used: it may hold half of a killed run."""
        if not self._moved(monitors):
            return
        with self._ledger.locked(), self._next(keep=True) as connection:
            for monitor, snapshot in self._moved(monitors).items():
                self._repoint(connection, monitor, snapshot.root)
                self._record(connection, monitor, snapshot.revision)

    @contextmanager
    def connect(self, monitors: Sequence[str]) -> Iterator[Connection]:
        """It takes no lock and writes nothing in the home folder."""
        shown = self._snapshots()
        if not shown.keys() & set(monitors):
            raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
        with self._reading() as connection:
            connection.execute(f"USE warehouse.{identifier(monitors[0]) if len(monitors) == 1 else 'main'}")
            yield connection

    def _moved(self, monitors: Sequence[str]) -> dict[str, Snapshot]:
        return {
            name: each for name, each in self._snapshots().items() if name in monitors and each.root != self._files.root
        }

    def _repoint(self, connection: Connection, monitor: str, old_root: str) -> None:
        old, new = (literal(glob.escape(f"{root}/{monitor}/"))[:-1] for root in (old_root, self._files.root))
        views = f"SELECT sql FROM duckdb_views() WHERE database_name = 'warehouse' AND schema_name = {literal(monitor)}"
        try:
            for (view,) in connection.execute(views).fetchall():
                connection.execute(view.replace("CREATE VIEW", "CREATE OR REPLACE VIEW", 1).replace(old, new))
        except duckdb.IOException as error:
            raise OddlotError(
                f"The stored files of {monitor} were in {old_root}, and cannot be read in {self._files.root}. "
                "Move them there, or set `storage` to where they are; nothing was changed."
            ) from error

    def _record(self, connection: Connection, monitor: str, revision: int) -> None:
        table, name = "warehouse.main.snapshots", literal(monitor)
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (monitor VARCHAR, revision BIGINT, root VARCHAR); "
            f"DELETE FROM {table} WHERE monitor = {name}; "
            f"INSERT INTO {table} VALUES ({name}, {revision}, {literal(self._files.root)})"
        )

    def _snapshots(self) -> dict[str, Snapshot]:
        """None if the file is missing, damaged or not ours: the next run replaces it."""
        with suppress(FileNotFoundError, duckdb.IOException, duckdb.CatalogException), self._reading() as connection:
            rows = connection.execute("SELECT monitor, revision, root FROM main.snapshots").fetchall()
            return {monitor: Snapshot(revision, root) for monitor, revision, root in rows}
        return {}

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        self.path.stat()
        with ExitStack() as stack:
            try:
                connection = stack.enter_context(self._attached(self.path, "READ_ONLY"))
            except duckdb.IOException:
                # A client with root's rights can open the file for writing, which locks everyone else out.
                copy = Path(shutil.copy(self.path, stack.enter_context(tempfile.TemporaryDirectory())))
                connection = stack.enter_context(self._attached(copy, "READ_ONLY"))
            yield connection

    @contextmanager
    def _next(self, *, keep: bool) -> Iterator[Connection]:
        """The snapshot to come, which starts empty or as a copy."""
        with replacing(self.path, copy=keep) as draft:
            with self._attached(draft, f"STORAGE_VERSION {literal(STORAGE_VERSION)}") as connection:
                connection.begin()
                yield connection
                connection.execute("COMMIT; CHECKPOINT warehouse")
            draft.chmod(draft.stat().st_mode & 0o444)

    @contextmanager
    def _attached(self, path: Path, options: str) -> Iterator[Connection]:
        # Attached, because DuckDB would hand a direct connection the old snapshot while this process has one open.
        with connect() as connection:
            self._files.register_with(connection)
            connection.execute(f"ATTACH {literal(str(path))} AS warehouse ({options}); USE warehouse")
            yield connection
