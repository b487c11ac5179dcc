"""Finding rows by key in the published warehouse."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from oddlot.warehouse.engine import Connection, identifier, literal
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.ledger import moment


@dataclass(frozen=True)
class RowPlace:
    row_key: str
    partition_key: str
    event_time: datetime


def find_row(connection: Connection, monitor: str, row_key: str, partition_key: str | None = None) -> RowPlace:
    return find_rows(connection, monitor, [(row_key, partition_key)])[0]


def find_rows(connection: Connection, monitor: str, wanted: Sequence[tuple[str, str | None]]) -> list[RowPlace]:
    """One place for each (row key, partition key or None). A key is unique only within its partition."""
    partitions = {partition for _, partition in wanted}
    within = "true" if None in partitions else f"partition_key IN ({', '.join(literal(p) for p in partitions if p)})"
    connection.register("wanted", pa.table({"row_key": pa.array([key for key, _ in wanted], pa.string())}))
    query = (
        f"SELECT row_key, partition_key, epoch_us(event_time) FROM {identifier(monitor)}.row_keys "
        f"WHERE {within} AND row_key IN (FROM wanted) ORDER BY partition_key"
    )
    found = defaultdict(list)
    for key, partition, time in connection.execute(query).fetchall() if wanted else ():
        found[key].append(RowPlace(key, partition, moment(time)))
    return [
        _only([p for p in found[key] if partition in (None, p.partition_key)], key, partition)
        for key, partition in wanted
    ]


def _only(places: list[RowPlace], key: str, partition: str | None) -> RowPlace:
    if not places:
        raise OddlotError(f"No row has the key {key!r}{f' in {partition}' if partition else ''}.")
    if len(places) > 1:
        some = ", ".join(place.partition_key for place in places[:3])
        raise OddlotError(
            f"The key {key!r} is in {len(places)} partitions, such as {some}; say which with --partition."
        )
    return places[0]


def incident_rows(connection: Connection, monitor: str, incident_id: str) -> list[RowPlace]:
    rows = connection.execute(
        f"SELECT row_key, partition_key, epoch_us(event_time) FROM {identifier(monitor)}.anomalies "
        f"WHERE incident_id = {literal(incident_id)}"
    ).fetchall()
    return [RowPlace(key, partition, moment(time)) for key, partition, time in rows]


def incident_of(connection: Connection, monitor: str, row_key: str, partition_key: str) -> str | None:
    row = f"row_key = {literal(row_key)} AND partition_key = {literal(partition_key)}"
    found = connection.execute(f"SELECT incident_id FROM {identifier(monitor)}.anomalies WHERE {row}").fetchone()
    return found[0] if found else None


def flagged_keys(connection: Connection, monitor: str) -> set[str]:
    return {key for (key,) in connection.execute(f"SELECT row_key FROM {identifier(monitor)}.anomalies").fetchall()}
