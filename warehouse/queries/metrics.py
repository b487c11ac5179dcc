"""The learned ranges and values of recent partitions, in the published warehouse."""

from collections.abc import Sequence
from typing import NamedTuple

from oddlot.warehouse.engine import Connection, identifier, literal


class Range(NamedTuple):
    metric: str
    column: str | None
    low: float
    high: float


def widest_ranges(connection: Connection, monitor: str, partition_keys: Sequence[str]) -> list[Range]:
    """For each metric of the whole table, the range that holds those of all these partitions."""
    query = (
        f"SELECT metric, column_name, min(low), max(high) FROM {identifier(monitor)}.metrics "
        f"WHERE segment IS NULL AND {_within(partition_keys)} GROUP BY ALL ORDER BY column_name NULLS FIRST, metric"
    )
    return [Range(*row) for row in connection.execute(query).fetchall()]


def distinct_values(
    connection: Connection, monitor: str, column: str, partition_keys: Sequence[str], most: int
) -> list[str] | None:
    """None if there are more than `most`."""
    name = identifier(column)
    query = (
        f"SELECT DISTINCT {name}::VARCHAR FROM {identifier(monitor)}.raw "
        f"WHERE {name} NOT NULL AND {_within(partition_keys)} ORDER BY 1 LIMIT {most + 1}"
    )
    values = [value for (value,) in connection.execute(query).fetchall()]
    return values if len(values) <= most else None


def _within(partition_keys: Sequence[str]) -> str:
    return f"partition_key IN ({', '.join(map(literal, partition_keys)) or 'NULL'})"
