"""A config file and the home folder that it names."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from oddlot.pipelines.config.loading import Config, load_config, suggest
from oddlot.pipelines.config.monitor import Monitor
from oddlot.warehouse.engine import Connection
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing.snapshot import Warehouse
from oddlot.warehouse.storage.ledger import Ledger
from oddlot.warehouse.storage.store import Store


@dataclass(frozen=True)
class Project:
    config_path: Path
    config: Config
    # Set on a trial copy: everything that would be written to the home folder goes here.
    scratch: Path | None = None
    config_written: int | None = None

    @property
    def base(self) -> Path:
        return self.config_path.parent

    @cached_property
    def home(self) -> Path:
        home = (self.base / Path(self.config.home).expanduser()).resolve()
        # DuckDB and Dagster read parts of a path as a URL, and would write somewhere else.
        if found := re.search(r"\?|%[0-9A-Fa-f]{2}", str(home)):
            raise OddlotError(f"The home folder {home} cannot have {found[0]!r} in its path; set `home` to another.")
        return home

    @property
    def report_path(self) -> Path:
        return self.home / "report.html"

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.scratch or self.home, self._files)

    @cached_property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.ledger, self._files)

    @cached_property
    def _files(self) -> Store:
        storage = self.config.storage or str(self.home / "files")
        root = storage.rstrip("/") if storage.startswith("s3://") else str((self.base / storage).resolve())
        return Store(root, self.config.s3_endpoint, str(self.scratch / "files") if self.scratch else None)

    def store(self, monitor: str) -> Store:
        return self._files.within(monitor)

    def monitor(self, name: str | None) -> Monitor:
        monitors = self.monitors(name)
        if len(monitors) > 1:
            raise OddlotError(f"Say which monitor with --monitor: {', '.join(self.config.monitors)}.")
        return monitors[0]

    def monitors(self, name: str | None = None) -> list[Monitor]:
        known = self.config.monitors
        if name is not None and name not in known:
            raise OddlotError(f"There is no monitor {name!r}.{suggest(name, list(known))}")
        return list(known.values()) if name is None else [known[name]]

    def lock(self, name: str) -> BaseFileLock:
        """Held across processes, and re-entrant within a thread."""
        self.ledger.create_home()
        return FileLock((self.scratch or self.home) / "locks" / f"{name}.lock", is_singleton=True)

    def newest(self) -> "Project":
        """This project, or as its config file has it now if that was edited since and names the same home."""
        if self.scratch or self.config_written in (None, self.config_path.stat().st_mtime_ns):
            return self
        edited = open_project(self.config_path)
        return edited if edited.home == self.home else self

    def is_building(self, name: str) -> bool:
        try:
            with self.lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def connect(self) -> AbstractContextManager[Connection]:
        """Read-only, to the published warehouse. With one monitor, its tables need no schema name."""
        return self.warehouse.connect(list(self.config.monitors))

    @contextmanager
    def scratch_copy(self) -> Iterator["Project"]:
        with tempfile.TemporaryDirectory(prefix="oddlot-") as folder:
            if self.ledger.exists():
                with self.ledger.locked():
                    for file in self.ledger.path.parent.glob(self.ledger.path.name + "*"):
                        shutil.copy(file, folder)
            yield replace(self, scratch=Path(folder).resolve())


def open_project(config_path: Path | str) -> Project:
    path = Path(config_path)
    written = path.stat().st_mtime_ns if path.exists() else None
    project = Project(path.resolve(), load_config(path), config_written=written)
    project.warehouse.refresh(list(project.config.monitors))
    return project
