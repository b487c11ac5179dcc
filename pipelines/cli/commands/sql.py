"""`oddlot sql`."""

from typing import Annotated

import typer

from oddlot.pipelines.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption
from oddlot.pipelines.cli.output import print_table, say

# A table of more rows than this cannot be read, and takes minutes to lay out.
TABLE_ROWS = 1000


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL; each monitor is a schema.")],
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TABLE,
) -> None:
    """Query the warehouse, read-only."""
    from oddlot.pipelines.config.project import open_project
    from oddlot.warehouse.queries.ad_hoc import users_query

    with open_project(config).connect() as connection:
        result = users_query(connection, query, TABLE_ROWS + 1 if format == Format.TABLE else None)
    if result is not None:
        print_table(result.slice(0, TABLE_ROWS) if format == Format.TABLE else result, format)
        if format == Format.TABLE and len(result) > TABLE_ROWS:
            say(f"These are the first {TABLE_ROWS:,} rows; --format csv or json prints all.")
