"""`oddlot ui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from oddlot.pipelines.commands.options import DEFAULT_CONFIG, ConfigOption
from oddlot.pipelines.commands.output import say

WORKSPACE = "load_from:\n  - python_module: {module_name: oddlot.pipelines.definitions, location_name: oddlot}\n"


def ui(
    config: ConfigOption = DEFAULT_CONFIG, port: Annotated[int, typer.Option(help="The port to serve on.")] = 3000
) -> None:
    """Start Dagster's UI and daemon on 127.0.0.1, with schedules and sensors on."""
    from oddlot.pipelines.dagster_home import dagster_home
    from oddlot.pipelines.project import open_project

    project = open_project(config)
    home = dagster_home(project)
    (workspace := home / "workspace.yaml").write_text(WORKSPACE)
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "ODDLOT_CONFIG": str(project.config_path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
    }
    say(f"Dagster is starting at http://127.0.0.1:{port}; stop it with Ctrl-C.")
    arguments = ["-m", "dagster", "dev", "-w", str(workspace), "--host", "127.0.0.1", "--port", str(port)]
    os.execve(sys.executable, [sys.executable, *arguments], environment)
