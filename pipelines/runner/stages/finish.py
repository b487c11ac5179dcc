"""The end of a run: publish, collect garbage, alert, and refresh the report."""

import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path

from oddlot.pipelines.alerts.notify import notify
from oddlot.pipelines.planning.statuses import statuses
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.incidents import record_incident_statuses
from oddlot.warehouse.errors import DamagedFile
from oddlot.warehouse.storage.garbage_collection import collect_garbage, expire_replaced
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Status

log = logging.getLogger(__name__)
# How long a file that nothing refers to stays for readers of older snapshots, unless `keep_days` is set.
GRACE_DAYS = 7


def finish(session: Session) -> None:
    published = publish(session)
    notify(session.view, session.commit)
    project = session.view.project
    if published or _is_behind(project.report_path, project.warehouse.path):
        _refresh_report(session.view)


def publish(session: Session) -> bool:
    """Show what was committed to readers, all at once. Returns whether there was anything new to show."""
    record_statuses(session)
    view = session.view
    project, name, keep_days = view.project, view.monitor.name, view.project.config.keep_days
    grace = timedelta(days=keep_days or GRACE_DAYS)
    if keep_days:
        session.commit(expire_replaced(view.state, view.now - grace))
    published = project.warehouse.publish(name)
    # Files are dated by the real clock.
    if not project.scratch and (others := collect_garbage(project.ledger, name, view.store, datetime.now(UTC), grace)):
        log.warning(
            "%s: %s files in %s belong to another project, or to a lost or newer ledger; they are kept.",
            name,
            f"{others:,}",
            view.store.root,
        )
    return published


def record_statuses(session: Session) -> None:
    """Of the incidents and of the partitions."""
    record_incident_statuses(session)
    current, stored = statuses(session.view.plan), session.view.state.statuses
    changes = Changes().remove(Status, stored.keys() - {status.ordinal for status in current})
    session.commit(changes.put(*(status for status in current if stored.get(status.ordinal) != status)))


def _is_behind(page: Path, warehouse: Path) -> bool:
    """A label, or a run that was killed, may have published without a report."""
    return warehouse.exists() and not (page.exists() and page.stat().st_mtime_ns >= warehouse.stat().st_mtime_ns)


def _refresh_report(view: MonitorView) -> None:
    try:
        from oddlot.pipelines.report.writing import write_report

        write_report(view.project, at_hand=view)
    except DamagedFile:
        raise
    except Exception as error:
        log.warning(
            "%s: The results are published, but the report could not be refreshed: %s",
            view.monitor.name,
            describe_failure(error),
        )
