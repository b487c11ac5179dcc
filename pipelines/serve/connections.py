"""Connections to the published warehouse, kept between requests: opening one costs more than most queries."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from oddlot.pipelines.config.project import Project
from oddlot.warehouse.engine import Connection


class _Kept(NamedTuple):
    version: str
    connection: Connection
    closer: ExitStack


def published_version(project: Project) -> str:
    """It changes with the warehouse and the config."""
    published = project.warehouse.path.stat()
    return f"{published.st_ino} {published.st_mtime_ns} {project.config_written}"


class ConnectionPool:
    def __init__(self) -> None:
        self._idle: list[_Kept] = []
        self._guard = threading.Lock()

    @contextmanager
    def connect(self, project: Project) -> Iterator[Connection]:
        """To the newest snapshot. One that has met an error is closed."""
        version = published_version(project)
        self.close(unless=version)
        with self._guard:
            kept = self._idle.pop() if self._idle and self._idle[-1].version == version else None
        with kept.closer if kept else ExitStack() as closer:
            connection = kept.connection if kept else closer.enter_context(project.connect())
            yield connection
            with self._guard:
                self._idle.append(_Kept(version, connection, closer.pop_all()))

    def close(self, unless: str | None = None) -> None:
        with self._guard:
            outdated = [kept for kept in self._idle if kept.version != unless]
            self._idle = [kept for kept in self._idle if kept.version == unless]
        for kept in outdated:
            kept.closer.close()
