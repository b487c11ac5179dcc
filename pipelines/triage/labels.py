"""Users' verdicts on rows, incidents and times."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from oddlot.pipelines.config.dates import period_between
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.ingest.assembly import assemble_partitions
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.finish import publish
from oddlot.pipelines.steps.incidents.life_cycle import status_change
from oddlot.pipelines.steps.partition_input import anomalous_keys
from oddlot.pipelines.triage.incidents import find_incident
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.rows import RowPlace, find_rows, incident_rows
from oddlot.warehouse.sources import ReadOptions, list_source, read_source
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import DISMISSED, Label

TARGET_COLUMNS = ("row_key", "partition_key", "incident_id", "from", "to", "note")


@dataclass(frozen=True)
class Verdict:
    """On a row, else on an incident's rows, else on a time. `is_anomaly` None withdraws a label."""

    is_anomaly: bool | None
    row_key: str | None = None
    partition_key: str | None = None
    incident_id: str | None = None
    first: str | None = None
    last: str | None = None
    note: str | None = None


def record_verdicts(session: Session, verdicts: Sequence[Verdict]) -> int:
    """All of them or none. Returns how many labels were written or withdrawn.

    Calling an incident normal also dismisses it.
    """
    view = session.view
    calendar = view.monitor.calendar
    existing = {(each.row_key, calendar.ordinal(each.starts_at)): each.label_id for each in view.state.labels.values()}
    labels: dict[str, Label | None] = {}
    for verdict, place in _targets(view, verdicts):
        if place:
            starts, ends = place.event_time, place.event_time + timedelta(microseconds=1)
            label_id = existing.get((place.row_key, calendar.ordinal(starts)), f"{place.partition_key} {place.row_key}")
        else:
            starts, ends = period_between(calendar, verdict.first or "", verdict.last or verdict.first or "")
            label_id = f"{starts.isoformat()}/{ends.isoformat()}"
        row_key, is_anomaly = place.row_key if place else None, verdict.is_anomaly
        label = Label(
            label_id, row_key, view.monitor.key_digest, starts, ends, bool(is_anomaly), verdict.note, view.now
        )
        labels[label_id] = None if is_anomaly is None else label
    withdrawn = [label_id for label_id, label in labels.items() if label is None and label_id in view.state.labels]
    written = [label for label in labels.values() if label]
    dismissals = {
        each.incident_id: status_change(
            find_incident(view, each.incident_id), DISMISSED, each.note or "labelled normal", view.now, by_user=True
        )
        for each in verdicts
        if each.incident_id and not each.row_key and each.is_anomaly is False
    }
    session.commit(Changes().remove(Label, withdrawn).put(*written, *dismissals.values()))
    assemble_partitions(session)
    publish(session)
    return len(withdrawn) + len(written)


def _targets(view: MonitorView, verdicts: Sequence[Verdict]) -> list[tuple[Verdict, RowPlace | None]]:
    name = view.monitor.name
    if view.state.fact("layout") != view.monitor.layout_digest:
        raise OddlotError("The rows are not ingested under the present settings; `oddlot run` first.")
    targets: list[tuple[Verdict, RowPlace | None]] = []
    with view.project.connect() as connection:
        places = iter(find_rows(connection, name, [(v.row_key, v.partition_key) for v in verdicts if v.row_key]))
        for verdict in verdicts:
            if verdict.row_key:
                targets.append((verdict, next(places)))
            elif verdict.incident_id:
                incident = find_incident(view, verdict.incident_id)
                rows = incident_rows(connection, name, incident.incident_id)
                if verdict.is_anomaly is False:
                    confirmed = _confirmed_anomalies(view, incident.ordinals)
                    rows = [place for place in rows if (place.partition_key, place.row_key) not in confirmed]
                elif not rows:
                    raise OddlotError(
                        f"The incident {incident.incident_id} has no flagged rows; label its time with --from and --to."
                    )
                targets += [(verdict, place) for place in rows]
            else:
                targets.append((verdict, None))
    return targets


def _confirmed_anomalies(view: MonitorView, ordinals: Sequence[int]) -> set[tuple[str, str]]:
    """The partition key and row key of each row that the source or a user has labelled anomalous."""
    confirmed = set()
    for part in (view.plan.part(ordinal) for ordinal in ordinals if ordinal in view.plan.filled):
        keys = anomalous_keys(view.store, part).to_pylist()
        confirmed |= {(part.partition.partition_key, key) for key in keys}
    return confirmed


def read_verdicts(path: str, monitor: Monitor, default: bool | None) -> list[Verdict]:
    """A table with a `label` column, or all of one verdict. Rows that it leaves empty are skipped."""
    own_key = monitor.key[0] if len(monitor.key) == 1 else "row_key"
    options = ReadOptions(label="label", types=dict.fromkeys([*TARGET_COLUMNS, own_key], "text"))
    if not (files := list_source(path, Path.cwd(), options)):
        raise OddlotError(f"There is no file {path}.")
    verdicts = []
    for chunk in (chunk for file in files for chunk in read_source(file, options)):
        if chunk.rejects:
            raise OddlotError(f"{path}, line {chunk.rejects[0].line}: {chunk.rejects[0].reason}. Nothing was labelled.")
        if len(chunk.rows) and default is None and "label" not in chunk.rows.column_names:
            raise OddlotError(
                f"{path} has no `label` column; add one, or say `anomalous` or `normal` for all its rows."
            )
        for line, row in zip(chunk.lines, chunk.rows.to_pylist(), strict=True):
            if (label := default if row.get("label") is None else row["label"]) is None:
                continue
            if default not in (None, bool(label)):
                raise OddlotError(f"{path}, line {line}: its label is not the verdict given; leave the verdict out.")
            key, *others = (row.get(name) for name in TARGET_COLUMNS)
            verdict = Verdict(bool(label), key or row.get(own_key), *others)
            if not (verdict.row_key or verdict.incident_id or verdict.first):
                raise OddlotError(f"{path}, line {line}: give a `row_key`, an `incident_id`, or `from` and `to`.")
            if verdict.first and not (verdict.row_key or verdict.incident_id):
                _check_times(monitor, verdict.first, verdict.last or verdict.first, f"{path}, line {line}")
            verdicts.append(verdict)
    return verdicts


def _check_times(monitor: Monitor, first: str, last: str, place: str) -> None:
    try:
        period_between(monitor.calendar, first, last)
    except OddlotError as error:
        raise OddlotError(f"{place}: {error}") from None
