"""warehouse.duckdb: a read-only snapshot that is replaced by rename, so readers never block or see half a run."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from oddlot.warehouse.engine import Connection, connect, identifier, literal
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.ledger import Ledger
from oddlot.warehouse.relations import create_relations
from oddlot.warehouse.store import Store, flush_to_disk

# Old enough for DuckDB 1.x clients to open.
STORAGE_VERSION = "v1.0.0"


class Warehouse:
    def __init__(self, ledger: Ledger, files: Store) -> None:
        self._ledger, self._files = ledger, files
        self.path = ledger.path.with_name("warehouse.duckdb")

    def publish(self, monitor: str | None = None) -> bool:
        """Republish this monitor if it changed, and every one whose files have moved. Others stay as they were."""
        with self._ledger.locked():
            with self._ledger.open() as ledger:
                revisions = dict(ledger.execute("SELECT monitor, revision FROM revisions").fetchall())
            shown = self._snapshots()
            moved = [name for name in revisions if name in shown and shown[name][1] != self._files.root]
            changed = [monitor] if monitor in revisions and revisions[monitor] != shown.get(monitor, [None])[0] else []
            due = {name: revisions[name] for name in [*moved, *changed]}
            if due:
                self._replace(due, keep_others=bool(shown.keys() - due.keys()))
            return bool(due)

    @contextmanager
    def connect(self, monitors: Sequence[str]) -> Iterator[Connection]:
        if self._ledger.path.exists():
            self.publish()
        shown = [name for name in monitors if name in self._snapshots()]
        if not shown:
            raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
        with self._attached(self.path, "READ_ONLY") as connection:
            connection.execute(f"USE warehouse.{identifier(shown[0]) if len(monitors) == 1 else 'main'}")
            yield connection

    @contextmanager
    def _attached(self, path: Path, options: str) -> Iterator[Connection]:
        # Attached, because DuckDB would hand a direct connection the old snapshot while this process has one open.
        with connect() as connection:
            self._files.register_with(connection)
            connection.execute(f"ATTACH {literal(str(path))} AS warehouse ({options}); USE warehouse")
            yield connection

    def _snapshots(self) -> dict[str, tuple[int, str]]:
        if not self.path.exists():
            return {}
        with self._attached(self.path, "READ_ONLY") as connection:
            rows = connection.execute("SELECT monitor, revision, root FROM main.snapshots").fetchall()
        return {monitor: (revision, root) for monitor, revision, root in rows}

    def _replace(self, revisions: dict[str, int], *, keep_others: bool) -> None:
        draft = self.path.with_suffix(".draft")
        for leftover in draft.parent.glob(draft.name + "*"):
            leftover.unlink()
        if keep_others:
            shutil.copyfile(self.path, draft)
        with self._attached(draft, f"STORAGE_VERSION {literal(STORAGE_VERSION)}") as connection:
            connection.execute(f"ATTACH {literal(str(self._ledger.path))} AS ledger (READ_ONLY); BEGIN")
            connection.execute("CREATE TABLE IF NOT EXISTS snapshots (monitor VARCHAR, revision BIGINT, root VARCHAR)")
            for monitor, revision in revisions.items():
                create_relations(connection, monitor, self._files.within(monitor))
                connection.execute(
                    f"DELETE FROM warehouse.main.snapshots WHERE monitor = {literal(monitor)}; "
                    f"INSERT INTO warehouse.main.snapshots VALUES ({literal(monitor)}, {revision}, {literal(self._files.root)})"
                )
            connection.execute("COMMIT; CHECKPOINT warehouse")
        flush_to_disk(draft)
        draft.chmod(draft.stat().st_mode & 0o444)
        draft.replace(self.path)
