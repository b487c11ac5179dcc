"""The incidents of several monitors in the published warehouse."""

from collections.abc import Sequence

import pyarrow as pa

from oddlot.warehouse.engine import Connection, identifier, literal
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.queries.report import published_monitors


def list_incidents(connection: Connection, monitors: Sequence[str], statuses: Sequence[str]) -> pa.Table:
    """Newest first."""
    wanted = ", ".join(map(literal, statuses))
    query = (
        f"FROM {_of(connection, monitors)} WHERE status IN ({wanted}) ORDER BY started_at DESC, monitor, incident_id"
    )
    return connection.sql(query).to_arrow_table()


def monitors_of(connection: Connection, monitors: Sequence[str], ids: Sequence[str]) -> dict[str, list[str]]:
    """The ids by their monitor. Every one must be known."""
    owners = dict(connection.execute(f"SELECT incident_id, monitor FROM {_of(connection, monitors)}").fetchall())
    by_monitor: dict[str, list[str]] = {}
    for incident_id in dict.fromkeys(ids):
        if incident_id not in owners:
            raise OddlotError(f"There is no incident {incident_id!r}; `oddlot incidents --all` lists them.")
        by_monitor.setdefault(owners[incident_id], []).append(incident_id)
    return by_monitor


def _of(connection: Connection, monitors: Sequence[str]) -> str:
    if not (built := sorted(published_monitors(connection).intersection(monitors))):
        raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
    selects = (f"SELECT {literal(name)} AS monitor, * FROM warehouse.{identifier(name)}.incidents" for name in built)
    return f"({' UNION ALL '.join(selects)})"
