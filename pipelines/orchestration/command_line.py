"""Brings one monitor up to date through its Dagster assets. With nothing to do, Dagster is never loaded."""

from importlib import import_module

from oddlot.pipelines.orchestration.instance import open_run_marker
from oddlot.pipelines.orchestration.reported import outstanding
from oddlot.pipelines.runner.results import RunResult
from oddlot.pipelines.runner.run import run_monitor
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.repair import ingest_and_repair
from oddlot.warehouse.errors import OddlotError


def bring_up_to_date(session: Session, scope: range | None = None, *, force: bool = False) -> RunResult:
    # Dagster's partitions follow from the data's span, so the source is read first.
    ingested = ingest_and_repair(session, scope, force=force)
    view = session.view
    span = view.plan.span
    asked = span if scope is None else range(max(span.start, scope.start), min(span.stop, scope.stop))
    due = outstanding(view, scope)
    if asked and (due or force):
        from oddlot.pipelines.orchestration.in_process import materialise

        # Loaded now, while Great Expectations is still loading in the other process.
        for module in ("scipy.special", "oddlot.pipelines.report.writing"):
            import_module(module)
        result = materialise(session, scope, ingested, due[-1] if due else asked[-1], force=force)
    else:
        result = run_monitor(session, scope, ingested=ingested)
    if open_run_marker(view.project, view.monitor.name).exists():
        from oddlot.pipelines.orchestration.in_process import close_abandoned_runs

        close_abandoned_runs(view.project, view.monitor.name)
    if scope and not asked and not view.errors:
        known = f"{view.monitor.calendar.key(span[0])} to {view.monitor.calendar.key(span[-1])}" if span else "none"
        raise OddlotError(f"No complete partition lies in that range; this monitor has {known}.")
    return result
