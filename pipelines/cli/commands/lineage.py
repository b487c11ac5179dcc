"""`oddlot lineage`."""

from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_table
from oddlot.warehouse.errors import OddlotError


def lineage(
    row: Annotated[str | None, typer.Option(help="A row key.")] = None,
    partition: Annotated[str | None, typer.Option(help="A partition key.")] = None,
    model: Annotated[str | None, typer.Option(help="A model id, current or superseded.")] = None,
    forward: Annotated[bool, typer.Option("--forward", help="Show what rests on the partition.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Trace a row, partition or model back to its source files, or a partition forward."""
    import pyarrow as pa

    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.inspection import lineage as tracing
    from oddlot.pipelines.planning.view import view_monitor

    view = view_monitor(open_project(config), monitor)
    if partition and not (row or model):
        links = (tracing.resting_on if forward else tracing.from_partition)(view, partition)
    elif row and not (model or forward):
        links = tracing.from_row(view, row, partition)
    elif model and not (row or partition or forward):
        links = tracing.from_model(view, model)
    else:
        raise OddlotError("Give one of --row, --partition and --model; --forward goes with --partition.")
    print_table(pa.Table.from_pylist([vars(link) for link in links]), format)
