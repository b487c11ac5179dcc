"""The `oddlot` command."""

import sys

import typer

from oddlot.pipelines.commands.demo import demo
from oddlot.pipelines.commands.evaluate import evaluate
from oddlot.pipelines.commands.explain import explain
from oddlot.pipelines.commands.export import export
from oddlot.pipelines.commands.failures import INTACT, INTERRUPTED, describe_failure
from oddlot.pipelines.commands.init import init
from oddlot.pipelines.commands.label import label
from oddlot.pipelines.commands.lineage import lineage
from oddlot.pipelines.commands.output import say
from oddlot.pipelines.commands.report import report
from oddlot.pipelines.commands.run import backfill, run
from oddlot.pipelines.commands.scan import scan
from oddlot.pipelines.commands.sql import sql
from oddlot.pipelines.commands.status import status
from oddlot.pipelines.commands.ui import ui
from oddlot.pipelines.process import exit_at_once, tune_process

COMMANDS = (
    demo,
    scan,
    init,
    run,
    backfill,
    status,
    report,
    explain,
    lineage,
    label,
    evaluate,
    export,
    sql,
    ui,
)

app = typer.Typer(
    help="Finds the odd rows in warehouse tables, and says why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    tune_process()
    try:
        _run_command()
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and not stop.code:
            exit_at_once(0)
        if isinstance(stop, SystemExit) and stop.code != INTERRUPTED:
            raise
        say(f"Interrupted. {INTACT}, and the next run resumes.")
        sys.exit(INTERRUPTED)


def _run_command() -> None:
    try:
        app()
    except Exception as error:
        say(describe_failure(error))
        sys.exit(1)
