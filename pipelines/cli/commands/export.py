"""oddlot export: a relation of the warehouse as CSV, Parquet or a table of the user's own."""

from pathlib import Path
from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, MonitorOption
from oddlot.pipelines.cli.output import print_rows, say


def export(
    relation: Annotated[
        str, typer.Argument(help="Such as anomalies, scores, incidents, raw or rejects.")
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
    within = partition_range(chosen.calendar, first, last)
    with project.connect() as connection:
        rows = select_rows(connection, chosen.name, relation, within)
        if output is None:
            print_rows(rows, format)
        else:
            written = export_rows(rows, output, table or relation, force=force, sources=protected_paths(project))
            say(f"Wrote {written:,} rows to {output}.")
