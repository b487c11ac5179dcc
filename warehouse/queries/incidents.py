"""Finding incidents in the published warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from oddlot.warehouse.engine import Connection, identifier, literal
from oddlot.warehouse.storage.ledger import microseconds, moment


@dataclass(frozen=True)
class Incident:
    incident_id: str
    segment: str | None
    row_count: int
    peak_score: float
    evidence: str
    reason: str
    partition_key: str
    started_at: datetime
    ended_at: datetime


def _incidents(connection: Connection, monitor: str, condition: str) -> list[Incident]:
    rows = connection.execute(
        "SELECT incident_id, segment, row_count, peak_score, evidence, reason, partition_key, "
        f"epoch_us(started_at), epoch_us(ended_at) FROM {identifier(monitor)}.incidents "
        f"WHERE {condition} ORDER BY started_at"
    ).fetchall()
    return [Incident(*row[:-2], started_at=moment(row[-2]), ended_at=moment(row[-1])) for row in rows]  # type: ignore[misc]


def incidents_since(connection: Connection, monitor: str, since: datetime) -> list[Incident]:
    return _incidents(connection, monitor, f"epoch_us(ended_at) >= {microseconds(since)}")


def incidents_in(connection: Connection, monitor: str, partition_keys: Sequence[str]) -> list[Incident]:
    keys = ", ".join(map(literal, partition_keys)) or "NULL"
    members = f"SELECT incident_id FROM {identifier(monitor)}.anomalies WHERE partition_key IN ({keys})"
    return _incidents(connection, monitor, f"incident_id IN ({members})")


def incident_of(connection: Connection, monitor: str, row_key: str, partition_key: str) -> Incident | None:
    row = f"row_key = {literal(row_key)} AND partition_key = {literal(partition_key)}"
    members = f"SELECT incident_id FROM {identifier(monitor)}.anomalies WHERE {row}"
    return next(iter(_incidents(connection, monitor, f"incident_id IN ({members})")), None)


def incident_peak(connection: Connection, monitor: str, incident_id: str) -> tuple[str, str] | None:
    """The row key and partition key of its strangest row."""
    incident = f"{identifier(monitor)}.incidents WHERE incident_id = {literal(incident_id)}"
    return next(iter(connection.execute(f"SELECT peak_row_key, partition_key FROM {incident}").fetchall()), None)
