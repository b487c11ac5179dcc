"""Assets, a job, a schedule and a sensor for each monitor of a config file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.building.ingesting import ingest_source, is_unread, list_files
from oddlot.pipelines.building.stages import open_build, view_build
from oddlot.pipelines.building.versions import outstanding
from oddlot.pipelines.monitor import Monitor
from oddlot.pipelines.orchestration.assets import CATCH_UP, Builder, monitor_assets
from oddlot.pipelines.orchestration.partitions import default_schedule, partitions_for
from oddlot.pipelines.planning.span import last_complete
from oddlot.pipelines.project import Project, open_project
from oddlot.warehouse.digest import digest
from oddlot.warehouse.errors import OddlotError

SENSOR_SECONDS = 60


def build_definitions(
    config: Path | str = "oddlot.yaml", deps: Mapping[str, Sequence[Any]] | None = None
) -> dg.Definitions:
    """Definitions to merge into your own. `deps` names, by monitor, the assets that write its source."""
    project, upstream = open_project(config), deps or {}
    for name in upstream:
        project.monitor(name)
    return dg.Definitions.merge(
        *(_definitions(project, each, upstream.get(each.name, ())) for each in project.monitors())
    )


def _definitions(project: Project, monitor: Monitor, upstream: Sequence[Any]) -> dg.Definitions:
    partitions = _partitions(project, monitor)
    assets = monitor_assets(monitor, partitions, Builder(partial(open_build, project, monitor)), upstream)
    job = dg.define_asset_job(f"{monitor.name}_job", assets, executor_def=dg.in_process_executor)

    def catch_up(run_key: str | None = None) -> dg.RunRequest:
        return dg.RunRequest(run_key, partition_key=partitions.get_last_partition_key(), tags={CATCH_UP: "true"})

    @dg.schedule(
        name=f"{monitor.name}_schedule",
        job=job,
        cron_schedule=monitor.schedule or default_schedule(monitor),
        execution_timezone=monitor.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Scores each new partition, and redoes whatever is stale.",
    )
    def schedule() -> dg.RunRequest:
        return catch_up()

    @dg.sensor(
        name=f"{monitor.name}_sensor",
        job=job,
        minimum_interval_seconds=SENSOR_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Starts a run when the source, the labels or the settings have changed.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if project.is_building(monitor.name):
            return dg.SkipReason("A run is under way.")
        work = _waiting_work(view_build(open_project(project.config_path), monitor.name))
        if work == (context.cursor or ""):
            return dg.SkipReason("Nothing has changed.")
        context.update_cursor(work)
        return catch_up() if work else dg.SkipReason("Up to date.")

    return dg.Definitions(assets=assets, jobs=[job], schedules=[schedule], sensors=[sensor])


def _partitions(project: Project, monitor: Monitor) -> dg.TimeWindowPartitionsDefinition:
    """The span defaults to the data's own, so a monitor that has never run reads its source here, once."""
    build = view_build(project, monitor.name)
    # A source that is not there yet must not keep the other monitors from loading; its runs will say why.
    with suppress(OddlotError):
        if not build.state.sources and not project.is_building(monitor.name):
            with open_build(project, monitor) as build:
                ingest_source(build)
        if build.plan.span or not monitor.start:
            return partitions_for(monitor, build.plan.span, build.plan.last_complete)
    newest = last_complete(monitor, build.now)
    first = monitor.calendar.between(monitor.start, monitor.start)[0] if monitor.start else newest
    return partitions_for(monitor, range(first, newest + 1), newest)


def _waiting_work(build: Build) -> str:
    """Names the work that waits, so that work which keeps failing is asked for once and not every minute."""
    unread = [(file.name, file.stamp) for file in list_files(build) if is_unread(build, file)]
    due, monitor = outstanding(build, None), build.monitor
    settings = monitor.recorded_settings, monitor.validation_digest, monitor.score_digest, len(build.state.labels)
    return digest(unread, due, settings) if unread or due else ""
