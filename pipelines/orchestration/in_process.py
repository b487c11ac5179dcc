"""Runs a monitor's assets in this process, recorded in the home folder's Dagster instance."""

from contextlib import nullcontext

import dagster as dg

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.orchestration.assets import CATCH_UP, FORCE, Builder, monitor_assets
from oddlot.pipelines.orchestration.event_log import KeptOpenEventLog
from oddlot.pipelines.orchestration.events import OWN_EVENTS_ONLY
from oddlot.pipelines.orchestration.instance import dagster_home, open_run_marker
from oddlot.pipelines.orchestration.partitions import partitions_for, range_tags
from oddlot.pipelines.runner.results import IngestResult, RunResult
from oddlot.pipelines.runner.session import Session
from oddlot.warehouse.errors import OddlotError

COMMAND_LINE = "oddlot/command_line"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(session: Session, ingested: IngestResult, ordinals: range, *, catch_up: bool, force: bool) -> RunResult:
    monitor, plan = session.view.monitor, session.view.plan
    partitions = partitions_for(monitor, plan.span, plan.last_complete)
    builder = Builder(lambda: nullcontext(session), ingested)
    assets = monitor_assets(monitor, partitions, builder)
    job = dg.Definitions(assets, jobs=[dg.define_asset_job(f"{monitor.name}_job")]).resolve_job_def(
        f"{monitor.name}_job"
    )
    switches = [OWN_EVENTS_ONLY, *[CATCH_UP] * catch_up, *[FORCE] * force]
    tags = range_tags(monitor, ordinals) | {COMMAND_LINE: monitor.name} | dict.fromkeys(switches, "true")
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
    return builder.results[0]


def close_abandoned_runs(project: Project, monitor: str) -> None:
    with open_instance(project) as instance:
        _fail_abandoned_runs(instance, monitor)
    open_run_marker(project, monitor).unlink()


def open_instance(project: Project) -> dg.DagsterInstance:
    with project.lock("dagster.instance"):
        folder = dagster_home(project)
        event_log = {"module": KeptOpenEventLog.__module__, "class": KeptOpenEventLog.__name__}
        overrides = {
            "event_log_storage": event_log | {"config": {"base_dir": str(folder / "history" / "runs")}},
            "compute_logs": {
                "module": "dagster._core.storage.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        # Users may have given the instance another database.
        is_stock = "storage:" not in (folder / "dagster.yaml").read_text()
        return dg.DagsterInstance.local_temp(str(folder), overrides=overrides if is_stock else None)


def _fail_abandoned_runs(instance: dg.DagsterInstance, monitor: str) -> None:
    """We hold the monitor's lock, so these were killed. Left as started, they would fill the daemon's queue."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags={COMMAND_LINE: monitor})):
        instance.report_run_failed(run, "The process ended before the run did.")
