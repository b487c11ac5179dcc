"""oddlot scan: the odd rows of one table, with no config."""

from pathlib import Path
from typing import Annotated

import typer

from oddlot.pipelines.cli import read_flags as flags
from oddlot.pipelines.cli.options import Format, FormatOption
from oddlot.pipelines.cli.output import print_table, say

SHOWN_ROWS = 20


def scan(
    file: Annotated[
        list[str] | None, typer.Argument(help="A file, glob, folder or database URL. Default: standard input.")
    ] = None,
    top: Annotated[
        int | None, typer.Option("--top", "-n", min=1, help="At most this many rows. Default: 20 in a table, else all.")
    ] = None,
    every_row: Annotated[bool, typer.Option("--all", help="Rank the ordinary rows too.")] = False,
    detector: Annotated[str, typer.Option(help="A kind, or settings such as '{kind: knn, k: 10}'.")] = "auto",
    features: flags.FeaturesOption = None,
    label: Annotated[str | None, typer.Option(help="A column of known anomalies, to check the result against.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write .csv, .parquet or .duckdb.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")] = False,
    format: FormatOption = Format.TABLE,
    table: flags.TableOption = None,
    query: flags.QueryOption = None,
    encoding: flags.EncodingOption = None,
    delimiter: flags.DelimiterOption = None,
    decimal: flags.DecimalOption = None,
    date_format: flags.DateFormatOption = None,
    sheet: flags.SheetOption = None,
) -> None:
    """Print the odd rows of one table, strangest first, with reasons."""
    from oddlot.pipelines.scan.findings import findings, remarks
    from oddlot.pipelines.scan.loading import STANDARD_INPUT, as_source, load_table
    from oddlot.pipelines.scan.scoring import scan_table
    from oddlot.warehouse.publishing.export import export_rows
    from oddlot.warehouse.sources import ReadOptions

    options = ReadOptions(
        label=label,
        columns=flags.split_names(features),
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        date_format=date_format,
        sheet=sheet,
    )
    with flags.settings_as_flags():
        loaded = load_table(as_source(file or [STANDARD_INPUT], table, query), options)
    result = scan_table(loaded.rows, detector, options.columns, label)
    brief = output is None and format is Format.TABLE
    found = findings(loaded, result, top or (SHOWN_ROWS if brief else None), every_row=every_row, brief=brief)
    if output is not None:
        export_rows(found.to_reader(), output, "anomalies", force=force, sources=loaded.locations)
        say(f"Wrote {found.num_rows:,} rows to {output}.")
    elif found.num_rows or not brief:
        print_table(found, format)
    for remark in remarks(loaded, result, found.num_rows):
        say(remark)
