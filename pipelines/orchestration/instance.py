"""The folder of the lasting Dagster instance that the command line, the UI and the daemon share."""

import shutil
from pathlib import Path

from oddlot.pipelines.config.project import Project
from oddlot.warehouse.storage.store import flush_to_disk

SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
PARTS = ("dagster.yaml", "history", "schedules")


def dagster_home(project: Project) -> Path:
    folder = project.home / "dagster"
    with project.lock("dagster.instance"):
        if missing := [part for part in PARTS if not (folder / part).exists()]:
            _create(folder, missing)
    return folder


def open_run_marker(project: Project, monitor: str) -> Path:
    """Exists from the start of a command's Dagster run until it succeeds; a look at it needs no Dagster."""
    return project.home / "dagster" / f"{monitor}.running"


def _create(folder: Path, parts: list[str]) -> None:
    """Made aside and renamed: Dagster takes a database whose creation was cut short for one of an old version."""
    from dagster import DagsterInstance

    draft = folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    (draft / "dagster.yaml").write_text(SETTINGS)
    flush_to_disk(draft / "dagster.yaml")
    DagsterInstance.from_config(str(draft)).dispose()
    for part in parts:
        (draft / part).rename(folder / part)
    shutil.rmtree(draft)
