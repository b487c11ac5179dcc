"""Questions about the published partitions."""

from oddlot.warehouse.engine import Connection, identifier


def row_counts(connection: Connection, monitor: str) -> dict[str, int]:
    """By partition key, for those that have rows."""
    query = f"SELECT partition_key, row_count FROM {identifier(monitor)}.partitions WHERE row_count > 0"
    return dict(connection.execute(query).fetchall())
