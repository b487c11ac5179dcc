"""A whole build: the stages in order, under the monitor's lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.statuses import statuses
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.runner.stages.fit import fit_models
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.pipelines.runner.stages.score import score_partitions
from oddlot.pipelines.runner.stages.tune import tune_models
from oddlot.pipelines.runner.stages.validate import validate_partitions
from oddlot.pipelines.runner.workers import Progress, Workers, no_progress
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Status


class Stage(IntEnum):
    VALIDATE = 1
    FIT = 2
    TUNE = 3
    SCORE = 4


@contextmanager
def open_build(
    project: Project, monitor: Monitor, progress: Progress = no_progress, label_delay: int = 0
) -> Iterator[Build]:
    """Builds of one monitor take turns, and each plans from the newest input: an older one can never win."""
    scheduler = None if project.scratch else project.config.scheduler
    with project.lock(monitor.name), Workers(project.config.threads, scheduler) as workers:
        if (newest := project.newest()) is not project:
            project, monitor = newest, newest.monitor(monitor.name)
        yield Build(project, monitor, workers, progress, label_delay)


def view_build(project: Project, name: str | None) -> Build:
    """For looking only: it takes no lock."""
    return Build(project, project.monitor(name), Workers(1, None), no_progress)


def compute(build: Build, scope: range | None, last: Stage = Stage.SCORE, *, force: bool = False) -> None:
    """The stages after ingest up to `last`, for the partitions in scope and the history that they need.

    `force` redoes the last stage even where it is current.
    """
    validate_partitions(build, scope, force=force and last == Stage.VALIDATE)
    if last >= Stage.FIT:
        stale = build.plan.unscored(scope, force=force)
        fit_models(build, stale.values(), force=force and last == Stage.FIT)
        if last >= Stage.TUNE:
            tune_models(build, stale.values(), force=force and last == Stage.TUNE)
        if last >= Stage.SCORE:
            score_partitions(build, stale)


def record_statuses(build: Build) -> None:
    current, stored = statuses(build.plan), build.state.statuses
    changes = Changes().remove(Status, stored.keys() - {status.ordinal for status in current})
    build.state.commit(changes.put(*(status for status in current if stored.get(status.ordinal) != status)))


@contextmanager
def trial(
    project: Project, monitor: Monitor, progress: Progress = no_progress, label_delay: int = 0
) -> Iterator[Build]:
    """A build on a throwaway copy of the ledger, with the source ingested. The home folder is not changed."""
    with project.scratch_copy() as copy, open_build(copy, monitor, progress, label_delay) as build:
        ingest_source(build)
        yield build
