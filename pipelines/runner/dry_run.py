"""Runs on a throwaway copy of the ledger, which leave the home folder as it is."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from oddlot.pipelines.config.loading import with_settings
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.results import RunResult
from oddlot.pipelines.runner.run import Stage, compute
from oddlot.pipelines.runner.session import Session, open_session
from oddlot.pipelines.runner.stages.finish import record_statuses
from oddlot.pipelines.runner.stages.repair import ingest_and_repair
from oddlot.pipelines.runner.workers import Progress, no_progress
from oddlot.warehouse.errors import OddlotError


@contextmanager
def open_dry_run(project: Project, monitor: Monitor, progress: Progress = no_progress) -> Iterator[Session]:
    with project.scratch_copy() as copy, open_session(copy, monitor, progress) as session:
        yield session


def settle_statuses(session: Session, scope: range | None = None) -> RunResult:
    """Go as far as it takes to know what is stale. That depends on which partitions pass, so it validates."""
    result = compute(session, scope, ingest_and_repair(session), last=Stage.VALIDATE)
    record_statuses(session)
    return result


def replay(
    session: Session, rivals: Mapping[str, Mapping[str, Any]], scope: range | None, label_delay: int
) -> dict[str, MonitorView]:
    """History as the current settings score it, and as each rival's do. `rivals` maps a title to changed settings."""
    project, monitor = session.view.project, session.view.monitor
    contenders = {"current": monitor} | {title: with_settings(monitor, each, title) for title, each in rivals.items()}
    ingested = ingest_and_repair(session)
    if session.view.errors:
        raise OddlotError(session.view.errors[0])
    replayed = {}
    for title, contender in contenders.items():
        with open_session(project, contender, session.progress, label_delay) as own:
            compute(own, scope, ingested)
            replayed[title] = own.view
    return replayed
