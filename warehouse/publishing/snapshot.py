"""warehouse.duckdb: a read-only snapshot that is replaced by rename, so readers never block or see half a run."""

import glob
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from oddlot.warehouse.engine import Connection, connect, identifier, literal
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing.relations import LAYOUT_VERSION, create_relations
from oddlot.warehouse.storage.drafts import replacing
from oddlot.warehouse.storage.ledger import Ledger
from oddlot.warehouse.storage.store import Store

# Old enough for DuckDB 1.x clients to open.
STORAGE_VERSION = "v1.0.0"


class Snapshot(NamedTuple):
    revision: int
    root: str
    # The first release recorded none.
    layout: int = 1


class Warehouse:
    def __init__(self, ledger: Ledger, files: Store) -> None:
        self._ledger, self._files = ledger, files
        self.path = ledger.published_path

    def publish(self, monitor: str) -> bool:
        """Show what the ledger holds of this monitor, if that has changed. Others stay as they were."""
        with self._ledger.locked():
            revision, shown = self._ledger.revision(monitor), self._snapshots()
            if revision is None:
                return False
            current = Snapshot(revision, self._files.root, LAYOUT_VERSION)
            if shown.get(monitor) == current:
                return False
            with self._next(keep=bool(shown.keys() - {monitor})) as connection:
                connection.execute(f"ATTACH {literal(str(self._ledger.path))} AS ledger (READ_ONLY)")
                cache = self.path.with_name("warehouse-parts") / monitor
                create_relations(connection, monitor, self._files.within(monitor), cache)
                _record(connection, shown | {monitor: current})
            return True

    def refresh(self, monitors: Sequence[str]) -> None:
        """Make the same results readable after a move of the files or an upgrade. Otherwise it takes no lock."""
        shown = {name: each for name, each in self._snapshots().items() if name in monitors}
        if any(each.root != self._files.root for each in shown.values()):
            self._follow_move(monitors)
        for name, each in shown.items():
            if each.layout < LAYOUT_VERSION:
                self._upgrade_layout(name)

    @contextmanager
    def connect(self, monitors: Sequence[str]) -> Iterator[Connection]:
        """It takes no lock and writes nothing in the home folder."""
        layouts = [each.layout for name, each in self._snapshots().items() if name in monitors]
        if not layouts:
            raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
        with self._reading() as connection:
            connection.execute(f"USE warehouse.{identifier(monitors[0]) if len(monitors) == 1 else 'main'}")
            try:
                yield connection
            except (duckdb.BinderException, duckdb.CatalogException) as error:
                if min(layouts) < LAYOUT_VERSION:
                    raise OddlotError("An older oddlot published these results; start with `oddlot run`.") from error
                raise

    def _follow_move(self, monitors: Sequence[str]) -> None:
        """Point the views at the files' new place. The ledger is not used: it may hold half of a killed run."""
        with self._ledger.locked(), self._next(keep=True) as connection:
            shown = self._snapshots()
            for name, each in shown.items():
                if name in monitors and each.root != self._files.root:
                    self._repoint(connection, name, each.root)
                    shown[name] = each._replace(root=self._files.root)
            _record(connection, shown)

    def _upgrade_layout(self, monitor: str) -> None:
        """Publish again from the migrated ledger, unless that has moved on and may hold half of a run."""
        # With a lost ledger, or a folder that cannot be written, readers keep the older layout. A run says why.
        with suppress(OddlotError, OSError, duckdb.IOException), self._ledger.locked():
            shown = self._snapshots().get(monitor)
            if shown and shown.revision == self._ledger.revision(monitor):
                self.publish(monitor)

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

    def _snapshots(self) -> dict[str, Snapshot]:
        """None if the file is missing, damaged or not ours: the next run replaces it."""
        with suppress(FileNotFoundError, duckdb.IOException, duckdb.CatalogException), self._reading() as connection:
            rows = connection.execute("FROM main.snapshots").fetchall()
            return {monitor: Snapshot(*fields) for monitor, *fields in rows}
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
            # `memory.raw` must mean the monitor of that name.
            connection.execute("DETACH memory")
            yield connection


def _record(connection: Connection, shown: Mapping[str, Snapshot]) -> None:
    table = "warehouse.main.snapshots"
    rows = (f"({literal(name)}, {each.revision}, {literal(each.root)}, {each.layout})" for name, each in shown.items())
    connection.execute(
        f"CREATE OR REPLACE TABLE {table} (monitor VARCHAR, revision BIGINT, root VARCHAR, layout INTEGER); "
        f"INSERT INTO {table} VALUES {', '.join(rows)}"
    )
