"""Dagster's SQLite event log with its connections kept, which makes an event about five times cheaper.

The files are the stock ones: the UI and the daemon read them with Dagster's own class.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

BUSY_SECONDS = 60

# Ctrl-C in a query closes its connection, and SQLAlchemy would print a traceback about the cursor.
logging.getLogger("sqlalchemy.pool").addHandler(logging.NullHandler())


class KeptOpenEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._connections: dict[str, sqlalchemy.Connection] = {}
        self._answers: dict[str, bool] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptOpenEventLog":
        return cls(config_value["base_dir"], inst_data)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._connections:
            with super()._connect(shard):
                arguments = {"timeout": BUSY_SECONDS, "check_same_thread": False}
                connection = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard), connect_args=arguments
                ).connect()
            # In WAL mode this cannot corrupt the file; a power cut may lose the last events.
            connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
            connection.commit()
            self._connections[shard] = connection
        with self._db_lock, self._connections[shard].begin():
            yield self._connections[shard]

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._answers:
            self._answers[table_name] = super().has_table(table_name)
        return self._answers[table_name]

    def _has_asset_key_index_cols_on_connection(self, conn: sqlalchemy.Connection) -> bool:
        if "index columns" not in self._answers:
            self._answers["index columns"] = super()._has_asset_key_index_cols_on_connection(conn)
        return self._answers["index columns"]

    def dispose(self) -> None:
        for connection in self._connections.values():
            connection.close()
            connection.engine.dispose()
        self._connections.clear()
        super().dispose()
