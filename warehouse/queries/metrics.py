"""The learned ranges and values of recent partitions, in the published warehouse."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa

from oddlot.warehouse.engine import Connection, identifier, literal, parquet_scan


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


def metric_history(
    connection: Connection,
    monitor: str,
    partition_keys: Sequence[str],
    files: Mapping[str, str] | None,
    segment: str | None,
) -> pa.Table:
    """The metrics of the whole table, and of one segment if given.

    `files` gives each partition's file, where the caller knows them. The view opens every file that there is.
    """
    source = f"{identifier(monitor)}.metrics"
    if files:
        pairs = ", ".join(literal(f"{key} {PurePath(url).name}") for key, url in files.items())
        scan = parquet_scan(sorted(set(files.values())))
        source = f"(FROM {scan} WHERE partition_key || ' ' || parse_filename(filename) IN ({pairs}))"
    own = f"OR segment = {literal(segment)}" if segment else ""
    return connection.sql(
        "SELECT metric::VARCHAR AS metric, column_name::VARCHAR AS column_name, segment::VARCHAR AS segment, "
        "list(partition_key::VARCHAR ORDER BY partition_key) AS keys, "
        "list([value, expected, low, high]::DOUBLE[] ORDER BY partition_key) AS numbers "
        f"FROM {source} WHERE {_within(partition_keys)} AND (segment IS NULL {own}) "
        "GROUP BY ALL ORDER BY column_name NULLS FIRST, metric, segment"
    ).to_arrow_table()
