"""The end of a build: publish, tidy up, notify, and refresh the report."""

from datetime import timedelta

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.building.stages import record_statuses
from oddlot.pipelines.notifying import notify
from oddlot.warehouse.collect import collect, expire_replaced


def publish(build: Build) -> bool:
    """Show the build to readers, all at once. Returns whether there was anything new to show."""
    record_statuses(build)
    project, name, grace = build.project, build.monitor.name, timedelta(days=build.project.config.keep_days)
    if build.tally.files:
        expire_replaced(project.ledger, name, build.now - grace)
    if published := project.warehouse.publish(name):
        collect(project.ledger, name, build.store, build.now, grace)
    return published


def finish(build: Build) -> None:
    publish(build)
    notify(build)
