"""Does one thing to each monitor in turn, and prints the rows that it gives."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from oddlot.pipelines.cli.options import Format
from oddlot.pipelines.cli.output import print_table, say
from oddlot.pipelines.cli.progress import show_progress
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.pipelines.steps.validate.judge import warmed_up

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Build

FAILED = 1
Rows = list[dict[str, object]]


@warmed_up()
def for_each_monitor(
    config: Path, name: str | None, format: Format, act: Callable[["Build"], Rows], *, as_trial: bool
) -> Rows:
    """One monitor's failure is reported, and the others still run."""
    import pyarrow as pa

    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.runner.run import open_build, trial
    from oddlot.pipelines.runner.summary import remarks_on_run, standing_remarks

    project, rows, errors = open_project(config), [], []
    opened, remarks = (trial, standing_remarks) if as_trial else (open_build, remarks_on_run)
    for monitor in project.monitors(name):
        try:
            if not as_trial and project.is_building(monitor.name):
                say(f"{monitor.name}: waiting for another run to finish.")
            with show_progress(monitor.name) as progress, opened(project, monitor, progress) as build:
                rows += [{"monitor": monitor.name} | row for row in act(build)]
            said, failures = list(remarks(build)), build.errors
        except Exception as error:
            said, failures = [], [describe_failure(error)]
        for line in [*said, *failures]:
            say(f"{monitor.name}: {line}")
        errors += failures
    if rows or format != Format.TABLE:
        print_table(pa.Table.from_pylist(rows), format)
    if errors:
        raise typer.Exit(FAILED)
    return rows
