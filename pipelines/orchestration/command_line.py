"""Brings one monitor up to date through its Dagster assets. With nothing to do, Dagster is never loaded."""

from importlib import import_module

from oddlot.pipelines.orchestration.instance import open_run_marker
from oddlot.pipelines.planning.versions import outstanding
from oddlot.pipelines.runner.run import compute
from oddlot.pipelines.runner.session import Build
from oddlot.pipelines.runner.stages.finish import finish
from oddlot.pipelines.runner.stages.ingest import ingest_source
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.incidents import Incident, incidents_in


def bring_up_to_date(build: Build, scope: range | None = None, *, force: bool = False) -> None:
    ingest_source(build, scope, force=force)
    span = build.plan.span
    asked = span if scope is None else range(max(span.start, scope.start), min(span.stop, scope.stop))
    due = outstanding(build, scope)
    if asked and (due or force):
        from oddlot.pipelines.orchestration.in_process import materialise

        # Loaded now, while Great Expectations is still loading in the other process.
        for module in ("scipy.special", "oddlot.pipelines.report.writing"):
            import_module(module)
        materialise(
            build, range(due[0], due[-1] + 1) if due and scope is None else asked, catch_up=scope is None, force=force
        )
    elif build.plan.orphaned_scores():
        compute(build, scope)
    if open_run_marker(build.project, build.monitor.name).exists():
        from oddlot.pipelines.orchestration.in_process import close_abandoned_runs

        close_abandoned_runs(build.project, build.monitor.name)
    finish(build)
    if scope and not asked and not build.errors:
        known = f"{build.monitor.calendar.key(span[0])} to {build.monitor.calendar.key(span[-1])}" if span else "none"
        raise OddlotError(f"No complete partition lies in that range; this monitor has {known}.")


def new_incidents(build: Build) -> list[Incident]:
    """The incidents in the partitions that this build scored."""
    if not build.tally.scored:
        return []
    with build.project.connect() as connection:
        return incidents_in(connection, build.monitor.name, [build.monitor.calendar.key(o) for o in build.tally.scored])
