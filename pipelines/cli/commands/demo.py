"""`oddlot demo`."""

from pathlib import Path
from typing import Annotated

import typer

from oddlot.pipelines.cli.options import Format, FormatOption
from oddlot.pipelines.cli.output import print_fitted, say
from oddlot.pipelines.cli.progress import show_progress
from oddlot.pipelines.steps.validate.judge import preloaded_judge


@preloaded_judge()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the project.")] = Path("oddlot-demo"),
    format: FormatOption = Format.TABLE,
) -> None:
    """Make a project of generated payments, backfill it, and show what was found against what was planted."""
    import pyarrow as pa

    from oddlot.pipelines.config import clock
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.demo.payments import DAYS
    from oddlot.pipelines.demo.project import outcomes, write_demo
    from oddlot.pipelines.orchestration.command_line import bring_up_to_date
    from oddlot.pipelines.runner.session import open_session

    say(f"The demo is {DAYS} days of generated payments in {folder}, with faults planted in them.")
    today = write_demo(folder, clock.now().date())
    project = open_project(folder / "oddlot.yaml")
    with (
        show_progress("payments") as progress,
        open_session(project, project.monitor("payments"), progress) as session,
    ):
        bring_up_to_date(session)
    print_fitted(pa.Table.from_pylist([vars(outcome) for outcome in outcomes(session.view, today)]), format)
    say(f"\nOpen the report: {project.report_path}")
    say(f"Then, in {folder}: oddlot status, oddlot incidents, oddlot evaluate, oddlot ui")
