"""Runs a monitor's assets in this process, recorded in the home folder's Dagster instance."""

from contextlib import nullcontext

import dagster as dg
import yaml

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.orchestration.assets import monitor_assets
from oddlot.pipelines.orchestration.execution import FORCE, Command
from oddlot.pipelines.orchestration.instance import dagster_home, open_run_marker
from oddlot.pipelines.orchestration.internals import command_line_settings
from oddlot.pipelines.orchestration.partitions import partitions_for
from oddlot.pipelines.runner.results import IngestResult, RunResult
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.errors import OddlotError

COMMAND_LINE = "oddlot/command_line"
OWN_STORAGE = {"storage", "event_log_storage"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(
    session: Session, scope: range | None, ingested: IngestResult, newest: int, *, force: bool
) -> RunResult:
    """The run names only the partition `newest`: for each one named, Dagster logs four more events that plan it."""
    monitor, plan = session.view.monitor, session.view.plan
    partitions, command = partitions_for(monitor, plan.span, plan.last_complete), Command(scope, ingested)
    assets = monitor_assets(monitor, partitions, lambda: nullcontext(session), command=command)
    name = f"{monitor.name}_job"
    job = dg.Definitions(assets, jobs=[dg.define_asset_job(name)]).resolve_job_def(name)
    tags = {COMMAND_LINE: monitor.name, "dagster/partition": monitor.calendar.key(newest)}
    if force:
        tags[FORCE] = "true"
    with open_instance(session.view.project) as instance:
        _fail_abandoned_runs(instance, monitor.name)
        (marker := open_run_marker(session.view.project, monitor.name)).touch()
        try:
            job.execute_in_process(QUIET, instance=instance, tags=tags)
        except dg.Failure as failure:
            raise OddlotError(failure.description) from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        marker.unlink()
    return command.results[0]


def close_abandoned_runs(project: Project, monitor: str) -> None:
    with open_instance(project) as instance:
        _fail_abandoned_runs(instance, monitor)
    open_run_marker(project, monitor).unlink()


def open_instance(project: Project) -> dg.DagsterInstance:
    with project.lock("dagster.instance"):
        folder = dagster_home(project)
        # Users may have given the instance another database.
        is_stock = OWN_STORAGE.isdisjoint(yaml.safe_load((folder / "dagster.yaml").read_bytes()) or {})
        return dg.DagsterInstance.local_temp(str(folder), overrides=command_line_settings(folder) if is_stock else None)


def _fail_abandoned_runs(instance: dg.DagsterInstance, monitor: str) -> None:
    """We hold the monitor's lock, so these were killed. Left as started, they would fill the daemon's queue."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags={COMMAND_LINE: monitor})):
        instance.report_run_failed(run, "The process ended before the run did.")
