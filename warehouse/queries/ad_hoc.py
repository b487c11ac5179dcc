"""Running a user's own SQL on the published warehouse."""

import duckdb
import pyarrow as pa

from oddlot.warehouse.engine import Connection
from oddlot.warehouse.errors import OddlotError


def users_query(connection: Connection, query: str, most_rows: int | None) -> pa.Table | None:
    """None for a statement that gives no rows, such as COPY."""
    try:
        relation = connection.sql(query)
        if relation is None:
            return None
        return (relation if most_rows is None else relation.limit(most_rows)).to_arrow_table()
    except duckdb.Error as error:
        raise OddlotError(str(error)) from None
