"""Assets, a job, a schedule and a sensor for each monitor of a config file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project, open_project
from oddlot.pipelines.orchestration.assets import Builder, monitor_assets
from oddlot.pipelines.orchestration.partitions import partitions_for
from oddlot.pipelines.orchestration.triggers import POLL_SECONDS, catch_up_request, monitor_schedule, monitor_sensor
from oddlot.pipelines.planning.span import last_complete
from oddlot.pipelines.planning.view import view_monitor
from oddlot.pipelines.runner.session import open_session
from oddlot.pipelines.runner.stages.repair import ingest_and_repair
from oddlot.warehouse.errors import OddlotError


def build_definitions(
    config: Path | str = "oddlot.yaml",
    deps: Mapping[str, Sequence[Any]] | None = None,
    poll_seconds: int = POLL_SECONDS,
) -> dg.Definitions:
    """Definitions to merge into your own. `deps` names, by monitor, the assets that write its source."""
    project, upstream = open_project(config), deps or {}
    for name in upstream:
        project.monitor(name)
    return dg.Definitions.merge(
        *(_definitions(project, each, upstream.get(each.name, ()), poll_seconds) for each in project.monitors())
    )


def _definitions(project: Project, monitor: Monitor, upstream: Sequence[Any], poll_seconds: int) -> dg.Definitions:
    partitions = watched_partitions(project, monitor, is_fed=bool(upstream))
    assets = monitor_assets(monitor, partitions, Builder(partial(open_session, project, monitor)), upstream)
    job = dg.define_asset_job(f"{monitor.name}_job", assets, executor_def=dg.in_process_executor)

    def catch_up() -> dg.RunRequest:
        current = open_project(project.config_path)
        return catch_up_request(watched_partitions(current, current.monitor(monitor.name), is_fed=bool(upstream)))

    schedule = monitor_schedule(monitor, job, catch_up)
    sensor = monitor_sensor(project, monitor, job, catch_up, poll_seconds)
    return dg.Definitions(assets=assets, jobs=[job], schedules=[schedule], sensors=[sensor])


def watched_partitions(
    project: Project, monitor: Monitor, *, is_fed: bool = False
) -> dg.TimeWindowPartitionsDefinition:
    """The span defaults to the data's own, so a monitor that has never run reads its source here, once.

    A source that other assets feed never counts as ended: they may write any partition yet.
    """
    view, span = view_monitor(project, monitor.name), range(0)
    # A source or store that is not there must not keep the other monitors from loading; its runs will say why.
    with suppress(OddlotError, OSError):
        if not view.state.sources and not project.is_building(monitor.name):
            with open_session(project, monitor) as session:
                ingest_and_repair(session)
            view = session.view
        span = view.plan.span
    newest, between = last_complete(monitor, view.now), monitor.calendar.between
    if is_fed or not span:
        last = min(newest, between(monitor.end, monitor.end)[-1]) if monitor.end else newest
        first = between(monitor.start, monitor.start)[0] if monitor.start else span[0] if span else last
        span = range(first, last + 1)
    return partitions_for(monitor, span, newest)
