"""Running one command function as the command line would, with errors left as exceptions."""

import typer
from typer.testing import CliRunner


def invoke(command, *arguments, input=None):
    app = typer.Typer()
    app.command()(command)
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result
