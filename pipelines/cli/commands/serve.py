"""`oddlot serve`."""

from contextlib import suppress
from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption
from oddlot.pipelines.cli.output import say, show_log


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to serve on; 0 takes a free one.")] = 8765,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Serve the report on 127.0.0.1, with buttons that act on incidents and label rows."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.serve.server import create_server, listen

    server = create_server(open_project(config))
    with listen(port) as listener, show_log(), suppress(KeyboardInterrupt):
        host, port = listener.getsockname()
        say(f"The report is at http://{host}:{port}; stop it with Ctrl-C.")
        server.run([listener])
