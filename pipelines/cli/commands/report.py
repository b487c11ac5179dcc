"""`oddlot report`."""

from pathlib import Path
from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption
from oddlot.pipelines.cli.output import printable
from oddlot.warehouse.errors import OddlotError


def report(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Default: report.html in the home folder.")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: Annotated[
        str | None, typer.Option(help="Give this one in full, even if the page has no room for all.")
    ] = None,
) -> None:
    """Write the findings as one HTML page that works offline, and print its path."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.report.writing import write_report

    if output and output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise OddlotError(f"{output} exists and is not an HTML page; choose another name.")
    project = open_project(config)
    first = monitor and project.monitor(monitor).name
    print(printable(str(write_report(project, output, first=first))))
