"""`oddlot ui`."""

from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption
from oddlot.pipelines.cli.output import say


def ui(
    config: ConfigOption = DEFAULT_CONFIG,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 3000,
    poll: Annotated[int, typer.Option(min=1, help="Seconds between the sensors' looks at each source.")] = 60,
) -> None:
    """Start Dagster's UI and daemon on 127.0.0.1, with schedules and sensors on."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.orchestration.serving import serve

    project = open_project(config)
    say(f"Dagster is starting at http://127.0.0.1:{port}; stop it with Ctrl-C.")
    serve(project, port, poll)
