"""A source of files: those that are new or have changed are read."""

from collections.abc import Set
from dataclasses import replace

from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.reading import read, stamp_of, tasks_for
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import SourceFile, list_source
from oddlot.warehouse.storage.ledger import Changes


def read_files(session: Session, scope: range | None, *, force: bool) -> IngestResult:
    view = session.view
    files = list_files(view)
    if not files and not view.state.sources:
        raise OddlotError(f"No files match the source {view.monitor.source!r} (looked from {view.project.base}).")
    due = [file for file in files if is_unread(view, file) or (force and _touches(view, file, scope))]
    result = read(session, tasks_for(session, due))
    record_presence(session, {file.name for file in files})
    return result


def list_files(view: MonitorView) -> list[SourceFile]:
    monitor, project = view.monitor, view.project
    files = list_source(
        monitor.origin, project.base, monitor.read_options, s3_endpoint=project.config.s3_endpoint, skip=project.home
    )
    return [file for file in files if file.name != project.config_path.name]


def is_unread(view: MonitorView, file: SourceFile) -> bool:
    known = view.state.sources.get(file.name)
    return known is None or known.stamp != stamp_of(view, file)


def record_presence(session: Session, listed: Set[str]) -> None:
    differing = [each for each in session.view.state.sources.values() if each.present != (each.name in listed)]
    session.commit(Changes().put(*(replace(source, present=not source.present) for source in differing)))


def _touches(view: MonitorView, file: SourceFile, scope: range | None) -> bool:
    return scope is None or any(ordinal in scope for ordinal in view.state.sources[file.name].covers)
