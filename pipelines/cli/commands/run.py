"""`oddlot run` and `oddlot backfill`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import Rows, for_each_monitor
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_fitted, print_text, say

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Session

ANOMALY = 3
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Dates = tuple[str, str] | None
READ = ("files", "rows", "added", "changed", "replaced", "rejected", "copies")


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
    rows = _run_monitors(config, monitor, format, None, force=False, dry_run=dry_run)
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
    _run_monitors(config, monitor, format, (first, last), force=force, dry_run=dry_run)


def _run_monitors(config: Path, name: str | None, format: Format, dates: Dates, *, force: bool, dry_run: bool) -> Rows:
    if dry_run:
        return for_each_monitor(config, name, format, _preview(dates, force), dry_run=True)
    active: dict[str, int] = {}

    def show(rows: Rows, _: Mapping[str, list[str]]) -> None:
        if rows:
            _print_counts(rows, active)

    return for_each_monitor(config, name, format, _run(dates, force, active), dry_run=False, show=show)


def _print_counts(rows: Rows, active: Mapping[str, int]) -> None:
    import pyarrow as pa

    table = pa.Table.from_pylist(rows)
    print_text("Read from the source in this run:")
    print_fitted(table.select(["monitor", *READ]))
    print_text("\nIn the partitions that this run redid, and in no others:")
    print_fitted(table.drop_columns(list(READ)))
    counts = ", ".join(f"{count:,} in {name}" for name, count in active.items() if count)
    print_text(f"\nActive incidents in all partitions: {f'{counts}. See `oddlot status`' if counts else 'none'}.")


def _scope(session: "Session", dates: Dates) -> range | None:
    from oddlot.pipelines.config.dates import partitions_between

    return dates and partitions_between(session.view.monitor.calendar, *dates)


def _run(dates: Dates, force: bool, active: dict[str, int]) -> Callable[["Session"], Rows]:
    """It notes in `active` how many active incidents each monitor is left with."""

    def act(session: "Session") -> Rows:
        from oddlot.pipelines.inspection.attention import active_incidents
        from oddlot.pipelines.orchestration.command_line import bring_up_to_date

        result = bring_up_to_date(session, _scope(session, dates), force=force)
        active[session.view.monitor.name] = len(active_incidents(session.view))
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
        from oddlot.pipelines.runner.summary import log_conditions

        scope = _scope(session, dates)
        result = settle_statuses(session, scope)
        log_conditions(session.view)
        steps = planned_steps(session.view, scope, result.ingested.changed, set(result.validated), force=force)
        if not steps:
            say(f"{session.view.monitor.name}: Nothing to do.")
        return [dict(vars(step)) for step in steps]

    return act
