"""oddlot init: a first config, guessed from the source."""

from typing import Annotated

import typer

from oddlot.pipelines.cli import read_flags as flags
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption
from oddlot.pipelines.cli.output import say


def init(
    source: Annotated[list[str], typer.Argument(help="A file, glob, folder, s3:// address or database URL.")],
    config: ConfigOption = DEFAULT_CONFIG,
    name: Annotated[str | None, typer.Option(help="The monitor's name. Default: that of the source.")] = None,
    time: Annotated[str | None, typer.Option(help="The time column, if the guess is wrong.")] = None,
    key: Annotated[list[str] | None, typer.Option(help="The columns that name a row, separated by commas.")] = None,
    label: Annotated[str | None, typer.Option(help="The column that marks known anomalies.")] = None,
    features: flags.FeaturesOption = None,
    table: flags.TableOption = None,
    query: flags.QueryOption = None,
    encoding: flags.EncodingOption = None,
    delimiter: flags.DelimiterOption = None,
    decimal: flags.DecimalOption = None,
    date_format: flags.DateFormatOption = None,
    sheet: flags.SheetOption = None,
) -> None:
    """Write a commented oddlot.yaml that fits the source."""
    from oddlot.pipelines.init.config_file import guesses, refuse_existing, write_config
    from oddlot.pipelines.init.proposal import propose
    from oddlot.pipelines.scan.loading import as_source
    from oddlot.warehouse.sources import ReadOptions

    refuse_existing(config)
    origin = as_source(source, table, query)
    given = ReadOptions(
        time=time,
        key=flags.split_names(key),
        label=label,
        columns=flags.split_names(features),
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        date_format=date_format,
        sheet=sheet,
    )
    with flags.settings_as_flags():
        proposal = propose(origin, given, config.parent / "oddlot-data")
    write_config(config, origin, name, proposal)
    say(f"Wrote {config} with these guesses:")
    for line in guesses(origin, proposal):
        say(line)
    say("Next: oddlot run" + ("" if config == DEFAULT_CONFIG else f" --config {config}"))
