"""The `oddlot` command."""

import sys

import typer

from oddlot.pipelines.cli.commands.alerts import alerts
from oddlot.pipelines.cli.commands.demo import demo
from oddlot.pipelines.cli.commands.evaluate import evaluate
from oddlot.pipelines.cli.commands.explain import explain
from oddlot.pipelines.cli.commands.export import export
from oddlot.pipelines.cli.commands.forget import forget
from oddlot.pipelines.cli.commands.incidents import incidents
from oddlot.pipelines.cli.commands.init import init
from oddlot.pipelines.cli.commands.label import label
from oddlot.pipelines.cli.commands.lineage import lineage
from oddlot.pipelines.cli.commands.report import report
from oddlot.pipelines.cli.commands.run import backfill, run
from oddlot.pipelines.cli.commands.scan import scan
from oddlot.pipelines.cli.commands.serve import serve
from oddlot.pipelines.cli.commands.sql import sql
from oddlot.pipelines.cli.commands.status import status
from oddlot.pipelines.cli.commands.ui import ui
from oddlot.pipelines.cli.output import say
from oddlot.pipelines.cli.process import exit_at_once, tune_process
from oddlot.pipelines.runner.failures import INTACT, INTERRUPTED, describe_failure

COMMANDS = (
    demo,
    scan,
    init,
    run,
    backfill,
    status,
    incidents,
    alerts,
    report,
    serve,
    explain,
    lineage,
    label,
    forget,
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
