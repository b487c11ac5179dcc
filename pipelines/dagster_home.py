"""The folder of the lasting Dagster instance that the command line, the UI and the daemon share."""

from pathlib import Path

from oddlot.pipelines.project import Project

SETTINGS = "telemetry:\n  enabled: false\n"


def dagster_home(project: Project) -> Path:
    folder = project.home / "dagster"
    folder.mkdir(parents=True, exist_ok=True)
    if not (settings := folder / "dagster.yaml").exists() or not settings.stat().st_size:
        settings.write_text(SETTINGS)
    return folder
