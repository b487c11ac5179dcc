"""The schedule and the sensor. Their runs name no partition: they redo whatever is new or stale."""

from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.building.ingesting import is_unread, list_files
from oddlot.pipelines.building.stages import view_build
from oddlot.pipelines.building.versions import outstanding
from oddlot.pipelines.monitor import Monitor
from oddlot.pipelines.orchestration.assets import CATCH_UP
from oddlot.pipelines.orchestration.events import OWN_EVENTS_ONLY
from oddlot.pipelines.project import Project, open_project
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError

POLL_SECONDS = 60
CATCH_UP_TAGS = {CATCH_UP: "true", OWN_EVENTS_ONLY: "true"}
# An unfinished run this old that holds no lock was killed, and must not silence the sensor for ever.
ABANDONED_AFTER = timedelta(minutes=10)
UNFINISHED = [dg.DagsterRunStatus(name) for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


def default_schedule(monitor: Monitor) -> str:
    """A minute after each partition is complete; daily for longer ones, which also picks up late data."""
    hours, minutes = divmod(int(monitor.delay.total_seconds() // 60) + 1, 60)
    return f"{minutes} * * * *" if monitor.partition == "hour" else f"{minutes} {hours % 24} * * *"


def monitor_schedule(monitor: Monitor, job: Any) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name=f"{monitor.name}_schedule",
        job=job,
        tags=CATCH_UP_TAGS,
        cron_schedule=monitor.schedule or default_schedule(monitor),
        execution_timezone=monitor.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Scores each new partition, and redoes whatever is stale.",
    )


def monitor_sensor(project: Project, monitor: Monitor, job: Any, poll_seconds: int) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{monitor.name}_sensor",
        job=job,
        minimum_interval_seconds=poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Starts a run when the source, the labels or the settings have changed.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        under_way = dg.RunsFilter(
            job_name=job.name, statuses=UNFINISHED, updated_after=datetime.now(UTC) - ABANDONED_AFTER
        )
        if project.is_building(monitor.name) or context.instance.get_runs_count(under_way):
            return dg.SkipReason("A run is under way.")
        try:
            work = _waiting_work(view_build(open_project(project.config_path), monitor.name))
        except OddlotError as error:
            raise dg.Failure(str(error)) from None
        if work == (context.cursor or ""):
            return dg.SkipReason("Nothing has changed.")
        context.update_cursor(work)
        return dg.RunRequest(tags=CATCH_UP_TAGS) if work else dg.SkipReason("Up to date.")

    return sensor


def _waiting_work(build: Build) -> str:
    """Names the work that waits, so that work which keeps failing is asked for once and not at every look."""
    files = list_files(build)
    if not (any(is_unread(build, file) for file in files) or outstanding(build, None)):
        return ""
    labels = sorted((label.label_id, label.is_anomaly) for label in build.state.labels.values())
    # What a run would start from, and nothing that a failed run changes.
    inputs = [(file.name, file.stamp) for file in files], labels, build.plan.last_complete
    return digest(inputs, build.project.config_path.read_bytes().hex())
