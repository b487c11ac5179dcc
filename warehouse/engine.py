"""DuckDB connections that never download anything, and the quoting that keeps users' text as text."""

from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection


def connect(path: Path | str = ":memory:", *, read_only: bool = False, **settings: str) -> Connection:
    offline = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    connection = duckdb.connect(path, read_only=read_only, config={**offline, **settings})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_scan(urls: list[str]) -> str:
    # Brackets make wildcards in a folder's name literal.
    plain = (url.replace("[", "[[]").replace("*", "[*]").replace("?", "[?]") for url in urls)
    return f"read_parquet([{', '.join(map(literal, plain))}], hive_partitioning = false)"
