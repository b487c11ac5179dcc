"""Bring the stored rows in line with the source."""

from dataclasses import replace

from oddlot.pipelines.config.loading import suggest
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.assembly import assemble_partitions
from oddlot.pipelines.runner.ingest.database import read_database
from oddlot.pipelines.runner.ingest.files import read_files
from oddlot.pipelines.runner.ingest.reading import stored_columns
from oddlot.pipelines.runner.ingest.recut import recut_if_layout_changed
from oddlot.pipelines.runner.results import IngestResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.summary import log_ingest
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Database


def ingest_source(session: Session, scope: range | None = None, *, force: bool = False) -> IngestResult:
    """Read what changed. A file must be read to learn its partitions, so `scope` narrows only databases and `force`."""
    session.view.store.create()
    result = IngestResult()
    if recut_if_layout_changed(session):
        # Assembled before anything is read, so that rows which then leave are noticed. None of these is new.
        result = IngestResult(changed=assemble_partitions(session).changed)
    before, origin = session.view.state.sources, session.view.monitor.origin
    if isinstance(origin, Database):
        result += read_database(session, origin, scope, force=force)
    else:
        result += read_files(session, scope, force=force)
    result += assemble_partitions(session)
    # A file that went long ago was mentioned then, unless it is only now that another has come.
    is_news = {name for name in result.gone_and_overlapped if result.changed or before[name].present}
    result = replace(result, gone_and_overlapped=frozenset(is_news))
    # Said at once, as no later run says it again if a later stage of this one fails.
    if not session.view.project.scratch:
        log_ingest(session.view, result)
    _refuse_unknown_columns(session.view)
    return result


def _refuse_unknown_columns(view: MonitorView) -> None:
    """A name that no file has ever had is a mistake in the config, not a fault of one partition."""
    seen = sorted(set(stored_columns(view)))
    for setting, names in view.monitor.named_columns.items() if seen else ():
        for name in names:
            if name not in seen:
                raise OddlotError(f"`{setting}` names {name!r}, and no file has that column.{suggest(name, seen)}")
