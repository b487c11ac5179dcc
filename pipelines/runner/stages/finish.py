"""The end of a build: publish, tidy up, notify, and refresh the report."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from oddlot.pipelines.alerts.notify import notify
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.pipelines.runner.run import record_statuses
from oddlot.pipelines.runner.session import Build
from oddlot.warehouse.storage.garbage_collection import collect_garbage, expire_replaced


def publish(build: Build) -> bool:
    """Show the build to readers, all at once. Returns whether there was anything new to show."""
    record_statuses(build)
    project, name, grace = build.project, build.monitor.name, timedelta(days=build.project.config.keep_days)
    expire_replaced(project.ledger, name, build.now - grace)
    published = project.warehouse.publish(name)
    if not project.scratch and (others := collect_garbage(project.ledger, name, build.store, datetime.now(UTC), grace)):
        build.tally.remarks.append(
            f"{others:,} files in {build.store.root} belong to another project, or to a lost or newer ledger; "
            "they are kept."
        )
    return published


def finish(build: Build) -> None:
    published = publish(build)
    notify(build)
    if published or _is_behind(build.project.report_path, build.project.warehouse.path):
        _refresh_report(build)


def _is_behind(page: Path, warehouse: Path) -> bool:
    """A label, or a run that was killed, may have published without a report."""
    return warehouse.exists() and not (page.exists() and page.stat().st_mtime_ns >= warehouse.stat().st_mtime_ns)


def _refresh_report(build: Build) -> None:
    try:
        from oddlot.pipelines.report.writing import write_report

        write_report(build.project, at_hand=build)
    except Exception as error:
        build.tally.remarks.append(
            f"The results are published, but the report could not be refreshed: {describe_failure(error)}"
        )
