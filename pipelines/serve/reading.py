"""The parts of the served page, each from the newest snapshot. No monitor's lock is taken, and nothing is written."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.report import parts
from oddlot.pipelines.report.section import Allowance
from oddlot.pipelines.report.snapshot import Snapshot
from oddlot.pipelines.report.summary import Summary
from oddlot.pipelines.serve.connections import ConnectionPool
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.incidents import monitors_of
from oddlot.warehouse.queries.rows import find_row

# One monitor is on the screen at a time.
ALLOWANCE = replace(Allowance.among(1), incidents=2_000, metric_values=200_000)


class Reader:
    def __init__(self, project: Project) -> None:
        self._project, self._pool = project, ConnectionPool()
        self._summaries: dict[str, tuple[str, Summary]] = {}

    @property
    def project(self) -> Project:
        """It follows edits of the config, and outlasts one that is half done."""
        with suppress(OddlotError, OSError):
            self._project = self._project.newest()
        return self._project

    def close(self) -> None:
        self._pool.close()

    def overview(self) -> str:
        with self._snapshot() as snapshot:
            return parts.overview_part(snapshot.summaries(), snapshot.unbuilt)

    def state(self, name: str) -> str:
        with self._snapshot() as snapshot:
            return parts.state_part(snapshot.context(_built(snapshot, name)), snapshot.summary(name), ALLOWANCE)

    def metrics(self, name: str) -> str:
        with self._snapshot() as snapshot:
            return parts.metrics_part(snapshot.context(_built(snapshot, name)), ALLOWANCE)

    def scores(self, name: str) -> str:
        with self._snapshot() as snapshot:
            return parts.scores_part(snapshot.context(_built(snapshot, name)), Allowance.among(1))

    def incident(self, incident_id: str, first_row: int = 0) -> str:
        with self._snapshot() as snapshot:
            (name,) = monitors_of(snapshot.connection, list(snapshot.revisions), [incident_id])
            context = snapshot.context(name)
            return parts.incident_parts(context, context.queries.incident(incident_id), first_row)[incident_id]

    def check_incident(self, monitor: str, incident_id: str) -> None:
        with self._snapshot() as snapshot:
            monitors_of(snapshot.connection, [_built(snapshot, monitor)], [incident_id])

    def check_row(self, monitor: str, row_key: str, partition_key: str) -> None:
        with self._snapshot() as snapshot:
            find_row(snapshot.connection, _built(snapshot, monitor), row_key, partition_key)

    @contextmanager
    def _snapshot(self) -> Iterator[Snapshot]:
        project = self.project
        with self._pool.connect(project) as connection:
            yield Snapshot(project, connection, is_served=True, known=self._summaries)


def _built(snapshot: Snapshot, name: str) -> str:
    if name not in snapshot.revisions:
        raise OddlotError(f"There is no built monitor {name!r}.")
    return name
