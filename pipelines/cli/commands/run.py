"""`oddlot run` and `oddlot backfill`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import Rows, for_each_monitor
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import say

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Session

ANOMALY = 3
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Dates = tuple[str, str] | None


def run(
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    dry_run: DryRun = False,
    fail_on_anomaly: Annotated[
        bool, typer.Option("--fail-on-anomaly", help="Exit with 3 if it finds an incident.")
    ] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Bring every complete partition up to date: new, changed or stale."""
    rows = for_each_monitor(
        config, monitor, format, _preview(None) if dry_run else _run(None, force=False), dry_run=dry_run
    )
    if fail_on_anomaly and any(row.get("incidents") for row in rows):
        raise typer.Exit(ANOMALY)


def backfill(
    first: Annotated[str, typer.Argument(metavar="FROM", help="A date or partition key.")],
    last: Annotated[str, typer.Argument(metavar="TO", help="The last one, included.")],
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    force: Annotated[bool, typer.Option("--force", help="Recompute even what is up to date.")] = False,
    dry_run: DryRun = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Bring a range of partitions up to date, with the history that it needs."""
    dates = (first, last)
    for_each_monitor(
        config, monitor, format, _preview(dates, force) if dry_run else _run(dates, force), dry_run=dry_run
    )


def _scope(session: "Session", dates: Dates) -> range | None:
    from oddlot.pipelines.config.dates import partitions_between

    return dates and partitions_between(session.view.monitor.calendar, *dates)


def _run(dates: Dates, force: bool) -> Callable[["Session"], Rows]:
    def act(session: "Session") -> Rows:
        from oddlot.pipelines.orchestration.command_line import bring_up_to_date

        result = bring_up_to_date(session, _scope(session, dates), force=force)
        ingested, scored = result.ingested, result.scores.scored
        counts = {
            "files": ingested.files,
            "rows": ingested.rows,
            "added": ingested.added,
            "changed": ingested.edited,
            "replaced": ingested.replaced,
            "rejected": ingested.rejected,
            "copies": ingested.copies,
            "validated": len(result.validated),
            "fitted": result.fits.made,
            "tuned": result.models.made,
            "scored": len(scored),
            "anomalies": sum(session.view.state.results[ordinal].flagged for ordinal in scored),
            "incidents": len(result.incidents),
        }
        return [{**counts}]

    return act


def _preview(dates: Dates, force: bool = False) -> Callable[["Session"], Rows]:
    def act(session: "Session") -> Rows:
        from oddlot.pipelines.inspection.preview import planned_steps
        from oddlot.pipelines.runner.dry_run import settle_statuses

        scope = _scope(session, dates)
        result = settle_statuses(session, scope)
        steps = planned_steps(session.view, scope, result.ingested.changed, set(result.validated), force=force)
        if not steps:
            say(f"{session.view.monitor.name}: Nothing to do.")
        return [dict(vars(step)) for step in steps]

    return act
