"""Assets, a job, a schedule and a sensor for each monitor of a config file. Loading them writes nothing."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import dagster as dg

from oddlot.pipelines.config.loading import load_config
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import Project, open_project
from oddlot.pipelines.orchestration.assets import monitor_assets
from oddlot.pipelines.orchestration.partitions import fitting_partitions, shared_partitions, watched_partitions
from oddlot.pipelines.orchestration.triggers import POLL_SECONDS, monitor_schedule, monitor_sensor
from oddlot.pipelines.runner.session import Session, open_session

UsersPartitions = dg.PartitionsDefinition | Mapping[str, dg.PartitionsDefinition] | None


def build_definitions(
    config: Path | str = "oddlot.yaml",
    deps: Mapping[str, Sequence[Any]] | None = None,
    poll_seconds: int = POLL_SECONDS,
    partitions_def: UsersPartitions = None,
) -> dg.Definitions:
    """Definitions to merge into your own.

    `deps` names, by monitor, the assets that write its source. `partitions_def` gives every monitor, or each that
    it names, your partitions in place of its own, so that one job can hold its assets and yours.
    """
    # Not `open_project`, which mends a home folder that has moved.
    project, upstream = Project(Path(config).resolve(), load_config(Path(config))), deps or {}
    chosen: Mapping[str, dg.PartitionsDefinition] = {}
    if isinstance(partitions_def, Mapping):
        chosen = partitions_def
    elif partitions_def is not None:
        chosen = dict.fromkeys(project.config.monitors, partitions_def)
    for name in (*upstream, *chosen):
        project.monitor(name)
    return dg.Definitions.merge(
        *(
            _definitions(project, monitor, upstream.get(monitor.name, ()), chosen.get(monitor.name), poll_seconds)
            for monitor in project.monitors()
        )
    )


def _definitions(
    project: Project,
    monitor: Monitor,
    upstream: Sequence[Any],
    chosen: dg.PartitionsDefinition | None,
    poll_seconds: int,
) -> dg.Definitions:
    def session() -> AbstractContextManager[Session]:
        current = open_project(project.config_path)
        return open_session(current, current.monitor(monitor.name))

    if chosen is not None:
        partitions = fitting_partitions(monitor, chosen)
    else:
        partitions = shared_partitions(monitor, upstream) or watched_partitions(project, monitor, is_fed=bool(upstream))
    assets = monitor_assets(monitor, partitions, session, upstream)
    job = dg.define_asset_job(f"{monitor.name}_job", assets, executor_def=dg.in_process_executor)
    schedule = monitor_schedule(monitor, job, partitions)
    sensor = monitor_sensor(project, monitor, job, partitions, poll_seconds)
    return dg.Definitions(assets=assets, jobs=[job], schedules=[schedule], sensors=[sensor])
