"""Does one thing to each monitor in turn, and prints the rows that it gives."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from oddlot.pipelines.cli.options import Format
from oddlot.pipelines.cli.output import print_fitted, say, show_log
from oddlot.pipelines.cli.progress import show_progress
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.pipelines.steps.validate.judge import preloaded_judge

if TYPE_CHECKING:
    from oddlot.pipelines.runner.session import Session

FAILED = 1
Rows = list[dict[str, object]]
# Prints the rows for a person, given the errors of each monitor that had some.
Show = Callable[[Rows, Mapping[str, list[str]]], None]


@preloaded_judge()
@show_log()
def for_each_monitor(
    config: Path,
    name: str | None,
    format: Format,
    act: Callable[["Session"], Rows],
    *,
    dry_run: bool,
    show: Show | None = None,
) -> Rows:
    """One monitor's failure is reported, and the others still run."""
    import pyarrow as pa

    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.runner.dry_run import open_dry_run
    from oddlot.pipelines.runner.session import open_session

    project, rows, errors = open_project(config), [], {}
    opened = open_dry_run if dry_run else open_session
    for monitor in project.monitors(name):
        try:
            if not dry_run and project.is_building(monitor.name):
                say(f"{monitor.name}: waiting for another run to finish.")
            with show_progress(monitor.name) as progress, opened(project, monitor, progress) as session:
                rows += [{"monitor": monitor.name} | row for row in act(session)]
            failures = session.view.errors
        except Exception as error:
            failures = [describe_failure(error)]
        for line in failures:
            say(f"{monitor.name}: {line}")
        if failures:
            errors[monitor.name] = failures
    if show and format == Format.TABLE:
        show(rows, errors)
    elif rows or format != Format.TABLE:
        print_fitted(pa.Table.from_pylist(rows), format)
    if errors:
        raise typer.Exit(FAILED)
    return rows
