"""The schedule and the sensor. Their runs redo whatever is new or stale."""

from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project, open_project
from oddlot.pipelines.orchestration.execution import CATCH_UP
from oddlot.pipelines.orchestration.reported import outstanding
from oddlot.pipelines.planning.view import MonitorView, view_monitor
from oddlot.pipelines.runner.ingest.news import source_news
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError

POLL_SECONDS = 60
# An unfinished run this old that holds no lock was killed, and must not silence the sensor for ever.
ABANDONED_AFTER = timedelta(minutes=10)
UNFINISHED = [dg.DagsterRunStatus(name) for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


def default_schedule(monitor: Monitor) -> str:
    """A minute after each partition is complete; daily for longer ones, which also picks up late data."""
    hours, minutes = divmod(int(monitor.delay.total_seconds() // 60) + 1, 60)
    return f"{minutes} * * * *" if monitor.partition == "hour" else f"{minutes} {hours % 24} * * *"


def monitor_schedule(monitor: Monitor, job: Any, partitions: dg.PartitionsDefinition) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=f"{monitor.name}_schedule",
        job=job,
        cron_schedule=monitor.schedule or default_schedule(monitor),
        execution_timezone=monitor.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Scores each new partition, and redoes whatever is stale.",
    )
    def schedule() -> dg.RunRequest | dg.SkipReason:
        return _catch_up(partitions)

    return schedule


def monitor_sensor(
    project: Project, monitor: Monitor, job: Any, partitions: dg.PartitionsDefinition, poll_seconds: int
) -> dg.SensorDefinition:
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
        last_work, _, last_answer = (context.cursor or "").partition(" ")
        try:
            view = view_monitor(open_project(project.config_path), monitor.name)
            news, answer = source_news(view, last_answer)
            work = _waiting_work(view, news)
        except OddlotError as error:
            raise dg.Failure(str(error)) from None
        context.update_cursor(f"{work} {answer}".rstrip())
        if work == last_work:
            return dg.SkipReason("Nothing has changed.")
        return _catch_up(partitions) if work else dg.SkipReason("Up to date.")

    return sensor


def _catch_up(partitions: dg.PartitionsDefinition) -> dg.RunRequest | dg.SkipReason:
    """It names the newest partition that the UI knows, which shows as failed if the run fails."""
    if (newest := partitions.get_last_partition_key()) is None:
        return dg.SkipReason("No partition is complete yet.")
    return dg.RunRequest(partition_key=newest, tags={CATCH_UP: "true"})


def _waiting_work(view: MonitorView, news: str) -> str:
    """Names the work that waits, so that work which keeps failing is asked for once and not at every look."""
    if not (news or outstanding(view, None)):
        return ""
    labels = sorted((label.label_id, label.is_anomaly) for label in view.state.labels.values())
    # What a run would start from, and nothing that a failed run changes.
    triage = sorted((name, each.status) for name, each in view.state.status_changes.items() if each.by_user)
    inputs = news, labels, triage, sorted(view.state.training_rules), view.plan.last_complete
    others = view.project.config.model_dump(mode="json", exclude={"monitors"})
    return digest(inputs, view.monitor.model_dump(mode="json"), others)
