"""`oddlot run` and `oddlot backfill`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import Rows, for_each_monitor
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Build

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
        config, monitor, format, _preview(None) if dry_run else _build(None, force=False), as_trial=dry_run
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
        config, monitor, format, _preview(dates, force) if dry_run else _build(dates, force), as_trial=dry_run
    )


def _scope(build: "Build", dates: Dates) -> range | None:
    from oddlot.pipelines.config.dates import partitions_between

    return dates and partitions_between(build.monitor.calendar, *dates)


def _build(dates: Dates, force: bool) -> Callable[["Build"], Rows]:
    def act(build: "Build") -> Rows:
        from oddlot.pipelines.orchestration.command_line import bring_up_to_date, new_incidents

        bring_up_to_date(build, _scope(build, dates), force=force)
        tally = build.tally
        done = {"files": tally.files, "rows": tally.rows, "rejected": tally.rejected, "validated": len(tally.validated)}
        done |= {"fitted": tally.fitted, "tuned": tally.tuned, "scored": len(tally.scored)}
        anomalies = sum(build.state.results[ordinal].flagged for ordinal in tally.scored)
        return [{**done, "anomalies": anomalies, "incidents": len(new_incidents(build))}]

    return act


def _preview(dates: Dates, force: bool = False) -> Callable[["Build"], Rows]:
    def act(build: "Build") -> Rows:
        from oddlot.pipelines.inspection.preview import planned_steps

        steps = [dict(vars(step)) for step in planned_steps(build, _scope(build, dates), force=force)]
        if not steps:
            build.tally.remarks.append("Nothing to do.")
        return steps

    return act
