"""oddlot export: a relation of the warehouse as CSV, Parquet or a table of the user's own."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, MonitorOption
from oddlot.pipelines.cli.output import print_rows, say
from oddlot.warehouse.errors import OddlotError

if TYPE_CHECKING:
    from oddlot.pipelines.config.project import Project


def export(
    relation: Annotated[
        str, typer.Argument(help="Such as anomalies, incidents, metrics or raw; or `suite`, for Great Expectations.")
    ] = "anomalies",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv, .parquet or .duckdb file. Default: standard output.")
    ] = None,
    first: Annotated[str | None, typer.Option("--from", help="The first date or partition.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last date or partition, included.")] = None,
    table: Annotated[
        str | None, typer.Option(help="The table's name in a DuckDB file. Default: the relation's.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file, or the table, if it exists.")] = False,
    format: Annotated[Format, typer.Option("--format", help="How to print, without --output.")] = Format.CSV,
    monitor: MonitorOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Write a relation, or a range of it, as CSV, Parquet or a table in your own DuckDB file."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.inspection.export import partition_range, protected_paths
    from oddlot.warehouse.publishing.export import export_rows, select_rows

    project = open_project(config)
    chosen = project.monitor(monitor)
    if relation == "suite":
        if first or last:
            raise OddlotError("A suite holds the newest ranges; export it without --from and --to.")
        _export_suite(project, chosen.name, output, force)
        return
    within = partition_range(chosen.calendar, first, last)
    with project.connect() as connection:
        rows = select_rows(connection, chosen.name, relation, within)
        if output is None:
            print_rows(rows, format)
        else:
            written = export_rows(rows, output, table or relation, force=force, sources=protected_paths(project))
            say(f"Wrote {written:,} rows to {output}.")


def _export_suite(project: "Project", monitor: str, output: Path | None, force: bool) -> None:
    from oddlot.pipelines.inspection.export import protected_paths
    from oddlot.pipelines.inspection.suite import learned_suite
    from oddlot.pipelines.planning.view import view_monitor
    from oddlot.warehouse.publishing.export import export_text

    suite = learned_suite(view_monitor(project, monitor))
    if output is None:
        print(suite)
    else:
        export_text(suite + "\n", output, force=force, sources=protected_paths(project))
        say(f"Wrote the suite to {output}.")
