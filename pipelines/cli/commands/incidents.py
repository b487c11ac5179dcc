"""`oddlot incidents`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_fitted, say
from oddlot.warehouse.errors import OddlotError

Action = StrEnum("Action", ["ack", "resolve", "dismiss", "reopen", "accept", "exclude"])
Status = StrEnum("Status", ["open", "acknowledged", "resolved", "dismissed", "muted"])
FOR_READING = ["monitor", "incident_id", "first_partition", "status", "severity", "kind", "reason"]


def incidents(
    action: Annotated[
        Action | None,
        typer.Argument(help="`accept` takes it as the new normal, and `exclude` keeps its period out of training."),
    ] = None,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The incidents to act on.")] = None,
    note: Annotated[str | None, typer.Option(help="Kept with the status.")] = None,
    status: Annotated[list[Status] | None, typer.Option(help="List these. Default: open and acknowledged.")] = None,
    every: Annotated[bool, typer.Option("--all", help="List incidents of every status.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List incidents, newest first, or set their status."""
    if action is None:
        _list(config, monitor, list(Status) if every else status, format)
    elif ids:
        _act(config, monitor, action, ids, note)
    else:
        raise OddlotError(f"Say which: oddlot incidents {action} ID...")


def _list(config: Path, monitor: str | None, statuses: list[Status] | None, format: Format) -> None:
    from oddlot.pipelines.config.project import open_project
    from oddlot.warehouse.queries.incidents import list_incidents
    from oddlot.warehouse.storage.records import ACTIVE

    project = open_project(config)
    with project.connect() as connection:
        found = list_incidents(connection, [each.name for each in project.monitors(monitor)], statuses or ACTIVE)
    if format != Format.TABLE:
        print_fitted(found, format)
    elif len(found):
        print_fitted(found.select(FOR_READING), format)
    else:
        say("No incident has that status." if statuses else "No incident is open; --all lists the others.")


def _act(config: Path, monitor: str | None, action: Action, ids: list[str], note: str | None) -> None:
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.runner.session import open_session
    from oddlot.pipelines.triage.incidents import RULES, act_on
    from oddlot.warehouse.queries.incidents import monitors_of

    project = open_project(config)
    with project.connect() as connection:
        by_monitor = monitors_of(connection, [each.name for each in project.monitors(monitor)], ids)
    for name, own in by_monitor.items():
        if project.is_building(name):
            say(f"{name}: waiting for a run to finish.")
        with open_session(project, project.monitor(name)) as session:
            act_on(session, action, own, note)
        for incident_id in own:
            say(f"{name}: incident {incident_id} is {session.view.state.incidents[incident_id].status}.")
    if action in RULES:
        say("The next `oddlot run` redoes what rests on it; `reopen` takes it back.")
