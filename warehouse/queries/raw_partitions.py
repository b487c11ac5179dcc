"""Reading a few partitions of the published `raw` without opening the files of all the others."""

import glob
import re
from collections.abc import Collection

from oddlot.warehouse.engine import Connection, identifier, literal


def raw_with(connection: Connection, monitor: str, ordinals: Collection[int]) -> str:
    """A relation like `raw` that has at least these partitions; the caller still filters on `partition_key`.

    The view reads the footer of every file, about 0.1 s for each year of days. This is its SQL with fewer files.
    """
    ((view, root),) = connection.execute(
        "SELECT sql, root FROM duckdb_views() JOIN warehouse.main.snapshots ON schema_name = monitor "
        f"WHERE database_name = 'warehouse' AND view_name = 'raw' AND monitor = {literal(monitor)}"
    ).fetchall()
    # The partitions are numbered otherwise if their size has been edited since.
    if not all(f"/raw-{ordinal}-" in view for ordinal in ordinals):
        return f"warehouse.{identifier(monitor)}.raw"
    folder = re.escape(literal(glob.escape(f"{root}/{monitor}/"))[:-1])
    # The first file of each scan has no comma before it, and stays: a scan cannot be empty.
    later_file = re.compile(rf", {folder}raw-(-?\d+)-[0-9a-f-]+\.parquet'")
    select = view.partition(" AS ")[2].removesuffix(";")
    return f"({later_file.sub(lambda file: file[0] if int(file[1]) in ordinals else '', select)})"
