"""`oddlot alerts`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from oddlot.pipelines.cli.monitors import FAILED
from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, MonitorOption
from oddlot.pipelines.cli.output import print_fitted
from oddlot.warehouse.errors import OddlotError

if TYPE_CHECKING:
    from oddlot.pipelines.alerts.destinations import Destination

SENT = "sent"


def alerts(
    test: Annotated[bool, typer.Option("--test", help="Send each destination a test message.")] = False,
    to: Annotated[str | None, typer.Option(metavar="VARIABLE", help="Only the destination with this url_env.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List where alerts go, or send a test message there."""
    import pyarrow as pa

    from oddlot.pipelines.alerts.destinations import destinations
    from oddlot.pipelines.config.project import open_project

    project, served = open_project(config), defaultdict(list)
    for each in project.monitors(monitor):
        for destination in destinations(project.config, each):
            if (destination.url or destination.is_configured) and to in (None, destination.url_env):
                served[destination].append(each.name)
    if not served:
        raise OddlotError(
            f"No alerts go to {to}."
            if to
            else "Alerts go nowhere. Set ODDLOT_WEBHOOK_URL, or add `alerts` to the config."
        )
    rows: list[dict[str, object]] = []
    outcomes: dict[str, str] = {}
    for destination, names in served.items():
        row: dict[str, object] = {
            "url_env": destination.url_env,
            "is_set": bool(destination.url),
            "format": destination.format,
            "min_severity": destination.min_severity,
            "resolved": destination.takes_resolved,
            "monitors": ", ".join(names),
        }
        if test:
            row["test"] = outcomes[destination.url_env] = outcomes.get(destination.url_env) or _try(
                destination, names[0]
            )
        rows.append(row)
    print_fitted(pa.Table.from_pylist(rows), format)
    if set(outcomes.values()) - {SENT}:
        raise typer.Exit(FAILED)


def _try(destination: "Destination", monitor: str) -> str:
    from oddlot.pipelines.alerts.delivery import deliver
    from oddlot.pipelines.alerts.messages import Message

    try:
        deliver(destination, Message(monitor))
    except OddlotError as error:
        return str(error)
    return SENT
