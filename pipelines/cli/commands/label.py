"""`oddlot label`."""

from enum import StrEnum
from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, MonitorOption
from oddlot.pipelines.cli.output import say
from oddlot.warehouse.errors import OddlotError


class Choice(StrEnum):
    ANOMALOUS = "anomalous"
    NORMAL = "normal"
    CLEAR = "clear"


def label(
    verdict: Annotated[
        Choice | None, typer.Argument(help="`clear` withdraws a label; a file may give its own.")
    ] = None,
    row: Annotated[list[str] | None, typer.Option(help="A row key; may be repeated.")] = None,
    partition: Annotated[str | None, typer.Option(help="The row's partition, if its key is in several.")] = None,
    incident: Annotated[list[str] | None, typer.Option(help="An incident id; may be repeated.")] = None,
    first: Annotated[str | None, typer.Option("--from", help="The first date or time of a range.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last, included.")] = None,
    file: Annotated[
        str | None, typer.Option(help="A table of `label` and row_key, incident_id, or from and to.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="Kept with the label.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: MonitorOption = None,
) -> None:
    """Mark rows, incidents or a time range as anomalous or normal."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.pipelines.runner.session import open_session
    from oddlot.pipelines.triage.labels import Verdict, read_verdicts, record_verdicts

    if bool(file) == bool(row or incident or first) or not (verdict or file) or bool(first) != bool(last):
        raise OddlotError(
            "Give `anomalous`, `normal` or `clear` with --row, --incident, or --from and --to; or --file."
        )
    if file and verdict == Choice.CLEAR:
        raise OddlotError("`clear` takes --row, --incident, or --from and --to, and not a file.")
    project, is_anomaly = (
        open_project(config),
        {Choice.ANOMALOUS: True, Choice.NORMAL: False}.get(verdict or Choice.CLEAR),
    )
    chosen = project.monitor(monitor)
    verdicts = read_verdicts(file, chosen, is_anomaly) if file else []
    verdicts += [Verdict(is_anomaly, row_key=key, partition_key=partition, note=note) for key in row or ()]
    verdicts += [Verdict(is_anomaly, incident_id=each, note=note) for each in incident or ()]
    verdicts += [Verdict(is_anomaly, first=first, last=last, note=note)] if first else []
    with open_session(project, chosen) as session:
        count = record_verdicts(session, verdicts)
    done = "withdrawn" if verdict == Choice.CLEAR else "recorded"
    say(f"{chosen.name}: {count:,} label{'s' * (count != 1)} {done}. The next `oddlot run` redoes what rests on them.")
